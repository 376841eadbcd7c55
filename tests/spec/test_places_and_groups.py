"""Steps by place, groups of siblings, rows chosen by a condition on '.', and namespace-uri()."""

import json

import polars as pl
import pytest

from tests.workbench import canonical, many, records_spec, spec_of
from treespec_core import SpecError, TreeFlattener

TOWNS = {"data": [["Alby", 120, 0.5], ["Brook", None, 0.25], ["Cray"]]}
TUPLES = spec_of(
    """
    r: {table: r, fields: {}, children: {rows: {node: row, path: data, cardinality: many}}}
    row:
      table: row
      fields: {town: "item[1]", people: {path: "item[2]", type: int}, last: "item[last()]"}
    """
)
PAIRS = spec_of(
    """
    r:
      table: r
      fields: {total: total}
      children: {lines: {node: line, path: name, group: true, cardinality: many}}
    line: {table: line, fields: {name: name, note: note, qty: {path: qty, type: int}}}
    """
)
LINES = "<r><name>a</name><qty>1</qty><name>b</name><odd/><note>for b</note><qty>2</qty>"
LINES += "<total>3</total></r>"
KINDS = spec_of(
    """
    r:
      table: r
      fields: {}
      children:
        cats: {node: cat, path: ".[kind='cat']", cardinality: one}
        others: {node: other, path: ".[not(kind='cat')]", cardinality: one}
    cat: {table: cat, fields: {lives: {path: lives, type: int}}}
    other: {table: other, fields: {kind: kind}}
    """
)


def with_rows(frame, *rows):
    return pl.concat([frame, pl.DataFrame(rows)], how="diagonal_relaxed")


def test_the_items_of_an_array_become_columns(bench):
    bench.run(TUPLES, {"a.json": json.dumps(TOWNS)})
    expected = [("Alby", 120, "0.5"), ("Brook", None, "0.25"), ("Cray", None, "Cray")]
    assert bench.rows("row") == expected
    assert bench.rows("_unmapped") == []
    bench.assert_lossless()
    rows = TreeFlattener(TUPLES).flatten(TOWNS)["row"]
    assert [(each["town"], each["people"]) for each in rows] == [each[:2] for each in expected]


def test_an_edit_leaves_the_other_items_in_their_places(bench):
    fields = {"a": "item[1]", "b": {"path": "item[2]", "type": "int"}, "c": "item[3]"}
    bench.run(records_spec(fields), {"a.json": '{"o": [["x", 1, "y"], ["z"]]}'})
    rows = bench.table("o").with_columns(b=None, c=pl.Series(["y", "w"]))
    rows = with_rows(rows, {"_parent_id": rows["_parent_id"][0], "b": 5})
    (text,) = bench.rebuilt({"o": rows}).values()
    assert json.loads(text) == {"o": [["x", None, "y"], ["z", None, "w"], [None, 5]]}


def test_a_cleared_element_stays_if_later_ones_are_counted(bench):
    bench.run(records_spec({"a": "v[1]", "b": "v[2]"}), "<r><o><v>1</v><v>2</v></o></r>")
    (text,) = bench.rebuilt({"o": bench.table("o").with_columns(a=None)}).values()
    assert canonical(text) == canonical("<r><o><v/><v>2</v></o></r>")


def test_a_place_counts_the_siblings_that_meet_the_conditions(bench):
    fields = {"a": "v[@k][2]", "b": "v[not(@k)][last()]", "c": "w[2]/v[1]/@k"}
    document = '<v k="">1</v><v>2</v><v k="">3</v><v>4</v><w/><w><v k="5"/></w>'
    bench.run(records_spec(fields), f"<r><o>{document}</o><o><v k=''/></o></r>")
    assert bench.rows("o") == [("3", "4", "5"), (None, None, None)]
    bench.assert_lossless()


