"""The difference by `_key` between two versions of some rows."""

from collections.abc import Collection

import polars as pl

from treespec_core.combine.key_texts import as_text
from treespec_core.spec.catalog import TableInfo
from treespec_core.spec.columns import (
    CHANGE,
    FILE,
    ID,
    KEY,
    LINE,
    PARENT_ID,
    PARENT_KEY,
    POSITION,
)

_CONTENT, _PLACE = "_content", "_place"


def place_columns(info: TableInfo) -> set[str]:
    """Returns the columns that say only where a row's copy lies."""
    sources = {column.name for column in info.columns if column.origin == "source"}
    # A record is known by its own key, so which row of which file holds it is also only a place.
    return {ID, PARENT_ID, FILE, LINE, *sources, *([PARENT_KEY, POSITION] * info.has_records)}


def differences(old: pl.LazyFrame, new: pl.LazyFrame, places: Collection[str]) -> pl.DataFrame:
    """Returns KEY and CHANGE of each row that differs. Only the columns of `new` count."""
    was, now = old.collect_schema(), new.collect_schema()
    pairs = {name: _comparable(name, was.get(name), dtype) for name, dtype in now.items()}

    def digests(rows: pl.LazyFrame, side: int) -> pl.LazyFrame:
        def digest(is_place: bool) -> pl.Expr:
            cells = (each[side] for name, each in pairs.items() if (name in places) == is_place)
            return pl.struct(pl.col(KEY).alias(CHANGE), *cells).hash()

        return rows.select(KEY, digest(False).alias(_CONTENT), digest(True).alias(_PLACE))

    both = digests(new, 1).join(digests(old, 0), on=KEY, how="full", coalesce=True, suffix=" old")
    kind = (
        pl.when(pl.col(f"{_CONTENT} old").is_null())
        .then(pl.lit("insert"))
        .when(pl.col(_CONTENT).is_null())
        .then(pl.lit("delete"))
        .when(pl.col(_CONTENT) != pl.col(f"{_CONTENT} old"))
        .then(pl.lit("update"))
        .when(pl.col(_PLACE) != pl.col(f"{_PLACE} old"))
        .then(pl.lit("move"))
    )
    return both.select(KEY, kind.alias(CHANGE)).drop_nulls().sort(KEY).collect()


def _comparable(name: str, was: pl.DataType | None, now: pl.DataType) -> tuple[pl.Expr, pl.Expr]:
    """Returns the old and the new cell. A value of another type differs, unless only in scale."""
    cell = pl.col(name)
    if was is None:
        return pl.lit(None, now).alias(name), cell
    if was == now:
        return cell, cell
    if was.is_decimal() and now.is_decimal():
        return as_text(name, was), as_text(name, now)
    return cell.is_not_null().cast(pl.Int8), -cell.is_not_null().cast(pl.Int8)


def changed_rows(
    changes: pl.DataFrame, old: pl.LazyFrame | None, new: pl.LazyFrame | None
) -> pl.LazyFrame:
    """Returns the new rows with their CHANGE, and then what is known of the deleted ones."""
    is_deleted = pl.col(CHANGE) == "delete"
    deleted = changes.filter(is_deleted).lazy()
    if old is not None:
        deleted = old.join(deleted, on=KEY, maintain_order="left")
    if new is None:
        return deleted
    rows = new.join(changes.filter(~is_deleted).lazy(), on=KEY, maintain_order="left")
    return pl.concat([rows, conformed_to(deleted, rows.collect_schema(), strict=False)])


def conformed_to(rows: pl.LazyFrame, dtypes: pl.Schema, *, strict: bool = True) -> pl.LazyFrame:
    """Returns the rows with exactly these columns."""
    present = rows.collect_schema()
    return rows.with_columns(
        pl.col(name).cast(dtype, strict=strict)
        if name in present
        else pl.lit(None, dtype).alias(name)
        for name, dtype in dtypes.items()
        if present.get(name) != dtype
    ).select(map(pl.selectors.by_name, dtypes))
