"""A field's `default`."""

import json
from dataclasses import dataclass
from decimal import Decimal

import polars as pl
import pytest

from tests.workbench import canonical, records_spec
from treespec_core import TreeFlattener, TreeSpec, verify
from treespec_core.errors import SpecError

NIL = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:nil="true"'
PLAIN = {
    "cur": {"path": "Price/@cur", "default": "EUR"},
    "qty": {"path": "qty", "type": "int", "default": 1},
}
XSD = {name: field | {"default_as": "xsd"} for name, field in PLAIN.items()}
XML = f"""<r><o/>
<o><Price/><qty/></o>
<o><Price cur="USD"/><qty>2</qty></o>
<o><Price cur=""/><qty {NIL}/></o></r>"""
RECORDS = [
    {},
    {"Price": {}, "qty": ""},
    {"Price": {"cur": "USD"}, "qty": 2},
    {"Price": {"cur": None}, "qty": None},
]


@pytest.mark.parametrize(
    ("fields", "rows"),
    [
        (PLAIN, [("EUR", 1), ("EUR", None), ("USD", 2)]),
        (XSD, [(None, None), ("EUR", 1), ("USD", 2)]),
    ],
    ids=["plain", "xsd"],
)
def test_a_default_fills_its_cell_and_is_not_written(bench, fields, rows):
    spec = records_spec(fields)
    bench.run(spec, {"a.json": json.dumps({"o": RECORDS}), "b.xml": XML})
    assert bench.rows("o") == [*rows, (None, None), *rows, ("", None)]
    bench.assert_lossless()
    assert verify(bench.out).same == 2
    in_memory = TreeFlattener(spec).flatten({"o": RECORDS})["o"]
    assert [(row["cur"], row["qty"]) for row in in_memory] == [*rows, (None, None)]


@pytest.mark.parametrize("fields", [PLAIN, XSD], ids=["plain", "xsd"])
def test_only_an_edited_default_is_written(bench, fields):
    qty = "<qty/>" if fields is XSD else ""
    bench.run(records_spec(fields), f"<r><o><Price/>{qty}</o><o><Price/>{qty}</o></r>")
    edited = bench.table("o").with_columns(cur=pl.Series(["CHF", "EUR"]), qty=pl.Series([1, 5]))
    assert canonical(bench.rebuilt({"o": edited})["a.xml"]) == canonical(
        f'<r><o><Price cur="CHF"/>{qty}</o><o><Price/><qty>5</qty></o></r>'
    )


def test_a_dataclass_takes_the_default_for_none():
    @dataclass
    class Order:
        qty: int | None

    tables = TreeFlattener(records_spec(PLAIN)).flatten({"o": [Order(None), Order(0)]})
    assert [row["qty"] for row in tables["o"]] == [1, 0]


def test_yaml_scalars_are_taken_as_typed(bench):
    (bench.folder / "spec.yaml").write_text("""
meta: {name: test, root_element: r}
nodes:
  r:
    table: r
    fields:
      a: {default: 1.50}
      b: {default: 010}
      c: {type: bool, default: true}
      d: {type: decimal, default: 1.50}
      e: {default: ""}
""")
    bench.run(TreeSpec.from_yaml(bench.folder / "spec.yaml"), "<r/>")
    assert bench.rows("r") == [("1.50", "010", True, Decimal("1.50"), "")]
    bench.assert_lossless()


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ({"type": "int", "default": "many"}, "'many' does not fit the type int"),
        ({"type": "bool", "format": "Y/N", "default": True}, "in the format 'Y/N'"),
        ({"path": "name()", "default": "a"}, "every row has a name"),
        ({"default": "a", "default_as": "xsd"}, "needs both a default and a path"),
    ],
)
def test_a_wrong_default_is_refused(field, words):
    with pytest.raises(SpecError, match=words):
        records_spec({"a": field})
