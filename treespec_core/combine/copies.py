"""Deciding, from keys alone, which copy of each record is kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from treespec_core.combine.align import Frames
from treespec_core.combine.descend import hand_down
from treespec_core.combine.ordering import sort_keys
from treespec_core.errors import CombineError
from treespec_core.spec.columns import FILE, ID, LINE, SPELLINGS
from treespec_core.spec.models import DedupConfig
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.value_types import is_typed

AGE = "_age"
"""A column with each copy's rank, from earliest to latest."""
INTO = "_into"
"""A column with the `_id` of the copy that is kept for this one, or null if none is."""
IS_NOTICE = "_is_notice"


def has_key(key: Sequence[str]) -> pl.Expr:
    """Whether some column of the key is neither null nor blank."""
    filled = (pl.col(name).cast(pl.String).str.contains(r"\S") for name in key)
    return pl.any_horizontal(filled).fill_null(False)


def rejected_texts(table: Table) -> list[pl.Expr]:
    """Returns the rejected text of each typed field, so that different rejects are not equal."""
    typed = [name for name, each in table.fields.items() if is_typed(each)]
    return [_rejected_text(name).alias(f"_rejected:{name}") for name in typed]


def _rejected_text(name: str) -> pl.Expr:
    """Returns the text of a typed cell that did not fit its type, and otherwise an empty text."""
    spelled = pl.col(SPELLINGS).str.json_decode(pl.Struct({name: pl.String})).struct[0]
    return pl.when(pl.col(name).is_null()).then(spelled).fill_null("").str.strip_chars()


def without_rejected_keys(rows: pl.LazyFrame, table: Table, key: Sequence[str]) -> pl.LazyFrame:
    """Nulls every key that has a rejected part, since the rest of it identifies nothing."""
    typed = [name for name in key if name in table.fields and is_typed(table.fields[name])]
    if len(key) < 2 or not typed:
        return rows
    is_whole = pl.all_horizontal(_rejected_text(name) == "" for name in typed)
    return rows.with_columns(pl.when(is_whole).then(name).alias(name) for name in key)


def outermost(schema: Schema, frames: Frames, name: str) -> pl.LazyFrame:
    """Returns the rows of a table that are not nested in another of its rows."""
    frame = frames[name]
    if name in schema.below[name]:
        below = hand_down(schema, frames, {name: frame.select(ID).collect()})
        if name in below:
            return frame.join(below[name].lazy(), on=ID, how="anti", maintain_order="left")
    return frame


def records(schema: Schema, frames: Frames, rule: DedupConfig) -> pl.LazyFrame:
    """Returns the rows that a rule compares. Under a cascade, those are only the outermost."""
    table = schema.table_of(rule)
    rows = outermost(schema, frames, table.name) if rule.cascade else frames[table.name]
    return without_rejected_keys(rows, table, rule.key)


@dataclass
class Copies:
    """The tables before dedup: every copy of each record, with all its columns."""

    schema: Schema
    frames: Frames
    uncopied: Frames
    """The same rows without the columns that they copy from their ancestors."""
    own: Mapping[str, Sequence[str]]
    """Each table's data columns."""
    given_notices: dict[str, pl.LazyFrame | None] = field(default_factory=dict)
    """By the rule's table, notices that are not among the frames."""

    def notices(self, rule: DedupConfig) -> pl.LazyFrame | None:
        top, deletes = self.schema.table_of(rule).name, rule.deletes
        if top in self.given_notices or not deletes:
            return self.given_notices.get(top)
        table = self.schema.tables[deletes.table]
        return without_rejected_keys(self.frames[deletes.table], table, deletes.key)


def _earliest_first(rows: pl.DataFrame, rule: DedupConfig, zone: str, *ties: str) -> pl.DataFrame:
    keys = sort_keys(rows, rule.order_by, rule.key, zone)
    return rows.sort(*map(pl.lit, keys), *ties, FILE, ID)


def timeline(
    copies: pl.DataFrame, notices: pl.LazyFrame | None, rule: DedupConfig, zone: str
) -> pl.DataFrame:
    """Returns copies and deletion notices, earliest first. In a tie, the notice is later."""
    events = copies.with_columns(pl.lit(False).alias(IS_NOTICE))
    if notices is None or not (deletes := rule.deletes):
        return _earliest_first(events, rule, zone)
    renames = dict(zip(rule.key, deletes.key, strict=True))
    renames |= dict(zip(rule.order_by, deletes.order_by, strict=False))
    notices = notices.select(ID, FILE, LINE, pl.lit(True).alias(IS_NOTICE), **renames)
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
    if not deletes.order_by:
        return events.sort(FILE, ID)
    return _earliest_first(events, rule, zone, IS_NOTICE)


def _can_be_compared(one: pl.Series, other: pl.Series) -> bool:
    """Compares types at run time, since the spec lacks those of discovered and computed columns."""
    return not (one.count() and other.count()) or one.dtype.base_type() == other.dtype.base_type()


def judge(
    rows: pl.LazyFrame, notices: pl.LazyFrame | None, rule: DedupConfig, table: str, zone: str
) -> pl.DataFrame:
    """Chooses the winners. Returns each copy's key, file and line, with its AGE and INTO."""
    wanted = dict.fromkeys([ID, FILE, LINE, *rule.key, *rule.order_by])
    copies = _earliest_first(rows.select(*wanted).collect(), rule, zone).with_row_index(AGE)
    survives = pl.lit(True)
    if rule.deletes:
        last_notice = pl.when(IS_NOTICE).then(AGE).max().over(rule.key)
        events = timeline(copies.drop(AGE), notices, rule, zone).with_row_index(AGE)
        ended = events.filter(pl.col(AGE) < last_notice)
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
    return ", ".join(f"{name}={row.get(name)}" for name in key)


def describe_place(row: dict[str, object]) -> str:
    return f"{row[FILE]} (line {row[LINE]})" if row[LINE] else str(row[FILE])
