"""Orders commits that no transaction spans, so that no child is ever without its parent."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from treespec_core.load.change_frames import IS_DELETED, Pieces, has_unknown_parents
from treespec_core.load.interface import DELETED, INSERTED, UPDATED
from treespec_core.load.target_tables import TargetTable
from treespec_core.spec.columns import HISTORY_SUFFIX, KEY, PARENT_KEY
from treespec_core.spec.schema import Schema


@dataclass(frozen=True)
class TableChanges:
    table: TargetTable
    pieces: Pieces
    counts: Mapping[str, int]
    """The statistics of the kinds of change that there are."""


_Commit = tuple[TableChanges, Pieces]


def can_be_ordered(schema: Schema, table: TargetTable, changes: Pieces) -> bool:
    """Tells whether changes say enough. Where tables nest in one another, rows go by parent."""
    name = (table.source or "").removesuffix(HISTORY_SUFFIX)
    tangled = (each.name for level in schema.levels if len(level) > 1 for each in level)
    return name not in tangled or not has_unknown_parents(pl.concat(changes))


def commits_in_order(schema: Schema, changes: Sequence[TableChanges]) -> list[_Commit]:
    """Writes parents from the top down, then the other tables, then deletes from the bottom up."""
    changed = {each.table.source: each for each in changes if each.counts}
    parents = {join.parent for each in changes for join in each.table.joins}
    nested = [[table.name for table in level] for level in schema.levels]
    histories = ([name + HISTORY_SUFFIX for name in level] for level in nested)
    levels = [
        [changed[name] for name in level if name in changed and changed[name].table.name in parents]
        for level in [*([name] for name in schema.spec.code_lists), *nested, *histories]
    ]
    placed = {each.table.name for level in levels for each in level}
    return [
        *(commit for level in levels for commit in _waves(level, deletions=False)),
        *((each, each.pieces) for each in changes if each.counts and each.table.name not in placed),
        *reversed([commit for level in levels for commit in _waves(level, deletions=True)]),
    ]


def _waves(level: Sequence[TableChanges], *, deletions: bool) -> Iterator[_Commit]:
    """Yields the deletions, or else the other changes, of tables that may nest in one another."""
    kinds, wanted = ({DELETED}, IS_DELETED) if deletions else ({INSERTED, UPDATED}, ~IS_DELETED)
    work = [
        (each, [piece.filter(wanted) for piece in each.pieces])
        for each in level
        if kinds & each.counts.keys()
    ]
    if len(work) < 2:
        yield from work
        return
    waiting = [pl.concat(pieces).select(KEY, PARENT_KEY).collect() for _, pieces in work]
    while len(keys := pl.concat(links[KEY] for links in waiting)):
        waits = pl.col(PARENT_KEY).is_in(keys.implode()).fill_null(False)
        for (each, pieces), links in zip(work, waiting, strict=True):
            if len(ready := links.filter(~waits)[KEY]):
                is_ready = pl.col(KEY).is_in(ready.implode())
                yield each, [piece.filter(is_ready) for piece in pieces]
        waiting = [links.filter(waits) for links in waiting]
