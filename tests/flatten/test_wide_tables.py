"""Columns of one type are cast and printed together, and each keeps what is its own."""

from datetime import date
from decimal import Decimal

from tests.workbench import records_spec
from treespec_core import verify

COLUMNS = range(600)
KINDS = [
    ({"type": "int"}, lambda n: (f"{n:03}", n)),
    ({"type": "decimal"}, lambda n: (f"{n}.{'5' * (n % 7)}0", Decimal(f"{n}.{'5' * (n % 7)}0"))),
    ({"type": "date"}, lambda n: (f"{2000 + n}-01-02", date(2000 + n, 1, 2))),
    ({"type": "date", "format": "%Y-%d-%m"}, lambda n: (f"{2000 + n}-01-02", date(2000 + n, 2, 1))),
]


def cell(row, column):
    """The text and the value. One cell in eleven is absent, and one in 97 fits no type."""
    number = row * 7 + column
    if number % 11 == 0:
        return None, None
    return (f'"{number}"', None) if number % 97 == 0 else KINDS[column % 4][1](number)


def test_each_cell_keeps_its_value_spelling_and_line(bench):
    spec = records_spec({f"c{n}": KINDS[n % 4][0] for n in COLUMNS})
    lines, misfits = ["<r>"], set()
    for row in range(3):
        lines.append("<o>")
        for column in COLUMNS:
            text, value = cell(row, column)
            lines += [f"<c{column}>{text}</c{column}>"] if text else []
            if text and value is None:
                misfits.add((len(lines), f"c{column}", f"/r/o/c{column}", text))
        lines.append("</o>")
    bench.run(spec, "\n".join([*lines, "</r>"]))
    assert bench.rows("o") == [tuple(cell(row, n)[1] for n in COLUMNS) for row in range(3)]
    assert set(bench.rows("_rejects", "line", "column", "path", "text")) == misfits != set()
    assert verify(bench.out).ok
    bench.assert_lossless()
