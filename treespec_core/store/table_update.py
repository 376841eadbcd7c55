"""Changing stored tables: new parts, removed rows, and the compaction that keeps both few."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from treespec_core.spec.columns import FILE, ID, MOVED, TREE
from treespec_core.store.blobs import PARTS, Blob, BlobWriter
from treespec_core.store.ordered_scan import FULL_BYTES, crowded
from treespec_core.store.stored_tables import (
    ROW,
    StoredTables,
    TableFiles,
    TablePart,
    file_of,
    order_of,
    split,
)

_MOST_REMOVED_SHARE = 0.2
_SOURCE_BYTES_PER_ROW_GROUP = 32 * 2**20
_FEWEST_GROUP_ROWS, _STREAMED_GROUP_ROWS = 1000, 2**14


class TableUpdate:
    def __init__(self, writer: BlobWriter, before: TableFiles) -> None:
        self._writer, self.before = writer, StoredTables(writer.blobs, before)
        self._kept = {table: list(parts) for table, parts in before.parts.items()}
        self._added: dict[str, list[TablePart]] = {}
        self._removed: list[pl.Series] = []
        self._next_row = before.next_row

    def add(self, table: str, rows: pl.DataFrame | pl.LazyFrame, source_bytes: int) -> None:
        """Adds rows that are in the table's order. Those of a LazyFrame are streamed."""
        if isinstance(rows, pl.LazyFrame) or rows.height:
            self._added.setdefault(table, []).append(self._write(rows, source_bytes))

    def added(self, table: str) -> pl.LazyFrame | None:
        """Returns the cells that were added, in no order."""
        blobs = [part.cells for part in self._added.get(table, ())]
        return self._writer.blobs.scan(blobs) if blobs else None

    def remove(self, table: str, rows: pl.Series) -> None:
        """Removes stored rows by their ROW."""
        if len(rows := rows.sort()):
            self._removed.append(rows)
            for at, part in enumerate(self._kept[table]):
                self._kept[table][at] = replace(part, removed=part.removed + len(part.own(rows)))

    def clear(self, table: str) -> None:
        """Removes all the rows that a table had before."""
        self._kept.pop(table, None)

    def current(self) -> StoredTables:
        """Returns the tables as they now are, to read before the update is finished."""
        names = self._kept | self._added
        parts = {n: [*self._kept.get(n, ()), *self._added.get(n, ())] for n in names}
        current = StoredTables(self._writer.blobs, TableFiles(parts, [], self._next_row))
        current.removed = pl.concat([self.before.removed, *self._removed]).sort()
        return current

    def finish(self, empty: dict[str, pl.DataFrame], *, purge: bool = False) -> TableFiles:
        """Returns the tables that are in `empty`. With `purge`, no part keeps a removed row."""
        current, parts = self.current(), {}
        for table, columns in empty.items():
            found = self._compacted(current, current.files.parts.get(table, []), purge)
            parts[table] = found or [self._write(columns, 0)]
        still = [current.removed_from(p) for each in parts.values() for p in each if p.removed]
        return TableFiles(parts, self._removals(still), self._next_row)

    def _removals(self, still: list[pl.Series]) -> list[Blob]:
        """Keeps a long list and a short one, since rewriting one list would cost ever more."""
        lists = self.before.files.removals
        if not (still and self._removed):
            return lists if still else []
        recent = [self._writer.blobs.scan(lists[1:]).collect()[ROW]] if lists[1:] else []
        fresh, recent = sum(map(len, self._removed)), [*recent, *self._removed]
        if lists and sum(map(len, recent)) ** 2 < 2 * fresh * sum(map(len, still)):
            return [lists[0], self._writer.frame(PARTS, pl.concat(recent).sort().to_frame())]
        return [self._writer.frame(PARTS, pl.concat(still).sort().to_frame())]

    def _compacted(
        self, current: StoredTables, parts: Sequence[TablePart], purge: bool
    ) -> list[TablePart]:
        filled = [part for part in parts if part.rows > part.removed]
        if not filled:
            return [part for part in parts if not part.rows][:1]
        groups = crowded(filled, lambda part: part.source_bytes)
        share, grouped = 0 if purge else _MOST_REMOVED_SHARE, _members(groups)
        groups += [[p] for p in filled if p.removed > share * p.rows and p not in grouped]
        rewritten = _members(groups)
        kept = [part for part in filled if part not in rewritten]
        for group in groups:
            size = sum(p.source_bytes * (p.rows - p.removed) // p.rows for p in group)
            rows = current.in_order(group, current.whole_rows).drop(ROW)
            kept.append(self._write(rows if size > 5 * FULL_BYTES else rows.collect(), size))
        self._writer.discard([blob for part in set(parts) - set(kept) for blob in part.blobs()])
        return kept

    def _write(self, rows: pl.DataFrame | pl.LazyFrame, source_bytes: int) -> TablePart:
        first, group_rows = self._next_row, _STREAMED_GROUP_ROWS
        rows = rows.with_columns(pl.int_range(pl.len()).add(first).alias(ROW))
        if isinstance(rows, pl.DataFrame):
            rows = rows.rechunk()
            groups = source_bytes // _SOURCE_BYTES_PER_ROW_GROUP + 1
            group_rows = max(rows.height // groups + 1, _FEWEST_GROUP_ROWS)
        write = partial(self._writer.frame, PARTS, row_group_size=group_rows)
        in_cells, in_layouts = split(rows.collect_schema().names())
        cells = write(rows.select(in_cells))
        layouts = write(rows.select(in_layouts)) if in_layouts else None
        if isinstance(rows, pl.LazyFrame):
            narrow = pl.selectors.by_name(ROW, MOVED, TREE, FILE, ID, "file", require_all=False)
            rows = self._writer.blobs.scan([cells]).select(narrow).collect()
        self._next_row += rows.height
        return _described(TablePart(cells, layouts, first, rows.height, source_bytes), rows)


def _described(part: TablePart, rows: pl.DataFrame) -> TablePart:
    if not (rows.height and (file := file_of(rows.columns))):
        return part
    ends = rows[[0, -1]].select(order_of(rows.columns)).rows()
    keys = [rows[name] for name in (file, TREE) if name in rows]
    files = min(str(each.min()) for each in keys), max(str(each.max()) for each in keys)
    return replace(part, bounds=(ends[0], ends[1]), files=files)


def _members(groups: Iterable[Iterable[TablePart]]) -> set[TablePart]:
    return {part for group in groups for part in group}
