"""An edit shows in the document, and nothing else changes."""

from datetime import UTC, datetime
from decimal import Decimal

import polars as pl
import pytest
from lxml import etree

from tests.workbench import canonical, many, records_spec
from treespec_core import TreespecError
from treespec_core.build.edit_counts import Changes

XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
SPEC = records_spec(
    {
        "id": "@id",
        "title": "title",
        "note": "note",
        "total": {"path": "total", "type": "decimal"},
        "unit": "total/@unit",
        "code": "v[@k='code']/s",
        "at": {"path": "at", "type": "datetime"},
        "count": {"path": "count", "type": "int"},
        "body": {"path": "body", "type": "xml"},
        "again": "title",
    },
    children={"lines": many("line", "lines/line", join_key={"order": "id"})},
    nodes={
        "line": {"table": "line", "fields": {"n": {"path": "@n", "type": "int"}, "item": "item"}}
    },
)
DOCUMENT = f"""\
<r xmlns:c="urn:c" {XSI}>
  <o id="A">
    <c:note>Salt <i>and</i> ice</c:note>
    <c:total unit="EUR">1.50</c:total>
    <unmapped>stays</unmapped>
    <at>2025-03-09T23:30:00-05:00</at>
    <count xsi:nil="true"/>
    <lines>
      <line n="01">
        <c:item>x</c:item>
      </line>
      <line n="2"/>
    </lines>
  </o>
  <o id="B">
    <title>T</title>
  </o>
</r>"""


@pytest.fixture
def stored(bench):
    bench.run(SPEC, DOCUMENT)
    return bench


def with_cell(frame, row, column, value):
    values = frame[column].to_list()
    values[row] = value
    dtype = None if isinstance(value, Decimal | float) else frame[column].dtype
    return frame.with_columns(pl.Series(column, values, dtype, strict=False))


def assert_becomes(bench, edited, before, after):
    assert before in DOCUMENT
    assert canonical(bench.rebuilt(edited)["a.xml"]) == canonical(DOCUMENT.replace(before, after))


@pytest.mark.parametrize(
    ("row", "column", "value", "before", "after"),
    [
        (0, "total", Decimal("2.125"), "1.50", "2.125"),
        (0, "total", 2.25, "1.50", "2.25"),
        (0, "total", None, ">1.50<", "><"),
        (0, "unit", 'a"<\n', "EUR", "a&quot;&lt;&#10;"),
        (0, "unit", None, ' unit="EUR"', ""),
        (
            0,
            "at",
            datetime(2026, 1, 1, tzinfo=UTC),
            "2025-03-09T23:30:00-05:00",
            "2026-01-01T00:00:00Z",
        ),
        (0, "at", None, "\n    <at>2025-03-09T23:30:00-05:00</at>", ""),
        (0, "note", "a & b", "Salt <i>and</i> ice", "a &amp; b"),
        (0, "count", 3, '<count xsi:nil="true"/>', "<count>3</count>"),
        (1, "total", Decimal(7), "T</title>", "T</title>\n    <c:total>7</c:total>"),
        (1, "body", "<p>x</p>", "T</title>", "T</title>\n    <body><p>x</p></body>"),
        (0, "code", "Z", "<at>", '<v k="code">\n      <s>Z</s>\n    </v>\n    <at>'),
    ],
)
def test_a_changed_cell(stored, row, column, value, before, after):
    assert_becomes(stored, {"o": with_cell(stored.table("o"), row, column, value)}, before, after)


def test_a_removed_row_takes_its_children_along(stored):
    record = DOCUMENT[DOCUMENT.index('\n  <o id="A">') : DOCUMENT.index('\n  <o id="B">')]
    assert_becomes(stored, {"o": stored.table("o").filter(id="B")}, record, "")


def test_columns_left_out_are_left_alone(stored):
    narrow = stored.table("line").select("_id", n=pl.col("n").replace(2, 5))
    assert_becomes(stored, {"line": narrow}, 'n="2"', 'n="5"')


NEW_LINE = '\n      <line n="3">\n        <c:item>y</c:item>\n      </line>'


def test_an_added_row_goes_after_its_siblings(stored):
    new = pl.DataFrame({"_parent_id": stored.column("o", "_id")[:1], "n": [3], "item": ["y"]})
    edited = {"line": pl.concat([stored.table("line"), new], how="diagonal")}
    assert_becomes(stored, edited, '<line n="2"/>', f'<line n="2"/>{NEW_LINE}')


def test_an_added_row_may_name_its_parent_by_the_join_key(stored):
    new = pl.DataFrame({"order": ["B"], "n": [3], "item": ["y"]})
    edited = {"line": pl.concat([stored.table("line"), new], how="diagonal")}
    assert_becomes(stored, edited, "T</title>", f"T</title>\n    <lines>{NEW_LINE}\n    </lines>")


def test_a_copied_row_is_a_new_row(stored):
    lines = stored.table("line")
    edited = {"line": pl.concat([lines, with_cell(lines.tail(1), 0, "n", 3)])}
    assert_becomes(stored, edited, '<line n="2"/>', '<line n="2"/>\n      <line n="3"/>')


