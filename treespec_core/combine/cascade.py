"""Dedup with a cascade: applying the choice of each record's winner to the tables below."""

from collections.abc import Mapping, Sequence

import polars as pl

from treespec_core.combine.align import Frames
from treespec_core.combine.copies import (
    AGE,
    INTO,
    has_key,
    refuse_duplicates,
    rejected_texts,
    without_rejected_keys,
)
from treespec_core.combine.descend import RowsByTable, descend, hangs_on, stacked
from treespec_core.spec.columns import (
    FILE,
    ID,
    LINE,
    MEMBER,
    PARENT_ID,
    PARENT_TABLE,
    TREE,
)
from treespec_core.spec.models import DedupConfig
from treespec_core.spec.schema import Link, Schema, Table

NEW_PARENT = "_new_parent"
_PREFERS_LAST = "_prefers_last"
_IS_MERGED = "_is_merged"
"""A column that is true where several copies are merged into the same row as this one."""
_OCCURRENCE = "_occurrence"

_PASSED_ON = (AGE, TREE, _PREFERS_LAST, _IS_MERGED)


class Cascade:
    def __init__(
        self, schema: Schema, frames: Frames, rule: DedupConfig, own: Mapping[str, Sequence[str]]
    ) -> None:
        """`own` lists each table's data columns."""
        self._schema, self._frames, self._rule, self._own = schema, frames, rule, own
        self._merges = rule.children == "merge"
        self._keys: RowsByTable = {}
        self._kept_across: RowsByTable = {}

    def follow(self, copies: pl.DataFrame) -> RowsByTable:
        """Returns the affected descendants of `copies`, each with its INTO, NEW_PARENT and TREE."""
        is_winner = pl.col(INTO) == pl.col(ID)
        seeds = copies.select(
            ID,
            pl.when(is_winner | self._merges).then(INTO).alias(INTO),
            pl.col(AGE).cast(pl.Int64),
            pl.col(FILE).filter(is_winner).first().over(INTO).alias(TREE),
            pl.lit(self._rule.strategy == "last_wins").alias(_PREFERS_LAST),
            ((pl.len().over(INTO) > 1) & self._merges).alias(_IS_MERGED),
        )
        top = self._schema.table_of(self._rule).name
        if not any(self._key_of(self._schema.tables[name]) for name in self._schema.below[top]):
            seeds = seeds.filter(pl.col(_IS_MERGED) | pl.col(INTO).is_null())
        return descend(self._schema, {top: seeds}, self._visit)

    def _key_of(self, table: Table) -> list[str]:
        if override := self._rule.tables.get(table.name):
            return override.key
        return table.primary_key if self._merges else []

    def _visit(self, table: Table, parents: RowsByTable) -> pl.DataFrame:
        rows = self._children(table, parents)
        live = rows.filter(pl.col(NEW_PARENT).is_not_null())
        siblings = [NEW_PARENT, *([MEMBER] if MEMBER in table.bookkeeping else [])]
        key = self._key_of(table)
        if table.name in self._rule.tables:
            live = self._across_table(table, live, siblings)
        elif key:
            ranked = self._one_each(table, _best_first(live), siblings, key)
            live = self._by_key(ranked, siblings, key)
        else:
            live = self._by_data(table, live, siblings)
        lost = rows.join(live, on=ID, how="anti").with_columns(pl.lit(None, pl.Int64).alias(INTO))
        wanted = (ID, FILE, PARENT_ID, NEW_PARENT, INTO, *_PASSED_ON)
        return pl.concat([live.select(wanted), lost.select(wanted)])

    def _children(self, table: Table, parents: RowsByTable) -> pl.DataFrame:
        """Returns the table's rows directly below `parents`, each with its NEW_PARENT."""
        if table.name not in self._keys:
            links = (name for name in (PARENT_TABLE, MEMBER) if name in table.bookkeeping)
            wanted = (ID, PARENT_ID, FILE, LINE, *links, *self._key_of(table))
            keyed = without_rejected_keys(self._frames[table.name], table, self._key_of(table))
            self._keys[table.name] = keyed.select(wanted).collect()
        renamed = (pl.col(ID).alias(PARENT_ID), pl.col(INTO).alias(NEW_PARENT), *_PASSED_ON)
        above = stacked([each.select(renamed) for each in parents.values()])
        rows = self._keys[table.name].join(above, on=PARENT_ID)
        for link in table.up:
            if link.join_key and link.parent in parents and self._merges:
                strangers = self._with_other_join_key(link, parents[link.parent])
                is_orphan = hangs_on(table, link) & pl.col(PARENT_ID).is_in(strangers.implode())
                rows = rows.with_columns(pl.when(~is_orphan).then(NEW_PARENT).alias(NEW_PARENT))
        return rows

    def _with_other_join_key(self, link: Link, parents: pl.DataFrame) -> pl.Series:
        losers = parents.filter(pl.col(INTO) != pl.col(ID)).select(ID, INTO)
        if losers.is_empty():
            return losers[ID]
        value = pl.struct(*dict.fromkeys(link.join_key.values())).alias("value")
        values = self._frames[link.parent].select(ID, value).collect()
        both = losers.join(values, on=ID).join(values, left_on=INTO, right_on=ID, suffix="_won")
        return both.filter(pl.col("value").ne_missing(pl.col("value_won")))[ID]

    def _across_table(self, table: Table, rows: pl.DataFrame, siblings: list[str]) -> pl.DataFrame:
        override = self._rule.tables[table.name]
        if override.strategy:
            rows = rows.with_columns(pl.lit(override.strategy == "last_wins").alias(_PREFERS_LAST))
        rows = self._one_each(table, _best_first(rows), siblings, override.key)
        # In a table that recurs, the copy nearest the record wins, so none adopts its ancestor.
        nearer = self._kept_across.get(table.name, rows.clear())
        both = pl.concat([nearer, rows])
        if override.strategy == "error":
            refuse_duplicates(both, override.key, table.name)
        judged = self._by_key(both, [], override.key)
        self._kept_across[table.name] = both.filter(judged[INTO] == judged[ID])
        is_kept = (pl.col(INTO) == pl.col(ID)) | self._merges
        return judged.slice(nearer.height).filter(is_kept)

    @staticmethod
    def _by_key(rows: pl.DataFrame, scope: list[str], key: list[str]) -> pl.DataFrame:
        group, keyed = [*scope, *key], has_key(key)
        return rows.with_columns(
            pl.when(keyed).then(pl.col(ID).first().over(group)).otherwise(ID).alias(INTO),
            pl.when(keyed).then(pl.col(TREE).first().over(group)).otherwise(TREE).alias(TREE),
            (keyed & (pl.len().over(group) > 1)).alias(_IS_MERGED),
        )

    def _by_data(self, table: Table, rows: pl.DataFrame, siblings: list[str]) -> pl.DataFrame:
        """Merges rows by content: the nth equal sibling in one copy is the nth in another."""
        alone = rows.filter(~pl.col(_IS_MERGED)).with_columns(pl.col(ID).alias(INTO))
        merged = rows.filter(_IS_MERGED).sort(ID)
        if merged.is_empty():
            return alone
        frame = self._frames[table.name].join(merged.lazy().select(ID), on=ID)
        values = frame.select(ID, *self._own[table.name], *rejected_texts(table)).collect()
        own, data = values.columns[1:], values.join(merged, on=ID).sort(ID)
        occurrence = pl.int_range(pl.len()).over(PARENT_ID, *siblings, *own).alias(_OCCURRENCE)
        key = [*own, _OCCURRENCE]
        ranked = self._one_each(table, _best_first(data.with_columns(occurrence)), siblings, key)
        return pl.concat([alone, self._by_key(ranked, siblings, key).select(alone.columns)])

    @staticmethod
    def _one_each(
        table: Table, rows: pl.DataFrame, siblings: list[str], key: list[str]
    ) -> pl.DataFrame:
        """Under cardinality `one`, keeps only the best child and the other copies of it."""
        if not (single := [hangs_on(table, link) for link in table.up if not link.many]):
            return rows
        is_best = pl.col(ID) == pl.col(ID).first().over(siblings)
        same = [pl.col(name).eq_missing(pl.col(name).first().over(siblings)) for name in key]
        return rows.filter(
            ~pl.any_horizontal(single) | is_best | pl.all_horizontal(has_key(key), *same)
        )


def _best_first(rows: pl.DataFrame) -> pl.DataFrame:
    """Sorts the preferred rows first: by the age of their record's copy, then by file position."""
    sign = pl.when(_PREFERS_LAST).then(-1).otherwise(1)
    return rows.sort(pl.col(AGE) * sign, pl.col(ID) * sign)
