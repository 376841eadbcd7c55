"""Documents of another kind fail, and documents with no records do not."""

from dataclasses import dataclass, field

import pytest

from tests.workbench import many, spec_of
from treespec_core import BatchFlattener
from treespec_core.errors import SourceError
from treespec_core.store.store import Store

GOOD = {
    "xml": "<r><o><id>1</id></o></r>",
    "json": '{"o": [{"id": 1}]}',
    "jsonl": '{"o": {"id": 1}}',
}
OTHER = [
    ("json", '{"error": {"code": 429, "message": "Slow down"}}'),
    ("json", '[{"errorCode": "EXPIRED"}]'),
    ("json", '"Too many requests"'),
    ("json", "{}"),
    ("json", "null"),
    ("jsonl", '{"detail": "Not found"}\n'),
    ("xml", "<r><Error><Code>503</Code></Error></r>"),
    ("xml", '<r error="expired"/>'),
    ("xml", "<r>Service unavailable</r>"),
    ("xml", "<r><product><id>1</id></product><product><id>2</id></product></r>"),
]
EMPTY = [
    ("json", "[]"),
    ("jsonl", "[]"),
    ("json", '{"o": []}'),
    ("json", '{"total": 0, "error": null, "o": null}'),
    ("xml", "<r/>"),
    ("xml", '<r page="9">\n<!-- none -->\n</r>'),
    ("xml", "<r><title>Orders</title><link/><link/><link/><header><made>now</made></header></r>"),
]


def orders(path="o", fields=None, **meta):
    root = {"table": "r", "fields": fields or {}, "children": {"o": many("o", path)}}
    return spec_of({"r": root, "o": {"table": "o", "fields": {"id": "id"}}}, **meta)


def as_files(documents):
    return {f"{n}.{suffix}": text for n, (suffix, text) in enumerate(documents)}


@pytest.mark.parametrize("unmapped", ["keep", "drop"])
def test_a_document_of_another_kind_fails_and_the_good_rows_stay(bench, unmapped):
    spec = orders(unmapped=unmapped)
    assert bench.run(spec, as_files((suffix, GOOD[suffix]) for suffix, _ in OTHER)).ok
    failed = bench.run(spec, as_files(OTHER)).failed
    assert [each.file for each in failed] == list(as_files(OTHER))
    assert all("nothing of the spec matches" in each.cause for each in failed)
    assert bench.column("o", "id") == ["1"] * len(OTHER)


def test_a_failure_says_whether_nothing_matched(bench):
    bench.run(orders(), {"a.json": "{}", "b.jsonl": "\n", "c.json": "", "d.jsonl": "{"})
    states = Store(bench.out).ledger().states.values()
    assert [each.failure.matches_nothing for each in states] == [True, True, False, False]


def test_an_empty_list_is_a_good_file(bench):
    assert bench.run(orders(), as_files(EMPTY)).ok
    assert bench.rows("o") == []


def test_records_give_way_only_to_an_empty_list(bench):
    spec = orders(fields={name: name for name in ("status", "n", "total")})
    later = {
        "bad_1.json": '{"status": "error", "message": "Too many requests"}',
        "bad_2.json": '{"status": "OVER_QUERY_LIMIT"}',
        "bad_3.json": '{"fehler": ["zu viele"], "o": null}',
        "bad_4.xml": "<r><status>503</status><grund>voll</grund></r>",
        "empty_1.json": '{"status": "ok", "page": 2, "o": []}',
        "empty_2.json": '{"o": null}',
        "empty_3.xml": "<r><status>ok</status><page>2</page></r>",
        "record.json": '{"status": "paid", "n": 7, "total": 0, "note": "new"}',
    }
    first = {"json": '{"page": 1, "o": [{"id": 1}]}', "xml": "<r><page/><o><id>1</id></o></r>"}
    assert bench.run(spec, {name: first[name.partition(".")[2]] for name in later}).ok
    assert [each.file for each in bench.run(spec, later).failed] == list(later)[:4]
    assert bench.column("o", "_file") == list(later)[:4]


@pytest.mark.parametrize("count", [1, 900])
def test_a_line_of_another_kind_fails_its_file(bench, count):
    lines = '{"o": {"id": 1}, "other": 2}\n' * count
    report = bench.run(orders(), {"a.jsonl": f'{lines}{{"busy": 1}}\n{lines}', "b.jsonl": lines})
    assert [(each.file, each.line) for each in report.failed] == [("a.jsonl", count + 1)]


def test_a_wrapper_counts_only_if_it_shows_the_list(bench):
    files = {
        "bad.json": '{"data": null, "errors": [{"message": "Timeout"}]}',
        "bad.xml": "<r><status>down</status></r>",
        "bad_inside.xml": "<r><data><fault/></data></r>",
        "empty.json": '{"data": {"o": []}}',
        "empty.xml": "<r><header/><data/></r>",
        "late.xml": f"<r>{'<other>1</other>' * 9000}<data><o/></data></r>",
    }
    failed = bench.run(orders("data/o", {"batch": {"default": "none"}}), files).failed
    assert [each.file for each in failed] == list(files)[:3]


def test_an_empty_object_is_an_empty_list_of_names(bench):
    assert bench.run(orders("rates/*"), {"a.json": '{"rates": {}}'}).ok


@dataclass
class Order:
    id: str


@dataclass
class Page:
    o: list[Order] = field(default_factory=list)


def test_classes_tell_them_apart_too(bench):
    children = {"o": {"node": "o", "cardinality": "many"}}
    spec = spec_of({"r": {"table": "r", "children": children}, "o": {"table": "o"}})
    flattener = BatchFlattener(spec, root_class=Page)
    bench.write(as_files(EMPTY))
    assert flattener.flatten_batch(bench.inbox / "*")["o"] == []
    bench.write(as_files(OTHER))
    for name in as_files(OTHER):
        with pytest.raises(SourceError, match="nothing of the spec matches"):
            flattener.flatten_batch(bench.inbox / name)
