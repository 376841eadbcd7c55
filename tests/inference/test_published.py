"""A name that a store has published keeps its meaning."""

from pathlib import Path

import pytest

from tests.inference.test_generated import documents
from tests.releases import released_treespec
from treespec_core.inference import infer_spec, observe
from treespec_core.inference.published import Published
from treespec_core.inference.update import spec_from_text
from treespec_core.spec.schema import Schema

FIRST = '{"id": 1, "userId": "u", "buyer": {"city": "Alby"}, "order": {"items": [{"sku": "a"}]}}'
LATER = '{"id": 2, "user_id": "v", "city": "Depot", "items": [{"sku": "b"}]}'


def assert_first_names_hold(bench):
    assert bench.rows("record", "city", "user_id") == [("Alby", "u"), (None, None)]
    assert bench.rows("record", "city_value") == [(None,), ("Depot",)]
    assert (bench.rows("items"), bench.rows("record_items")) == ([("a",)], [("b",)])


def test_the_newcomer_gets_another_name(bench):
    bench.run(None, {"a.json": FIRST})
    bench.run(None, {"b.json": LATER})
    assert_first_names_hold(bench)
    (bench.out / "spec.yaml").unlink()
    bench.run(None)
    assert_first_names_hold(bench)


def test_a_released_store_keeps_its_names_and_all_its_rows(bench):
    bench.write({"a.json": FIRST, "e.json": '{"error": "busy", "status": 503}'})
    assert released_treespec("run", "--source", bench.inbox, "--out", bench.out).returncode == 0
    report = bench.run(None, {"b.json": LATER})
    assert report.ok
    assert bench.column("record", "error") == [None, None, "busy"]
    (bench.inbox / "e.json").unlink()
    bench.run(None, prune=True)
    assert "status" not in bench.table("record").columns
    assert_first_names_hold(bench)


def test_a_pruned_name_waits_for_its_own_path(bench):
    bench.run(None, {"a.json": FIRST, "b.json": '{"id": 0}'})
    (bench.inbox / "a.json").unlink()
    bench.run(None, prune=True)
    bench.run(None, {"b.json": LATER})
    assert {"city", "user_id"}.isdisjoint(bench.table("record").columns)
    assert "items" not in bench.tables()
    bench.run(None, {"a.json": FIRST})
    assert_first_names_hold(bench)


def tables_after(made, *arrivals):
    published = Published()
    for text in arrivals:
        made.add(text)
        spec = infer_spec(observe(made.files), "test", published=published)
    return Schema(spec_from_text(spec, Path())).tables


@pytest.mark.parametrize(
    ("first", "later", "name", "path"),
    [
        ("<r><b><city/></b></r>", "<r><s><city/></s></r>", "city", "b/city"),
        ("<r id='1'/>", "<r><id/></r>", "id", "@id"),
        ("<r><id xmlns='urn:z'/></r>", "<r><id/><id xmlns='urn:z'/></r>", "id", "z:id"),
    ],
)
def test_a_column_keeps_its_name_among_new_neighbours(folder, first, later, name, path):
    assert tables_after(folder(), first, later)["r"].fields[name].path == path


def test_a_table_keeps_its_name_when_its_wrapper_begins_to_repeat(folder):
    tables = tables_after(folder(), FIRST, '{"order": [{"n": 1}], "items": [{"sku": "b"}]}')
    assert tables["items"].parents == ["order"]


def test_a_shared_or_recurring_table_takes_new_paths(folder):
    lines = "<line><n>1</n></line>" * 2
    first = f"<r><a>{lines}</a><b>{lines}</b></r>"
    assert list(tables_after(folder(), first, f"<r><c>{lines}</c></r>")) == ["r", "line"]
    later = f"<r><line><n>2</n>{lines}</line></r>"
    assert list(tables_after(folder(), f"<r>{lines}</r>", later)) == ["r", "line"]


@pytest.mark.parametrize("seed", range(8))
def test_no_name_changes_its_path_in_any_history(folder, seed):
    files, published, meanings = folder(*documents(seed)).files, Published(), {}
    for present in (files[:1], files[:3], files[2:], files):
        text = infer_spec(observe(present), "test", published=published)
        for name, table in Schema(spec_from_text(text, Path())).tables.items():
            for column, field in table.fields.items():
                steps = [step.rpartition(":")[2].lstrip("@") for step in field.path.split("/")]
                assert meanings.setdefault((name, column), steps) == steps
