"""Changing stored tables: new parts, removed rows, and the compaction that keeps both few."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from treespec_core.store.blobs import PARTS, Blob, BlobWriter
from treespec_core.store.ordered_scan import FULL_BYTES, crowded
from treespec_core.store.part_writer import PartWriter
from treespec_core.store.stored_tables import (
    ROW,
    StoredTables,
    TableFiles,
    TablePart,
)

_MOST_REMOVED_SHARE = 0.2
_MOST_ROWS_APART = 2**32


class TableUpdate:
    def __init__(self, writer: BlobWriter, before: TableFiles) -> None:
        self._writer, self.before = writer, StoredTables(writer.blobs, before)
        self._kept = {table: list(parts) for table, parts in before.parts.items()}
        self._added: dict[str, list[TablePart]] = {}
        self._removed: list[pl.Series] = []
        self._parts = PartWriter(writer, before.next_row)

    def add(self, table: str, rows: pl.DataFrame | pl.LazyFrame, source_bytes: int) -> None:
        """Adds rows that are in the table's order. Those of a LazyFrame are streamed."""
        if isinstance(rows, pl.LazyFrame) or rows.height:
            self._added.setdefault(table, []).append(self._parts.write(rows, source_bytes))

    def writer_apart(self) -> PartWriter:
        """Returns one for any process, with row numbers of its own. `adopt` takes its parts."""
        self._parts.next_row += _MOST_ROWS_APART
        return PartWriter(self._writer.apart(), self._parts.next_row - _MOST_ROWS_APART)

    def adopt(self, table: str, part: TablePart) -> None:
        self._writer.take_back(part.blobs())
        self._added.setdefault(table, []).append(part)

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
        current = StoredTables(self._writer.blobs, TableFiles(parts, [], self._parts.next_row))
        current.removed = pl.concat([self.before.removed, *self._removed]).sort()
        return current

    def finish(self, empty: dict[str, pl.DataFrame], *, purge: bool = False) -> TableFiles:
        """Returns the tables that are in `empty`. With `purge`, no part keeps a removed row."""
        current, parts = self.current(), {}
        for table, columns in empty.items():
            found = self._compacted(current, current.files.parts.get(table, []), purge)
            parts[table] = found or [self._parts.write(columns, 0)]
        still = [current.removed_from(p) for each in parts.values() for p in each if p.removed]
        return TableFiles(parts, self._removals(still), self._parts.next_row)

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
            kept.append(self._parts.write(rows if size > 5 * FULL_BYTES else rows.collect(), size))
        self._writer.discard([blob for part in set(parts) - set(kept) for blob in part.blobs()])
        return kept


def _members(groups: Iterable[Iterable[TablePart]]) -> set[TablePart]:
    return {part for group in groups for part in group}