def test_a_group_takes_the_siblings_up_to_the_next(bench):
    bench.run(PAIRS, LINES)
    assert bench.rows("line") == [("a", None, 1), ("b", "for b", 2)]
    assert bench.rows("r") == [("3",)]
    assert bench.rows("_unmapped", "path") == [("/r/odd",)]
    bench.assert_lossless()


def test_a_path_in_a_group_may_start_inside_its_first_element(bench):
    pair = {"table": "pair", "fields": {"key": ".", "lang": "@lang", "value": "string | integer"}}
    spec = records_spec({}, children={"p": many("pair", "key", group=True)}, nodes={"pair": pair})
    keys = "<key lang='en'>a</key><string>x</string><key>b</key><integer>2</integer>"
    bench.run(spec, f"<r><o>{keys}</o></r>")
    assert bench.rows("pair") == [("a", "en", "x"), ("b", None, "2")]
    bench.assert_lossless()


def test_the_rows_of_a_group_take_edits(bench):
    bench.run(PAIRS, LINES)
    rows = bench.table("line").head(1).with_columns(note=pl.lit("new"))
    rows = with_rows(rows, {"_parent_id": rows["_parent_id"][0], "name": "c", "qty": 9})
    (text,) = bench.rebuilt({"line": rows}).values()
    assert canonical(text) == canonical(
        "<r><name>a</name><note>new</note><qty>1</qty><name>c</name><qty>9</qty>"
        "<total>3</total></r>"
    )


def test_an_adopted_group_keeps_the_namespaces_of_all_its_elements(bench):
    pair = {"table": "pair", "fields": {"k": "k", "v": "v"}}
    spec = records_spec(
        {"id": "@id"},
        children={"p": many("pair", "k", group=True)},
        nodes={"pair": pair},
        batching={"dedup": {"table": "o", "key": "id"}},
    )
    later = '<r xmlns:n="urn:n"><o id="1"><n:k>b</n:k><n:v>2</n:v></o></r>'
    bench.run(spec, {"a.xml": '<r><o id="1"><k>a</k><v>1</v></o></r>', "b.xml": later})
    assert canonical(bench.rebuilt()["a.xml"]) == canonical(
        '<r><o id="1"><k>a</k><v>1</v><n:k xmlns:n="urn:n">b</n:k><n:v xmlns:n="urn:n">2</n:v>'
        "</o></r>"
    )


def test_roots_of_several_kinds_go_to_a_table_each(bench):
    lines = '{"kind": "cat", "lives": 9}\n{"kind": "dog"}\n'
    bench.run(KINDS, {"a.jsonl": lines})
    assert (bench.rows("cat"), bench.rows("other")) == ([(9,)], [("dog",)])
    assert bench.rebuilt(original=True) == {"a.jsonl": lines}
    edited = bench.table("cat").with_columns(lives=8)
    assert bench.rebuilt({"cat": edited}) == {"a.jsonl": lines.replace("9", "8")}


def test_a_field_reads_the_namespace_of_its_row(bench):
    spec = records_spec({"version": "namespace-uri()"})
    bench.run(spec, '<r xmlns:a="urn:v2"><a:o/><o xmlns="urn:v8"/><o/></r>')
    assert bench.column("o", "version") == ["urn:v2", "urn:v8", ""]
    bench.assert_lossless()


@pytest.mark.parametrize(
    "path", ["a[0]", "a[-1]", "a[1.5]", "a[1][2]", "a[1][@b]", "@a[1]", "a[last()-1]", ".[a]"]
)
def test_a_place_that_means_nothing_is_refused(path):
    with pytest.raises(SpecError, match=r"nodes\.o\.fields\.v\.path"):
        records_spec({"v": path})


def test_a_group_that_would_start_itself_for_ever_is_refused():
    children = {"g": many("g", "a", group=True)}
    with pytest.raises(SpecError, match="would start at its own first element"):
        records_spec({}, children=children, nodes={"g": {"table": "g", "children": children}})
