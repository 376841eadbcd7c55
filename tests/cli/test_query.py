import json
import zipfile
from decimal import Decimal

import polars as pl
import pytest
from lxml import etree
from typer.testing import CliRunner

from tests.workbench import Workbench, records_spec
from treespec_core import TreespecError, query
from treespec_core.cli import app

TEXTS = ["=1+1", "{=A1}", "007", "https://example.org", "<r><t>x</t></r>", "a\x1b[2J\nb"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    bench = Workbench(tmp_path_factory.mktemp("query"))
    fields = {"t": "t", "n": {"type": "decimal"}, "day": {"type": "date"}}
    rows = [{"t": text, "n": "1.5", "day": "2025-03-09"} for text in TEXTS]
    rows[1] |= {"n": "12345678901234567", "day": "1850-01-01"}
    bench.run(records_spec(fields), {"a.json": json.dumps({"o": rows})})
    return bench.out


def test_a_result_is_printed_and_cannot_steer_the_terminal(out):
    sql = "SELECT t, n FROM o JOIN r ON o._parent_id = r._id WHERE t LIKE 'a%'"
    printed = CliRunner().invoke(app, ["query", str(out), sql]).stdout
    assert printed.splitlines() == ["t              n", r"a\x1b[2J\nb  1.5"]
    assert query(out, "SELECT sum(n) FROM o").item() == Decimal("12345678901234574.5")
    assert query(out, "SELECT * FROM _rejects").is_empty()


def test_files_hold_the_texts_as_they_are(out, tmp_path):
    for name, read in (("a.parquet", pl.read_parquet), ("a.csv", pl.read_csv)):
        query(out, "SELECT t FROM o", to=tmp_path / name)
        assert read(tmp_path / name)["t"].to_list() == TEXTS
    with pytest.raises(TreespecError, match="already there"):
        query(out, "SELECT n FROM o", to=tmp_path / "a.csv")


def test_a_workbook_has_no_formula_and_loses_no_digit(out, tmp_path):
    query(out, "SELECT t, n, day FROM o", to=tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as book:
        strings = etree.fromstring(book.read("xl/sharedStrings.xml"))
        sheet = etree.fromstring(book.read("xl/worksheets/sheet1.xml"))
    cells = {
        cell.get("r"): "".join(strings[int(cell[0].text)].itertext())
        if cell.get("t") == "s"
        else float(cell[0].text)
        for cell in sheet.iter("{*}c")
    }
    assert [cells[f"A{row}"] for row in range(2, 7)] == TEXTS[:5]
    assert [cells[name] for name in ("B2", "C2")] == [1.5, 45725]
    assert [cells[name] for name in ("B3", "C3")] == ["12345678901234567.0", "1850-01-01"]


@pytest.mark.parametrize(
    ("sql", "name", "message"),
    [
        ("SELECT * FROM oo", "a.csv", "no table 'oo'; did you mean 'o'"),
        ("SELECT CAST(t AS INT) FROM o", "a.csv", "conversion from"),
        ("SELECT * FROM o", "a.xls", "end the name"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(out, tmp_path, sql, name, message):
    with pytest.raises(TreespecError, match=message):
        query(out, sql, to=tmp_path / name)
    assert not any(tmp_path.iterdir())
