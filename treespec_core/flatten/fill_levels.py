"""How full each field is in each file, as one digit: 0 for no row, 9 for all, 1 to 8 between."""

from collections.abc import Iterator

import polars as pl

from treespec_core.flatten.stacking import stacked
from treespec_core.spec.schema import Table

EMPTY, FULL = "0", "9"
_STEPS = 8


def share_of(level: str) -> float:
    return {EMPTY: 0.0, FULL: 1.0}.get(level, (int(level) - 0.5) / _STEPS)


def fill_levels(rows: pl.DataFrame, table: Table, lengths: list[int]) -> Iterator[str]:
    """Yields a digit for each field, for each file in turn. `lengths` are their counts of rows."""
    cells = rows.to_dict()
    # The columns that are full, as most are, share one block of flags.
    blocks, starts = [pl.repeat(True, rows.height, eager=True)], {}
    for name in filter(cells.__contains__, table.fields):
        is_full = (flags := _has_value(cells[name])).all(ignore_nulls=False)
        starts[name] = 0 if is_full else len(blocks) * rows.height
        blocks += [] if is_full else [flags]
    totals = stacked([pl.Series([False]), *blocks]).fill_null(False).cum_sum()
    columns = pl.LazyFrame({"start": map(starts.get, table.fields)}, {"start": pl.Int64})
    files = pl.LazyFrame({"rows": lengths}).with_columns(end=pl.col("rows").cum_sum())
    end, count, size = pl.col("start") + pl.col("end"), pl.col("count"), pl.col("rows")
    level = pl.when(count == size).then(9).when(count > 0).then(count * _STEPS // size + 1)
    digits = (
        files.join(columns, how="cross", maintain_order="left_right")
        .with_columns(count=pl.lit(totals).gather(end) - pl.lit(totals).gather(end - size))
        .select(level.otherwise(0).cast(pl.String).str.join())
        .collect(engine="in-memory")
        .item()
    )
    width = len(table.fields)
    yield from (digits[at : at + width] for at in range(0, len(digits), width))


def _has_value(column: pl.Series) -> pl.Series:
    return column != "" if column.dtype == pl.String else column.is_not_null()


def averaged(earlier: str | None, later: str) -> str:
    """Returns the levels of a file whose rows came in two lots."""
    pairs = zip(earlier, later, strict=True) if earlier else ()
    means = (a if a == b else str(max(1, min(_STEPS, (int(a) + int(b)) // 2))) for a, b in pairs)
    return "".join(means) or later
