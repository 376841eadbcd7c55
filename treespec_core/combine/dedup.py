"""Applying dedup rules: which rows are dropped, and which move to another parent or tree."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from treespec_core.combine.adoption import adopt
from treespec_core.combine.cascade import NEW_PARENT, Cascade
from treespec_core.combine.copies import INTO, Copies, has_key, judge, records
from treespec_core.combine.descend import RowsByTable, stacked
from treespec_core.spec.columns import FILE, ID, MOVED, PARENT_ID, SLOT, TREE
from treespec_core.spec.layout import OVERLAP_SLOT
from treespec_core.spec.models import DedupConfig


@dataclass
class Verdict:
    dropped: RowsByTable = field(default_factory=dict)
    moved: RowsByTable = field(default_factory=dict)
    deleted: dict[str, int] = field(default_factory=dict)
    keyless: dict[str, int] = field(default_factory=dict)

    def note(self, table: str, rows: pl.DataFrame) -> None:
        stays = pl.col(INTO).eq_missing(pl.col(ID))
        _extend(self.dropped, table, rows.filter(~stays).select(ID, FILE))
        if NEW_PARENT in rows.columns:
            moves = (pl.col(NEW_PARENT) != pl.col(PARENT_ID)) | (pl.col(TREE) != pl.col(FILE))
            _extend(self.moved, table, rows.filter(stays, moves).select(ID, NEW_PARENT, TREE))

    def own_rows(self, table: str, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Returns the rows that are neither dropped nor moved."""
        if gone := [each[table].select(ID) for each in (self.dropped, self.moved) if table in each]:
            return frame.join(pl.concat(gone).lazy(), on=ID, how="anti", maintain_order="left")
        return frame

    def moved_rows(self, table: str, frame: pl.LazyFrame) -> pl.DataFrame:
        """Returns the moved rows, sorted by tree so that Parquet's statistics can find one tree."""
        keeps_slot = (pl.col(NEW_PARENT) == pl.col(PARENT_ID)) | (pl.col(SLOT) == OVERLAP_SLOT)
        return (
            frame.join(self.moved[table].lazy(), on=ID)
            .with_columns(
                (pl.col(NEW_PARENT) != pl.col(PARENT_ID)).cast(pl.Int8).add(1).alias(MOVED)
            )
            .sort(TREE, MOVED, FILE, ID)
            .with_columns(
                pl.col(NEW_PARENT).alias(PARENT_ID), pl.when(keeps_slot).then(SLOT).alias(SLOT)
            )
            .drop(NEW_PARENT)
            .collect()
        )


def _extend(found: RowsByTable, table: str, rows: pl.DataFrame) -> None:
    if rows.height:
        found[table] = stacked([found[table], rows]).unique(ID) if table in found else rows


def deduplicate(all_copies: Copies, rules: Sequence[DedupConfig]) -> Verdict:
    schema, frames, own = all_copies.schema, all_copies.frames, all_copies.own
    verdict, zone = Verdict(), schema.spec.meta.timezone
    for rule in rules:
        table = schema.table_of(rule).name
        copies = judge(records(schema, frames, rule), all_copies.notices(rule), rule, table, zone)
        verdict.note(table, copies)
        verdict.deleted[table] = copies[INTO].null_count()
        verdict.keyless[table] = copies.filter(~has_key(rule.key)).height
        if rule.cascade:
            below = Cascade(schema, frames, rule, own).follow(copies)
        else:
            below = adopt(schema, frames, table, copies)
        for name, rows in below.items():
            verdict.note(name, rows)
        for name, override in rule.tables.items():
            keyless = frames[name].filter(~has_key(override.key)).select(pl.len())
            verdict.keyless[name] = keyless.collect().item()
    return verdict
