"""Reports the cells that a destination cannot hold as they are."""

from collections import Counter
from collections.abc import Callable, Mapping

import polars as pl

from treespec_core.spec.columns import FILE, LINE


class Alterations:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def note(self, table: str, rows: pl.DataFrame, altered: Mapping[str, pl.Series]) -> None:
        """Counts the cells of `rows` that are true in `altered`, which is by column."""
        for column, mask in altered.items():
            if mask.any():
                row = rows.row(mask.arg_true()[0], named=True)
                place = f" ({row[FILE]}, line {row[LINE]})" if {FILE, LINE} <= row.keys() else ""
                self._first.setdefault(table, f"column {column!r}{place}")
                self.counts[table] += int(mask.sum())

    def report(self, warn: Callable[[str], object], limits: str) -> Mapping[str, int]:
        for table, count in self.counts.items():
            first = self._first[table]
            warn(f"table {table!r}: altered {count} cell(s), such as in {first}, since {limits}")
        return {"cells_altered": self.counts.total()}


def to_microseconds(column: pl.Series) -> pl.Series:
    """Cuts times that are finer. Any other column is returned as it is."""
    if column.dtype != pl.Time and getattr(column.dtype, "time_unit", None) != "ns":
        return column
    return (column.cast(pl.Int64) // 1000 * 1000).cast(column.dtype)
