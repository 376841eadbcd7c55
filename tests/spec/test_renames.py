"""Renaming tables and columns with `was`."""

import json
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.workbench import Workbench, canonical, spec_of
from treespec_core import SpecError, erase, open_store, verify
from treespec_core.flatten.flattener import Flattener
from treespec_core.operations import next_version

NODES = """
r:
  table: r
  fields: {}
  children:
    o: {node: NODE, path: o, cardinality: many}
    n: {node: note, path: n, cardinality: many}
NODE:
  table: ORDERS
  fields:
    ID: {path: "@id"}
    v: {path: "@v", type: int}
    TEXT: {path: t}
    UNIT: {path: u, default: kg}
  children:
    l: {node: line, path: l, cardinality: many, join_key: ID}
    n: {node: note, path: n, cardinality: many}
line: {table: lines, fields: {QTY: {type: decimal}, size: {path: size, type: int, max: 5}}}
note: {table: notes}
"""
OLD = {"NODE": "o", "ORDERS": "orders", "ID": "id", "TEXT": "t", "UNIT": "u", "QTY": "qty"}
NEW = {"NODE": "p", "ORDERS": "sales", "ID": "ref", "TEXT": "a$1", "UNIT": "é.", "QTY": "n"}
FILES = {
    "a.xml": '<r><o id="A" v="1"><t>x <b>y</b></t><l><qty>01.5</qty></l><l><qty>?</qty></l></o>'
    '<o id="B" v="1"><t>Tt</t><n k="1"/></o><o id="Q" v="1"><l><size>9</size></l></o><n>z</n></r>',
    "b.xml": '<r><o id="B" v="2"><l><qty>2.25</qty><odd/></l></o></r>',
}


def spec(names=OLD, *earlier, **meta):
    text = NODES
    for key, name in names.items():
        was = json.dumps([each[key] for each in earlier])
        text = text.replace(f"table: {key}", f"table: {name}\n  was: {was}")
        text = text.replace(f"{key}: {{", f"{name}: {{was: {was}, ").replace(key, name)
    rule = {"table": names["ORDERS"], "key": names["ID"], "order_by": "v", "history": True}
    rule |= {"strategy": "last_wins", "cascade": True, "children": "replace"}
    return spec_of(text, batching={"dedup": rule}, broken_rules="quarantine", **meta)


def keys(bench, *tables):
    return [bench.column(table, "_key") for table in tables]


@pytest.fixture
def renamed(bench, monkeypatch):
    """A store that was renamed after one file had gone, and the keys that it had before."""
    bench.run(spec(), FILES)
    before = keys(bench, "orders", "orders_history", "lines", "lines_history", "notes")
    (bench.inbox / "b.xml").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(Flattener, "flatten", lambda *_: pytest.fail("a file was parsed"))
        report = bench.run(spec(NEW, OLD))
    assert (report.ok, report.flattened, report.vanished) == (True, 0, ["b.xml"])
    return before


@pytest.mark.parametrize("whole_bytes", [0, 2**20])
def test_the_tables_are_those_of_a_new_store(bench, request, monkeypatch, tmp_path, whole_bytes):
    monkeypatch.setattr(next_version, "WHOLE_BYTES", whole_bytes)
    before = request.getfixturevalue("renamed")
    assert keys(bench, "sales", "sales_history", "lines", "lines_history", "notes") == before
    (fresh := Workbench(tmp_path / "fresh")).run(spec(NEW, OLD), FILES)
    assert bench.tables().keys() == fresh.tables().keys() >= {"_rejects", "_quarantine"}
    for name, rows in bench.tables().items():
        assert_frame_equal(rows, fresh.table(name))
    assert not (bench.out / "tables/orders.parquet").exists()
    ours, theirs = (
        [replace(each.result, file=None, seconds=0) for each in open_store(out).ledger().good()]
        for out in (bench.out, fresh.out)
    )
    assert ours == theirs


def test_documents_are_rebuilt_and_take_edits(bench, renamed):
    rebuilt = bench.rebuilt(original=True)
    assert {name: canonical(text) for name, text in rebuilt.items()} == {
        name: canonical(text) for name, text in FILES.items()
    }
    assert verify(bench.out).same == 1
    edited = bench.table("sales").with_columns(pl.lit("lb").alias("é."))
    assert "<u>lb</u>" in bench.rebuilt({"sales": edited})["a.xml"]


def test_changes_are_those_of_the_rows_under_the_new_names(bench):
    bench.run(spec(), FILES)
    bench.run(spec(), {"c.xml": '<r><o id="A" v="3"/></r>'})
    bench.run(spec(NEW, OLD))
    store = open_store(bench.out)
    assert store.changes(2).keys() == {"notes_history", "_rejects", "_quarantine"}
    changes = {name: rows.collect() for name, rows in store.changes(1).items()}
    assert changes["sales"].select("ref", "v", "_change").rows() == [("A", 3, "update")]
    assert changes["lines"].select("ref", "_change").rows() == [("A", "delete")] * 2


def test_an_erased_record_stays_out(bench):
    bench.run(spec(), FILES)
    erase(bench.out, "A")
    bench.run(spec(NEW, OLD), {"c.xml": '<r><o id="A" v="3"/></r>'})
    assert bench.column("sales", "ref") == ["B"]


def test_with_another_change_files_are_read_again_and_keys_stay(bench):
    bench.run(spec(), FILES)
    before = keys(bench, "orders", "lines")
    assert bench.run(spec(NEW, OLD, timezone="Europe/Oslo")).flattened == 2
    assert keys(bench, "sales", "lines") == before


def test_a_second_renaming_needs_the_first_name(bench, renamed, caplog):
    third = {key: f"{name}3" for key, name in OLD.items()}
    with pytest.raises(SpecError, match=r"write was: \[orders, sales\]"):
        bench.run(spec(third, NEW))
    bench.run(spec(third, OLD, NEW))
    assert keys(bench, "orders3", "orders3_history", "lines") == renamed[:3]
    bench.run(spec(third))
    assert "the table orders3 was first named orders" in caplog.text


@pytest.mark.parametrize(
    "node",
    [
        "{table: r, fields: {a: {was: b}, b: b}}",
        "{table: r, fields: {a: {was: c}, b: {was: c}}}",
        "{table: r, fields: {a: {was: _id}}}",
        "{table: r, was: o, children: {o: {node: o, cardinality: one}}}",
    ],
)
def test_an_earlier_name_stands_for_one_thing(node):
    with pytest.raises(SpecError, match=r"\.was"):
        spec_of(f"{{r: {node}, o: {{table: o}}}}")


def test_a_column_cannot_take_the_place_of_another(bench):
    bench.run(spec_of("r: {table: r, fields: {a: a, b: b}}"), "<r><a>1</a><b>2</b></r>")
    with pytest.raises(SpecError, match=r"r\.a cannot become b"):
        bench.run(spec_of("r: {table: r, fields: {b: {path: a, was: a}}}"))
