"""History tables: every version of each record, with that version's descendants."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time

import polars as pl

from treespec_core.combine.align import Frames
from treespec_core.combine.copies import (
    IS_NOTICE,
    Copies,
    has_key,
    records,
    rejected_texts,
    timeline,
)
from treespec_core.combine.descend import hand_down, stacked
from treespec_core.spec.columns import (
    FILE,
    FOR_REBUILDING,
    ID,
    LINE,
    PARENT_ID,
    VALID_FROM,
    VALID_TO,
)
from treespec_core.spec.models import DedupConfig
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.value_types import DECIMAL_DIGITS

_CONTENT, _BELOW, _COPY = "_content", "_below", "_copy"
_EARLIEST: dict[object, object] = {
    str: "",
    bool: False,
    int: -(2**63),
    float: -math.inf,
    date: date.min,
    time: time.min,
    datetime: datetime.min.replace(tzinfo=UTC),
}

Own = Mapping[str, Sequence[str]]
"""Each table's data columns."""


def history(copies: Copies, rule: DedupConfig) -> Frames:
    """Returns the history tables, each under the name of the table that it is the history of."""
    schema, frames = copies.schema, copies.frames
    top, versions = schema.table_of(rule).name, _versions(copies, rule)
    spans = hand_down(schema, frames, {top: versions})
    spans[top] = stacked([versions, spans.get(top, versions.clear())]).unique(ID, keep="first")
    return {
        name: frames[name]
        .drop(FOR_REBUILDING, strict=False)
        .join(spans.get(name, versions.clear()).lazy(), on=ID, maintain_order="left")
        for name in schema.history_tables(rule)
    }


def _versions(all_copies: Copies, rule: DedupConfig) -> pl.DataFrame:
    schema, frames, own = all_copies.schema, all_copies.frames, all_copies.own
    top, rows = schema.table_of(rule).name, records(schema, frames, rule)
    identity = list(dict.fromkeys([*rule.key, *rule.order_by]))
    content = _hash_of(schema.tables[top], *dict.fromkeys([*own[top], *identity])).alias(_CONTENT)
    copies = rows.select(ID, FILE, LINE, *identity, content).collect().sort(FILE, ID)
    if rule.order_by:
        # A version that was sent several times is kept once, as the copy that would win.
        alike = copies.filter(pl.struct(*identity, _CONTENT).is_duplicated())
        below = _hashes_below(schema, frames, own, top, alike)
        copies = copies.join(below, on=ID, how="left", maintain_order="left")
        same = pl.struct(*identity, _CONTENT, _BELOW)
        chosen = (
            same.is_last_distinct() if rule.strategy == "last_wins" else same.is_first_distinct()
        )
        copies = copies.filter(chosen | ~has_key(rule.key))
    when = pl.col(rule.order_by[0] if rule.order_by else FILE)
    events = timeline(copies, all_copies.notices(rule), rule, schema.spec.meta.timezone)
    # A null end would mean "still current", so a null start becomes the earliest value.
    start = when.fill_null(_earliest(events.select(when).dtypes[0]))
    until = pl.when(has_key(rule.key)).then(start.shift(-1).over(rule.key))
    spans = events.select(ID, IS_NOTICE, when.alias(VALID_FROM), until.alias(VALID_TO))
    return spans.filter(~pl.col(IS_NOTICE)).drop(IS_NOTICE)


def _hash_of(table: Table, *values: str | pl.Expr) -> pl.Expr:
    return pl.struct(*values, *rejected_texts(table)).hash()


def _earliest(dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.Decimal):
        return pl.lit(f"{1 - 10 ** (DECIMAL_DIGITS - dtype.scale)}").cast(dtype)
    return pl.lit(_EARLIEST[dtype.to_python()], dtype)


def _hashes_below(
    schema: Schema, frames: Frames, own: Own, top: str, copies: pl.DataFrame
) -> pl.DataFrame:
    """Returns for each copy with descendants a hash of their values and relative positions."""
    places = [pl.col(name) - pl.col(_COPY) for name in (ID, PARENT_ID)]
    below = hand_down(schema, frames, {top: copies.select(ID, pl.col(ID).alias(_COPY))})
    hashes = []
    for name, rows in below.items():
        content = _hash_of(schema.tables[name], pl.lit(name).alias("_table"), *places, *own[name])
        hashes.append(frames[name].join(rows.lazy(), on=ID).select(_COPY, content.alias(_BELOW)))
    none = pl.LazyFrame(schema={_COPY: pl.Int64, _BELOW: pl.UInt64})
    return pl.concat([none, *hashes]).group_by(_COPY).sum().rename({_COPY: ID}).collect()
