"""Deciding, from keys alone, which copy of each record is kept."""

from collections.abc import Sequence

import polars as pl

from treespec_core.combine.align import Frames
from treespec_core.combine.descend import hand_down
from treespec_core.errors import CombineError
from treespec_core.spec.columns import FILE, ID, LINE
from treespec_core.spec.models import DedupConfig
from treespec_core.spec.schema import Schema

AGE = "_age"
"""A copy's rank from earliest to latest."""
INTO = "_into"
"""The `_id` of the copy that is kept in this one's place, perhaps its own. Null if none is."""
IS_NOTICE = "_is_notice"


def has_key(key: Sequence[str]) -> pl.Expr:
    return pl.any_horizontal(pl.col(name).is_not_null() for name in key)


def records(schema: Schema, frames: Frames, rule: DedupConfig) -> pl.LazyFrame:
    """Under a cascade, a row nested in another of its table is a descendant, not a record."""
    name = schema.table_of(rule).name
    frame = frames[name]
    if rule.cascade and name in schema.below[name]:
        below = hand_down(schema, frames, {name: frame.select(ID).collect()})
        if name in below:
            return frame.join(below[name].lazy(), on=ID, how="anti", maintain_order="left")
    return frame


def timeline(copies: pl.DataFrame, frames: Frames, rule: DedupConfig) -> pl.DataFrame:
    """Copies and deletion notices together, earliest first. A notice is later than a tie."""
    events = copies.with_columns(pl.lit(False).alias(IS_NOTICE))
    if not (deletes := rule.deletes):
        return events.sort(*rule.order_by, FILE, ID)
    renames = dict(zip(rule.key, deletes.key, strict=True))
    renames |= dict(zip(rule.order_by, deletes.order_by, strict=False))
    notices = frames[deletes.table].select(ID, FILE, LINE, pl.lit(True).alias(IS_NOTICE), **renames)
    found = notices.filter(has_key(rule.key)).collect()
    for name, theirs in renames.items():
        if not _can_be_compared(copies[name], found[name]):
            raise CombineError(
                f"{deletes.table}.{theirs} is {found[name].dtype} and the record's {name} is "
                f"{copies[name].dtype}; declare both as fields of one type"
            )
    unfilled = (name for name in renames if not found[name].count())
    found = found.cast({name: copies[name].dtype for name in unfilled})
    events = pl.concat([events, found], how="diagonal_relaxed")
    return events.sort(*([*rule.order_by, IS_NOTICE] if deletes.order_by else []), FILE, ID)


def _can_be_compared(one: pl.Series, other: pl.Series) -> bool:
    """The spec's checks cannot know the types of discovered and computed columns."""
    return not (one.count() and other.count()) or one.dtype.base_type() == other.dtype.base_type()


def judge(rows: pl.LazyFrame, frames: Frames, rule: DedupConfig, table: str) -> pl.DataFrame:
    """Each copy's key, place, AGE and INTO."""
    wanted = dict.fromkeys([ID, FILE, LINE, *rule.key, *rule.order_by])
    copies = rows.select(*wanted).collect().sort(*rule.order_by, FILE, ID).with_row_index(AGE)
    survives = pl.lit(True)
    if rule.deletes:
        is_ended = pl.col(IS_NOTICE).cum_max(reverse=True).over(rule.key)
        ended = timeline(copies, frames, rule).filter(is_ended)
        survives = ~pl.col(ID).is_in(ended.filter(~pl.col(IS_NOTICE))[ID].implode())
    live = copies.filter(survives)
    if rule.strategy == "error":
        refuse_duplicates(live, rule.key, table)
    ids = pl.col(ID)
    winner = (ids.last() if rule.strategy == "last_wins" else ids.first()).over(rule.key)
    chosen = live.select(ID, pl.when(has_key(rule.key)).then(winner).otherwise(ids).alias(INTO))
    return copies.join(chosen, on=ID, how="left", maintain_order="left")


def refuse_duplicates(rows: pl.DataFrame, key: Sequence[str], table: str) -> None:
    repeated = rows.filter(has_key(key), pl.len().over(key) > 1).sort(*key, FILE, ID)
    if repeated.is_empty():
        return
    first, second = repeated.head(2).to_dicts()
    raise CombineError(
        f"duplicate key in {table}: {describe_key(first, key)} is in {describe_place(first)} "
        f"and in {describe_place(second)}; remove one, or choose first_wins or last_wins"
    )


def describe_key(row: dict[str, object], key: Sequence[str]) -> str:
    return ", ".join(f"{name}={row[name]}" for name in key)


def describe_place(row: dict[str, object]) -> str:
    return f"{row[FILE]} (line {row[LINE]})" if row[LINE] else str(row[FILE])
