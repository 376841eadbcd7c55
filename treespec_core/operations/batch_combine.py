"""Combining one batch of files or of records, and writing its parts. A worker can do it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import polars as pl

from treespec_core.combine.align import Frames, no_rows
from treespec_core.combine.combined_tables import Combiner
from treespec_core.combine.descend import RowsByTable, descend, stacked
from treespec_core.combine.differences import conformed_to
from treespec_core.combine.row_keys import IDENTITY, keyed_report, with_identity
from treespec_core.operations.copy_index import head_columns, index_entries
from treespec_core.spec.columns import FILE, ID, PARENT_ID
from treespec_core.spec.models import DedupConfig
from treespec_core.spec.schema import Schema, Table
from treespec_core.store.part_writer import PartWriter
from treespec_core.store.segments import SegmentRows
from treespec_core.store.stored_tables import TablePart

_BULK_ROWS = 10_000
"""In a file that is too large for one batch, a table with more rows is taken a slice at a time."""


class Heads(NamedTuple):
    """Rows of one table, by their identities, to be combined with all that is below them."""

    table: str
    rows: pl.DataFrame
    source_bytes: int
    rule: DedupConfig | None = None
    """The rule that is still to be applied to them, with its `notices`."""
    notices: pl.DataFrame | None = None


@dataclass
class BatchResult:
    parts: list[tuple[str, TablePart]] = field(default_factory=list)
    left: list[Heads] = field(default_factory=list)


@dataclass
class BatchCombine:
    combiner: Combiner
    """It knows only the files of the batch."""
    rows: SegmentRows
    dtypes: Mapping[str, pl.Schema]
    writer: PartWriter

    def outline(self, *, is_large: bool) -> BatchResult:
        """Writes the files' own rows and index entries. Of a large file, it leaves the bulk."""
        combiner, schema, files = self.combiner, self.combiner.schema, self.combiner.files
        counts = sum((Counter(file.rows) for file in files), Counter[str]())
        size = sum(file.content_size for file in files)
        rules = schema.dedup_rules
        bulk = _bulk_tables(schema, counts) if is_large else set()
        copies = combiner.scanned(self.rows.scan, _down_to(schema, {*bulk, *rules}))
        found = combiner.keys.from_roots(copies.frames, bulk)
        tables: Frames = {}
        left = []
        for rule in rules.values():
            tables |= index_entries(copies, rule, found, files)
        for name in (name for name in found if name not in rules):
            rows = with_identity(copies.frames[name], schema.tables[name], found[name])
            if name in bulk:
                heads = rows.select(head_columns(schema, schema.tables[name], rows))
                left.append(Heads(name, heads.collect(), size))
            else:
                tables[name] = conformed_to(combiner.in_own_tree(name, rows), self.dtypes[name])
        for name, rows in combiner.aligned.reports(self.rows.scan).items():
            if counts[name]:
                tables[name] = keyed_report(name, rows.collect()).lazy()
        return BatchResult(self._written(tables, size, streams=is_large), left)

    def below(self, heads: Heads) -> BatchResult:
        """Reads the heads' rows with all that is below them, and writes what they come to."""
        combiner, schema, top = self.combiner, self.combiner.schema, heads.table
        found = self._read_from(heads)
        uncopied = {
            name: found[name].lazy() if name in found else combiner.read(name, no_rows)
            for name in dict.fromkeys([top, *schema.below[top]])
        }
        copies = combiner.copies(uncopied)
        copies.given_notices = {top: None if heads.notices is None else heads.notices.lazy()}
        outer = {top: conformed_to(heads.rows.lazy(), IDENTITY).collect()}
        frames, _ = combiner.settled(copies, [heads.rule] if heads.rule else [], outer, [top])
        filled = (name for name in frames if name in found or name not in schema.tables)
        tables = {name: conformed_to(frames[name], self.dtypes[name]) for name in filled}
        return BatchResult(self._written(tables, heads.source_bytes))

    def _read_from(self, heads: Heads) -> RowsByTable:
        schema, top = self.combiner.schema, heads.table
        copied = [name for name in schema.copied_columns(schema.tables[top]) if name in heads.rows]
        own = self._read(top, heads.rows[ID]).drop(copied, strict=False)
        if copied:
            own = own.join(heads.rows.select(ID, *copied), on=ID, maintain_order="left")

        def children(table: Table, parents: RowsByTable) -> pl.DataFrame:
            ids = pl.concat(each[ID] for each in parents.values())
            return self._read(table.name, ids.alias(PARENT_ID))

        found = descend(schema, {top: own}, children)
        found[top] = stacked([own, found[top]]) if top in found else own
        for name in (name for name in found if name in schema.below[name]):
            found[name] = found[name].sort(FILE, ID)  # It was read a depth at a time.
        return found

    def _read(self, table: str, ids: pl.Series) -> pl.DataFrame:
        return self.combiner.read(table, partial(self.rows.scan, ids=ids)).collect()

    def _written(
        self, tables: Frames, size: int, *, streams: bool = False
    ) -> list[tuple[str, TablePart]]:
        parts = []
        with self.writer.blob_writer.all_or_none():
            for name, rows in tables.items():
                if streams:
                    parts.append((name, self.writer.write(rows, size)))
                elif (held := rows.collect()).height:
                    parts.append((name, self.writer.write(held, size)))
        return parts


def _bulk_tables(schema: Schema, rows: Counter[str]) -> set[str]:
    rules = schema.dedup_rules
    notices = {rule.deletes.table for rule in rules.values() if rule.deletes}
    return {
        name
        for name, below in schema.below.items()
        if rows[name] > _BULK_ROWS and name not in rules
        if not {*rules, *notices}.intersection(below)
    }


def _down_to(schema: Schema, last: set[str]) -> list[str]:
    """Returns the tables that can be reached from the root without going below one of `last`."""
    found = [schema.root.name]
    for name in found:
        below = (link.table for link in schema.tables[name].down if name not in last)
        found += [each for each in dict.fromkeys(below) if each not in found]
    return found
