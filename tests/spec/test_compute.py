"""Columns that `compute` makes from others."""

from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

from tests.workbench import canonical, many, records_spec
from treespec_core import CombineError, SpecError, TreeBuilder, TreeFlattener

FIELDS = {
    "name": "name",
    "qty": {"path": "qty", "type": "int"},
    "price": {"path": "price", "type": "decimal"},
}
ORDERS = "<r>\n<o><name>Ab</name><qty>3</qty><price>1.25</price></o>\n<o><qty>0</qty></o></r>"


def computing(fields=FIELDS, **formulas):
    computed = {n: {"compute": f} if isinstance(f, str) else f for n, f in formulas.items()}
    return records_spec(fields | computed)


def test_a_column_has_its_expressions_type_or_the_one_given(bench):
    cases = {
        "low": ("lower(name)", "ab"),
        "total": ("qty * price", Decimal("3.75")),
        "taxed": ("total * 1.21", Decimal("4.5375")),
        "size": ("length(name)", 2),
        "many": ("qty IN (3, 4)", True),
        "fixed": ("'x'", "x"),
        "text": ({"compute": "qty + 1", "type": "string"}, "4"),
        "half": ({"compute": "qty / 2", "type": "decimal", "scale": 2}, Decimal("1.50")),
        "day": (
            {"compute": "qty || '.1.2025'", "type": "date", "format": "%d.%m.%Y"},
            date(2025, 1, 3),
        ),
        "at": ("CAST(day AS TIMESTAMP)", datetime(2025, 1, 3, tzinfo=UTC)),
    }
    spec = computing(**{name: formula for name, (formula, _) in cases.items()})
    bench.run(spec, ORDERS)
    expected = tuple(value for _, value in cases.values())
    first = bench.rows("o", *cases)[0]
    assert (first, list(map(type, first))) == (expected, list(map(type, expected)))
    assert bench.table("o").schema["size"] == pl.Int64
    bench.assert_lossless()
    tables = TreeFlattener(spec).flatten({"o": [{"name": "Ab", "qty": 3, "price": "1.25"}]})
    assert tuple(tables["o"][0][name] for name in cases) == expected
    assert list(TreeBuilder(spec).build(tables)["o"][0]) == list(FIELDS)


def test_a_computed_column_is_a_key_and_uses_copied_ones(bench):
    line = {"table": "l", "fields": {"n": ".", "code": {"compute": "id || '-' || n"}}}
    spec = records_spec(
        {"ref": "@ref", "id": {"compute": "regexp_replace(ref, '^(urn:uuid:|Patient/)', '')"}},
        children={"l": many("l", join_key="id")},
        nodes={"l": line},
        batching={"dedup": {"table": "o", "key": "id", "strategy": "last_wins", "history": True}},
    )
    files = {
        "a.xml": '<r><o ref="urn:uuid:x"><l>1</l></o><o ref="urn:uuid:y"/></r>',
        "b.xml": '<r><o ref="Patient/x"><l>2</l></o></r>',
    }
    bench.run(spec, files)
    assert bench.rows("o") == [("urn:uuid:y", "y"), ("Patient/x", "x")]
    assert sorted(bench.column("l", "code")) == ["x-1", "x-2"]
    assert bench.column("o_history", "id") == ["x", "y", "x"]


def test_a_new_expression_parses_nothing_and_changes_no_key(bench):
    bench.run(computing(), ORDERS)
    keys = bench.column("o", "_key")
    for formula, expected in [("qty + 1", [4, 1]), ("qty * 2", [6, 0])]:
        assert bench.run(computing(n=formula)).flattened == 0
        assert (bench.column("o", "n"), bench.column("o", "_key")) == (expected, keys)


def test_an_edit_of_a_computed_cell_is_warned_of_and_not_written(bench, caplog):
    bench.run(computing(low="lower(name)"), ORDERS)
    edited = bench.table("o").with_columns(low=pl.lit("z"), qty=7)
    (text,) = bench.rebuilt({"o": edited}).values()
    assert canonical(text) == canonical(ORDERS.replace(">3<", ">7<").replace(">0<", ">7<"))
    assert "o.low is computed and is not written" in caplog.text


def test_a_row_for_which_it_fails_is_named(bench):
    cause = r"cannot compute o\.n for a\.xml, line 3: division by zero.*NULLIF"
    with pytest.raises(CombineError, match=cause):
        bench.run(computing(n="coalesce(price, 1) / qty"), ORDERS)
    assert bench.run(computing(n="6.0 / nullif(qty, 0)")).flattened == 0
    assert bench.column("o", "n") == [2, None]


def test_a_value_is_not_rounded_to_fit(bench, caplog):
    bench.run(computing(n={"compute": "qty / 2", "type": "int"}), ORDERS)
    assert bench.column("o", "n") == [None, 0]
    assert "o.n: '1.5' (a.xml, line 2) does not fit the type int" in caplog.text


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("lower(nme)", "no column 'nme'; did you mean 'name'"),
        ("n + 1", "no column 'n'"),
        ("lower(qty)", "expected `String`"),
        ("lowr(name)", "unsupported function"),
        ("qty +", "parser error"),
        ("qty, name", "one expression"),
        ("1) FROM self UNION (SELECT 2", "one expression"),
        ("string_to_array(name, ',')", "gives a List"),
        *(
            (each, "its own row alone")
            for each in [
                *("qty - avg(qty)", "row_number() OVER ()", "NOW()", "current_date", "random()"),
                *("CAST(name AS DATE)", "name IN (SELECT a FROM read_csv('a.csv'))"),
            ]
        ),
    ],
)
def test_a_wrong_expression_is_refused_with_the_spec(formula, cause):
    with pytest.raises(SpecError, match=rf"nodes\.o\.fields\.n\.compute: .*{cause}"):
        computing(n=formula)


def test_a_computed_field_has_no_path():
    with pytest.raises(SpecError, match="remove path"):
        computing(n={"compute": "1", "path": "a"})
