"""Tables as they are stored: sorted parts that never change, less lists of removed rows."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from treespec_core.spec.columns import FILE, FOR_REBUILDING, ID, MOVED, TREE
from treespec_core.store.blobs import Blob, Blobs, scan_files
from treespec_core.store.ordered_scan import in_chains, merged

ROW = "_row"
"""A column with a number that no other stored row of the store has had."""

_ROWS_A_PIECE = 2**16
_IS_MOVED = "_is_moved"
_IN_LAYOUTS = [name for name in FOR_REBUILDING if name != TREE]

Bound = tuple[bool | int | str, ...]


@dataclass(frozen=True)
class TablePart:
    cells: Blob
    layouts: Blob | None
    """What rebuilding needs of the same rows. It holds the content that the spec leaves out."""
    first_row: int
    rows: int
    source_bytes: int
    bounds: tuple[Bound, Bound] = ((), ())
    """Its first and last place in the table's order."""
    files: tuple[str, str] = ("", "")
    """The lowest and highest key of a file or tree that it has rows of."""
    removed: int = 0

    def blobs(self) -> list[Blob]:
        return [self.cells, self.layouts] if self.layouts else [self.cells]

    def own(self, numbers: pl.Series) -> pl.Series:
        """Returns those of some sorted row numbers that are in this part."""
        start, end = (bisect_left(numbers, self.first_row + n) for n in (0, self.rows))
        return numbers.slice(start, end - start)

    def may_hold(self, keys: Sequence[str]) -> bool:
        """`keys` are sorted."""
        return bisect_left(keys, self.files[0]) < bisect_right(keys, self.files[1])


@dataclass(frozen=True)
class TableFiles:
    parts: dict[str, list[TablePart]] = field(default_factory=dict)
    """Every table has at least one part, so that it has columns."""
    removals: list[Blob] = field(default_factory=list)
    next_row: int = 0

    def blobs(self) -> list[Blob]:
        parts = (part for parts in self.parts.values() for part in parts)
        return [*(blob for part in parts for blob in part.blobs()), *self.removals]

    def rows(self, table: str) -> int:
        return sum(part.rows - part.removed for part in self.parts[table])


def file_of(columns: Collection[str]) -> str | None:
    return next((name for name in (FILE, "file") if name in columns), None)


def order_of(columns: Collection[str]) -> list[pl.Expr]:
    """Returns what a table is sorted by. Rows that dedup moved come last."""
    if MOVED in columns:
        return [(pl.col(MOVED) > 0).alias(_IS_MOVED), *map(pl.col, (TREE, MOVED, FILE, ID))]
    # A code list has one part. Among a file's rows, those of a report are as they were written.
    names = [FILE, ID] if FILE in columns else [name for name in ["file"] if name in columns]
    return list(map(pl.col, names))


def split(columns: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the columns of a part's cells and those of its layouts, if it has any."""
    cells = [name for name in columns if name not in _IN_LAYOUTS]
    if len(cells) == len(columns):
        return cells, []
    return cells, [name for name in columns if name in (ROW, FILE, TREE, *_IN_LAYOUTS)]


class StoredTables:
    def __init__(self, blobs: Blobs, files: TableFiles) -> None:
        self._blobs, self.files = blobs, files

    @cached_property
    def removed(self) -> pl.Series:
        """The numbers of the rows that are in a part and no longer in its table, sorted."""
        if not self.files.removals:
            return pl.Series(ROW, dtype=pl.Int64)
        return self._blobs.scan(self.files.removals).collect()[ROW].sort()

    def removed_from(self, part: TablePart) -> pl.Series:
        return part.own(self.removed)

    def columns(self, table: str) -> pl.Schema:
        smallest = min(self.files.parts[table], key=lambda part: part.cells.size)
        return self._blobs.scan([smallest.cells]).collect_schema()

    def scan(self, table: str) -> pl.LazyFrame:
        return self.of_parts(self.files.parts[table])

    def of_parts(
        self, parts: Sequence[TablePart], opened: Callable[[list[Any]], Any] = list
    ) -> pl.LazyFrame:
        """Returns cells in order. `opened` may turn paths into open files."""
        return self.in_order(parts, lambda chain: self._cells(chain, opened))

    def of_files(self, table: str, keys: Sequence[str]) -> pl.LazyFrame | None:
        """Returns, in no order, cells that include all those from some files, which are sorted."""
        parts = [part for part in self.files.parts[table] if part.may_hold(keys)]
        return self._cells(parts) if parts else None

    def unordered(self, table: str) -> pl.LazyFrame:
        return self._cells(self.files.parts[table])

    def pieces(self, part: TablePart, opened: Callable[[list[Any]], Any]) -> list[pl.LazyFrame]:
        """Returns a part's cells as frames that each read little of it."""
        rows = scan_files(opened([self._blobs.path(part.cells)]))
        starts = range(0, max(part.rows, 1), _ROWS_A_PIECE)
        return [self._alive(rows.slice(start, _ROWS_A_PIECE), [part]) for start in starts]

    def with_layouts(self, table: str, trees: Sequence[str] | None = None) -> pl.LazyFrame:
        """Returns in order the rows of some trees, or of all, with all their columns."""
        parts, keys = self.files.parts[table], sorted(trees or ())
        if trees is not None:
            parts = [part for part in parts if part.may_hold(keys)] or parts[:1]
        return self.in_order(parts, lambda chain: self.whole_rows(chain, trees))

    def whole_rows(
        self, parts: Sequence[TablePart], trees: Sequence[str] | None = None
    ) -> pl.LazyFrame:
        halves = [self._cells(parts)]
        if layouts := [part.layouts for part in parts if part.layouts]:
            halves.append(self._alive(self._blobs.scan(layouts), parts))
        if trees is not None:
            halves = [in_trees(half, trees) for half in halves]
        rest = (
            half.select(pl.selectors.by_name(_IN_LAYOUTS, require_all=False)) for half in halves[1:]
        )
        return pl.concat([halves[0], *rest], how="horizontal") if layouts else halves[0]

    @staticmethod
    def in_order(
        parts: Sequence[TablePart], read: Callable[[Sequence[TablePart]], pl.LazyFrame]
    ) -> pl.LazyFrame:
        filled = [part for part in parts if part.rows] or parts[:1]
        frames = list(map(read, in_chains(filled, lambda part: part.bounds)))
        if len(frames) == 1:
            return frames[0]
        order = order_of(frames[0].collect_schema().names())
        names = [each.meta.output_name() for each in order]
        return merged([f.with_columns(order) for f in frames], names).drop(_IS_MOVED, strict=False)

    def _cells(
        self, parts: Sequence[TablePart], opened: Callable[[list[Any]], Any] = list
    ) -> pl.LazyFrame:
        paths = [self._blobs.path(part.cells) for part in parts]
        return self._alive(scan_files(opened(paths)), parts)

    def _alive(self, rows: pl.LazyFrame, parts: Sequence[TablePart]) -> pl.LazyFrame:
        if removed := [self.removed_from(part) for part in parts if part.removed]:
            return rows.filter(~pl.col(ROW).is_in(pl.concat(removed).implode()))
        return rows


def in_trees(rows: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    tree = pl.col(TREE if TREE in rows.collect_schema() else FILE)
    # The range is what lets Parquet's statistics skip the rows of other batches.
    return rows.filter(tree.is_between(pl.lit(min(keys)), pl.lit(max(keys))), tree.is_in(keys))
