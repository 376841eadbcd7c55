import json
from decimal import Decimal

import pytest
from hypothesis import given, settings, strategies as st

from tests.workbench import Workbench, canonical, many, records_spec, spec_of
from treespec_core import verify


def test_one_spec_reads_xml_and_json(bench):
    spec = records_spec({"id": "@id", "amount": {"path": "pay/amount", "type": "decimal"}})
    files = {
        "a.xml": '<r><o id="1"><pay><amount>1.50</amount></pay></o></r>',
        "b.json": '{"o": [{"id": 2, "pay": {"amount": 12345678901234567.89}}, {"@id": "3"}]}',
        "c.JSON": '{"o": {"id": 4, "pay": {"amount": 1.5E-2}}}'.encode("utf-16"),
    }
    assert not bench.run(spec, files).unmapped
    assert bench.rows("o") == [
        ("1", Decimal("1.5")),
        ("2", Decimal("12345678901234567.89")),
        ("3", None),
        ("4", Decimal("0.015")),
    ]
    bench.assert_lossless()


def test_a_type_change_is_one_column_and_loses_nothing(bench):
    bench.run(
        records_spec({"qty": "qty"}),
        {"a.json": '{"o": [{"qty": 5}, {"qty": "n/a"}, {"qty": "5"}]}'},
    )
    assert bench.column("o", "qty") == ["5", "n/a", "5"]
    bench.assert_lossless()


def test_a_mixed_array_is_rows_in_order(bench):
    bench.run(records_spec({"n": "n", "value": "."}), {"a.json": '{"o": [{"n": "a"}, "b", null]}'})
    assert bench.rows("o") == [("a", None), (None, "b"), (None, None)]
    bench.assert_lossless()


def test_a_null_member_is_no_row(bench):
    bench.run(records_spec({}), {"a.json": '{"o": null}', "b.json": '{"o": []}'})
    assert bench.table("o").is_empty()
    bench.assert_lossless()


def test_lines_and_top_level_arrays_give_a_root_row_each(bench):
    spec = spec_of({"p": {"table": "p", "fields": {"n": {"path": "n", "type": "int"}}}})
    lines = '{"n": 1}\r\n\r\n{"n": "x"}\r\n'
    bench.run(spec, {"a.jsonl": lines, "b.json": '[\n{"n": 3}]', "c.json": "[]"})
    assert bench.rows("p", "n", "_line") == [(1, 1), (None, 3), (3, 2)]
    assert bench.rows("_rejects", "file", "line") == [("a.jsonl", 3)]
    rebuilt = bench.rebuilt(original=True)
    assert rebuilt["a.jsonl"] == '{"n": 1}\n{"n": "x"}\n'
    assert [json.loads(rebuilt["b.json"]), rebuilt["c.json"]] == [[{"n": 3}], "[]\n"]


def test_odd_member_names_and_control_characters_stay_as_they_are(bench):
    spec = records_spec({"a": "'a/b'", "b": "$ref", "c": "'dc:title'", "d": "first name"})
    record = {"a/b": "\x00\x01", "$ref": "\uf8fe0001", "dc:title": "<&>", "first name": "😀", "": 1}
    report = bench.run(spec, {"a.json": json.dumps({"o": [record]})})
    assert bench.rows("o") == [tuple(record.values())[:4]]
    assert [each.path for each in report.unmapped] == ["/r/o/"]
    bench.assert_lossless()


def test_a_dropped_array_leaves_no_trace(bench):
    bench.run(records_spec({"a": "a"}, unmapped="drop"), {"a.json": '{"x": [1], "o": [{"a": 1}]}'})
    assert json.loads(bench.rebuilt()["a.json"]) == {"o": [{"a": 1}]}


NAMES = st.sampled_from(["o", "a", "b", "item", "@a", "_x1_", "é ü", "kind"])
SCALARS = st.none() | st.booleans() | st.integers() | st.text(max_size=4) | st.floats(-1e60, 1e60)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=12,
)


@pytest.mark.parametrize(
    "fields",
    [None, {"a": {"path": "a", "type": "decimal"}, "b": "b/a", "own": "."}],
    ids=["open", "narrow"],
)
@settings(max_examples=15)
@given(documents=st.lists(VALUES, min_size=8, max_size=8))
def test_any_json_is_rebuilt(tmp_path_factory, fields, documents):
    bench = Workbench(tmp_path_factory.mktemp("json"))
    spec = spec_of({"o": {"table": "o", "fields": fields, "children": {"o": many("o")}}})
    files = {f"{index}.json": json.dumps(each) for index, each in enumerate(documents)}
    for failed in bench.run(spec, files).failed:
        assert "nothing of the spec matches" in failed.cause
        files[failed.file] = '{"o": [], "more": ' + files[failed.file] + "}"
    assert bench.run(spec, files).ok
    rebuilt = bench.rebuilt(original=True)
    assert {name: with_types(text) for name, text in rebuilt.items()} == {
        name: with_types(text) for name, text in files.items()
    }


def with_types(text):
    """Python takes True for 1, which JSON does not."""

    def tagged(value):
        if isinstance(value, dict):
            return {name: tagged(each) for name, each in value.items()}
        return [tagged(each) for each in value] if isinstance(value, list) else (type(value), value)

    return tagged(canonical(text))


def test_an_array_saved_as_json_lines_is_its_items(bench):
    records = [{"n": str(n), "item": "pen"} for n in range(400)]
    files = {
        "a.json": json.dumps(records),
        "b.jsonl": json.dumps(records) + "\n\n",
        "c.jsonl": json.dumps(records, indent=1),
    }
    bench.run(spec_of({"p": {"table": "p", "fields": {"n": "n", "item": "item"}}}), files)
    assert bench.rows("p") == [tuple(record.values()) for record in records] * 3
    bench.assert_lossless()
    assert verify(bench.out).same == 3


@pytest.mark.parametrize("length", [2, 2000])
def test_lines_that_are_arrays_are_a_row_each(bench, length):
    lines = "".join(f"{json.dumps(each)}\n" for each in (list(range(length)), [], [7]))
    root = {"table": "p", "fields": {}, "children": {"items": many("item")}}
    spec = spec_of({"p": root, "item": {"table": "item", "fields": {"n": "."}}})
    bench.run(spec, {"a.jsonl": lines})
    assert bench.column("p", "_line") == [1, 2, 3]
    assert bench.column("item", "n") == [*map(str, range(length)), "7"]
    assert bench.rebuilt(original=True) == {"a.jsonl": lines}
