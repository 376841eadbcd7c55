"""Every version of each record, with the rows that were below that version."""

from collections.abc import Sequence

import polars as pl

from treespec_core.combine.align import Frames
from treespec_core.combine.copies import IS_NOTICE, has_key, records, timeline
from treespec_core.combine.descend import hand_down, stacked
from treespec_core.spec.columns import FILE, FOR_REBUILDING, ID, LINE, VALID_FROM, VALID_TO
from treespec_core.spec.models import DedupConfig
from treespec_core.spec.schema import Schema

_CONTENT = "_content"


def history(schema: Schema, frames: Frames, rule: DedupConfig, own: Sequence[str]) -> Frames:
    """By table, not yet renamed. `own` lists the data columns of the rule's table."""
    top = schema.table_of(rule).name
    versions = _versions(records(schema, frames, rule), frames, rule, own)
    spans = hand_down(schema, frames, {top: versions})
    spans[top] = stacked([versions, spans.get(top, versions.clear())]).unique(ID, keep="first")
    return {
        name: frames[name]
        .drop(FOR_REBUILDING, strict=False)
        .join(spans.get(name, versions.clear()).lazy(), on=ID, maintain_order="left")
        for name in schema.history_tables(rule)
    }


def _versions(
    rows: pl.LazyFrame, frames: Frames, rule: DedupConfig, own: Sequence[str]
) -> pl.DataFrame:
    identity = list(dict.fromkeys([*rule.key, *rule.order_by]))
    content = pl.struct(*dict.fromkeys([*own, *identity])).hash().alias(_CONTENT)
    copies = rows.select(ID, FILE, LINE, *identity, content).collect().sort(FILE, ID)
    if rule.order_by:
        # One version that was sent several times is there once: as the copy that would win.
        same = pl.struct(*identity, _CONTENT)
        chosen = (
            same.is_last_distinct() if rule.strategy == "last_wins" else same.is_first_distinct()
        )
        copies = copies.filter(chosen | ~has_key(rule.key))
    when = pl.col(rule.order_by[0] if rule.order_by else FILE)
    until = pl.when(has_key(rule.key)).then(when.shift(-1).over(rule.key))
    events = timeline(copies, frames, rule)
    spans = events.select(ID, IS_NOTICE, when.alias(VALID_FROM), until.alias(VALID_TO))
    return spans.filter(~pl.col(IS_NOTICE)).drop(IS_NOTICE)