def test_a_value_in_two_columns_is_changed_in_both(stored):
    only_the_overlap = with_cell(stored.table("o"), 1, "again", "U")
    assert stored.rebuilt({"o": only_the_overlap}) == {}
    assert "make the change there as well" in stored.build_failures["a.xml"]
    assert_becomes(stored, {"o": with_cell(only_the_overlap, 1, "title", "U")}, ">T<", ">U<")


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [("note", "\x07", "XML cannot hold"), ("body", "<p>", "not well-formed")],
)
def test_a_cell_that_would_break_the_document_fails_it(stored, column, value, words):
    assert stored.rebuilt({"o": with_cell(stored.table("o"), 1, column, value)}) == {}
    assert words in stored.build_failures["a.xml"]


@pytest.mark.parametrize(
    ("name", "edit", "words"),
    [
        ("lines", lambda frame: frame, "did you mean 'line'"),
        ("line", lambda frame: frame.drop("_id", "_key"), "keep the column _key or _id"),
        ("line", lambda frame: frame.with_columns(itme=1), "did you mean 'item'"),
        ("line", lambda frame: frame.with_columns(n=1.5), "'1.5' in n does not fit the type int"),
        ("line", lambda frame: frame.select("n", _id=None), "row has no parent"),
        ("line", lambda frame: frame.with_columns(_parent_id=7), "row has no parent"),
        ("line", lambda frame: frame.cast({"_parent_id": pl.Float64}), "has become a float"),
        ("line", lambda frame: frame.with_columns(_id=pl.lit("x")), "values that are not Int64"),
    ],
)
def test_an_edit_that_cannot_be_placed_is_refused(stored, name, edit, words):
    with pytest.raises(TreespecError, match=words):
        stored.rebuilt({name: edit(stored.table("line"))})


def test_an_edited_join_key_is_not_passed_over_in_silence(stored, caplog):
    stored.rebuilt({"line": stored.table("line")})
    assert not caplog.text
    stored.rebuilt({"line": stored.table("line").with_columns(order=pl.lit("B"))})
    assert "line.order is a copy" in caplog.text


def test_the_report_says_what_the_edits_came_to(bench):
    bench.run(SPEC, {"a.xml": DOCUMENT, "b.xml": DOCUMENT, "c.xml": DOCUMENT})
    orders = bench.table("o")
    bench.rebuilt({"o": orders})
    assert bench.changes == Changes(0, 0, 0, [])
    bench.rebuilt({"o": with_cell(orders, 4, "count", 3)[1:]})
    assert bench.changes == Changes(1, 0, 3, ["a.xml", "c.xml"])


def test_a_row_moves_to_the_parent_that_it_is_given(stored):
    lines = stored.table("line").with_columns(_parent_id=stored.table("o")["_id"][1])
    first, second = etree.fromstring(stored.rebuilt({"line": lines})["a.xml"].encode())
    assert (first.xpath(".//line/@n"), second.xpath(".//line/@n")) == ([], ["01", "2"])


def test_edits_of_json_keep_its_types(bench):
    bench.run(SPEC, {"a.json": '{"o": [{"id": 1, "total": 1.50, "note": "n", "lines": null}]}'})
    orders = bench.table("o").with_columns(
        id=pl.lit("one"), note=None, count=2, total=Decimal("2.5")
    )
    new = pl.DataFrame({"_id": [None], "_parent_id": orders["_id"], "item": ["\x01"]})
    record = {"id": "one", "total": Decimal("2.5"), "note": None, "count": 2}
    assert canonical(bench.rebuilt({"o": orders, "line": new})["a.json"]) == {
        "o": [{**record, "lines": {"line": [{"item": "\x01"}]}}]
    }


def test_an_edit_may_go_by_key_alone(stored):
    lines, (_, other) = stored.table("line"), stored.column("o", "_key")
    by_key = lines.select("_key", "_parent_key", "item").reverse()
    added = pl.DataFrame({"_parent_key": [other], "item": ["new"]})
    edited = pl.concat([with_cell(by_key, 1, "item", "y"), added], how="diagonal")
    first, second = etree.fromstring(stored.rebuilt({"line": edited})["a.xml"].encode())
    assert sorted((line.get("n"), line.findtext("{*}item")) for line in first.iter("line")) == [
        ("01", "y"),
        ("2", None),
    ]
    assert [line.findtext("{*}item") for line in second.iter("line")] == ["new"]


def test_a_row_moves_with_its_parent_key(stored):
    edited = with_cell(stored.table("line"), 1, "_parent_key", stored.column("o", "_key")[1])
    records = etree.fromstring(stored.rebuilt({"line": edited})["a.xml"].encode())
    assert [each.xpath(".//line/@n") for each in records] == [["01"], ["2"]]


def test_a_key_that_the_store_lacks_is_refused(stored):
    with pytest.raises(TreespecError, match="no row for the _key 'gone'"):
        stored.rebuilt({"line": with_cell(stored.table("line").drop("_id"), 0, "_key", "gone")})
