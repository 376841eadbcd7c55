"""How full each field is in each file, as one digit: 0 for no row, 9 for all, 1 to 8 between."""

from collections.abc import Mapping

import polars as pl

from treespec_core.flatten.results import Flattened
from treespec_core.flatten.stacking import stacked
from treespec_core.spec.schema import Table

EMPTY, FULL = "0", "9"
_STEPS = 8
_ROWS = pl.col("len")


def share_of(level: str) -> float:
    return {EMPTY: 0.0, FULL: 1.0}.get(level, (int(level) - 0.5) / _STEPS)


class FillCounts:
    """Counts the values of each file's fields, in however many lots its rows come."""

    def __init__(self) -> None:
        self._lots: dict[str, list[pl.DataFrame]] = {}

    def add(self, table: Table, rows: pl.DataFrame, runs: pl.DataFrame) -> None:
        """`runs` has the `value` of each file's key in turn, and the `len` of its rows."""
        cells = rows.to_dict()
        # The columns that are full, as most are, share one block of flags.
        blocks, starts = [pl.repeat(True, rows.height, eager=True)], {}
        for name in filter(cells.__contains__, table.fields):
            is_full = (flags := _has_value(cells[name])).all(ignore_nulls=False)
            starts[name] = 0 if is_full else len(blocks) * rows.height
            blocks += [] if is_full else [flags]
        totals = pl.lit(stacked([pl.Series([False]), *blocks]).fill_null(False).cum_sum())
        fields = pl.LazyFrame({"start": map(starts.get, table.fields)}, {"start": pl.Int64})
        end = pl.col("start") + pl.col("end")
        counts = (
            runs.lazy()
            .with_columns(end=pl.col("len").cum_sum())
            .join(fields.with_row_index("field"), how="cross", maintain_order="left_right")
            .select("value", "field", "len", count=totals.gather(end) - totals.gather(end - _ROWS))
        )
        self._lots.setdefault(table.name, []).append(counts.collect(engine="in-memory"))

    def extend(self, other: "FillCounts") -> None:
        for table, lots in other._lots.items():
            self._lots.setdefault(table, []).extend(lots)

    def note_in(self, results: Mapping[str, Flattened]) -> None:
        count = pl.col("count")
        share = count.cast(pl.Int64) * _STEPS // _ROWS + 1
        level = pl.when(count == _ROWS).then(9).when(count > 0).then(share).otherwise(0)
        for table, lots in self._lots.items():
            sums = pl.concat(lots).lazy().group_by("value", "field", maintain_order=True).sum()
            levels = sums.group_by("value").agg(level.cast(pl.String).str.join().alias("levels"))
            for key, digits in levels.collect(engine="in-memory").iter_rows():
                results[key].filled[table] = digits


def _has_value(column: pl.Series) -> pl.Series:
    return column != "" if column.dtype == pl.String else column.is_not_null()
