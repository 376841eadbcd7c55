"""The rows of one large tree, read a range of `_id` at a time, which is in document order."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from operator import attrgetter
from pathlib import Path

import polars as pl

from treespec_core.build.row_index import IndexedRow, RowIndex
from treespec_core.spec.columns import FILE, ID, PARENT_ID, SLOT

Frames = Mapping[str, pl.LazyFrame]

_ROWS_IN_A_GROUP = 10_000


class RowWindows:
    """Fills an index with one window after another. Rows that dedup moved stay in it throughout.

    A parent is open while a later window may hold rows below it. The roots' parent is None.
    """

    def __init__(self, index: RowIndex, frames: Frames, key: str, count: int, folder: Path) -> None:
        """Copies the rows to `folder`, from where a range can be read without the rest."""
        frames = {
            name: _copied(rows, folder / str(at)) for at, (name, rows) in enumerate(frames.items())
        }
        is_moved = pl.col(ID).is_in(_moved_ids(frames, key).implode())
        index.add(_where(frames, is_moved), are_moved=True)
        self._index, self._key = index, key
        self._frames = {name: rows.filter(~is_moved) for name, rows in frames.items()}
        self._ranges = deque(_ranges(self._frames, count))
        self._open: dict[int | None, int | None] = {None: None}
        """The parent of each open parent."""
        self._waiting: dict[int | None, deque[IndexedRow]] = {}

    def is_open(self, parent: int | None) -> bool:
        return bool(self._ranges) and parent in self._open

    def take(self, parent: int | None, test: Callable[[IndexedRow], bool]) -> Iterator[IndexedRow]:
        """Yields the next children for as long as they pass. Each must be done with in turn."""
        while (child := self.next_child(parent)) and test(child):
            yield self._waiting[parent].popleft()

    def next_child(self, parent: int | None) -> IndexedRow | None:
        while not self._waiting.get(parent):
            if rows := self._index.pop(self._key if parent is None else parent):
                self._waiting[parent] = deque(sorted(rows, key=attrgetter("id")))
            elif self.is_open(parent):
                self._index.clear()
                self._read()
            else:
                self._waiting.pop(parent, None)
                return None
        return self._waiting[parent][0]

    def finish(self, row: IndexedRow) -> None:
        """Reads all that is below a row, and holds it."""
        while self.is_open(row.id):
            self._read()

    def _read(self) -> None:
        frames = _where(self._frames, pl.col(ID).is_between(*self._ranges.popleft(), "left"))
        self._index.add(frames)
        links = pl.concat(map(_links, (rows.lazy() for rows in frames.values())))
        parents = dict(links.sort(ID, descending=True).collect().iter_rows())
        known = self._open | parents
        # Dedup with no cascade leaves rows whose parents are gone.
        lineages = (_lineage(last, known) for last in parents)
        self._open = next((each for each in lineages if None in each), self._open)


def _lineage(
    row: int | None, parents: Mapping[int | None, int | None]
) -> dict[int | None, int | None]:
    found = {}
    while row in parents and row not in found:
        found[row], row = parents[row], parents[row]
    return found


def _copied(rows: pl.LazyFrame, path: Path) -> pl.LazyFrame:
    rows.sink_parquet(path, compression="lz4", row_group_size=_ROWS_IN_A_GROUP)
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _where(frames: Frames, test: pl.Expr) -> dict[str, pl.DataFrame]:
    return {name: rows.filter(test).collect() for name, rows in frames.items()}


def _links(rows: pl.LazyFrame) -> pl.LazyFrame:
    has_parents = PARENT_ID in rows.collect_schema()
    return rows.select(ID, PARENT_ID if has_parents else pl.lit(None, pl.Int64).alias(PARENT_ID))


def _moved_ids(frames: Frames, key: str) -> pl.Series:
    """Returns the rows that have no slot in their parent's layout, and all the rows below them."""
    children = [rows for rows in frames.values() if PARENT_ID in rows.collect_schema()]
    has_no_slot = pl.col(SLOT).is_null() & pl.col(PARENT_ID).is_not_null()
    found, test = pl.Series(ID, dtype=pl.Int64), has_no_slot | (pl.col(FILE) != key)
    while children:
        new = pl.concat(rows.filter(test).select(ID).collect() for rows in children)[ID]
        if (new := new.filter(~new.is_in(found.implode()))).is_empty():
            break
        found, test = found.append(new), pl.col(PARENT_ID).is_in(new.implode())
    return found


def _ranges(frames: Frames, count: int) -> Iterator[tuple[int, int]]:
    ends = (rows.select(low=pl.min(ID), high=pl.max(ID)).collect() for rows in frames.values())
    low, high = pl.concat(ends).select(pl.min("low"), pl.max("high")).fill_null(0).row(0)
    return pairwise(low + (high + 1 - low) * at // count for at in range(count + 1))
