"""Combines only the records that changed files touch, a bounded amount of rows at a time.

A row is a record's or its file's. A file's own rows depend on nothing else. For the records, an
index lists every copy and deletion notice, so the winners are chosen without reading their rows.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import polars as pl

from treespec_core.combine.align import no_rows
from treespec_core.combine.combined_tables import Combiner
from treespec_core.combine.descend import RowsByTable, descend, stacked
from treespec_core.combine.differences import conformed_to
from treespec_core.combine.row_keys import (
    IDENTITY,
    keyed_report,
    with_identity,
)
from treespec_core.operations.copy_index import WEIGHT, CopyIndex, Scope, head_columns
from treespec_core.operations.workers import BATCH_BYTES, in_batches, in_threads
from treespec_core.progress import Progress
from treespec_core.spec.columns import FILE, ID, OWNER, PARENT_ID
from treespec_core.spec.models import DedupConfig
from treespec_core.spec.schema import Schema, Table
from treespec_core.store.ledger import Ledger
from treespec_core.store.receipts import Receipt
from treespec_core.store.segments import SegmentRows
from treespec_core.store.stored_tables import StoredTables
from treespec_core.store.table_update import TableUpdate

_OVERFULL = 1.5
"""Rows that lie together are cut apart only if they would fill a batch this many times."""
_BULK_ROWS = 10_000
"""In a file that is too large for one batch, a table with more rows is taken a slice at a time."""
_AT, _RUN, _BATCH = "_at", "_run", "_batch"


def can_go_piecewise(schema: Schema, dtypes: Mapping[str, pl.Schema]) -> bool:
    """Whether each record's rows follow from its own copies and notices alone."""
    batching = schema.spec.batching
    below_records = {
        name for rule in batching.rules for name in schema.below[schema.table_of(rule).name]
    }
    for rule in batching.rules:
        top = schema.table_of(rule).name
        if rule.tables or (top in schema.below[top] and not rule.cascade):
            return False
        if deletes := rule.deletes:
            pairs = zip(rule.key, deletes.key, strict=True)
            kinds = [(dtypes[top][ours], dtypes[deletes.table][theirs]) for ours, theirs in pairs]
            if deletes.table in below_records or any(
                a.base_type() != b.base_type() for a, b in kinds
            ):
                return False
    return batching.concat == "vertical"


class _Rows(NamedTuple):
    table: str
    rows: pl.DataFrame
    source_bytes: int


class PiecewiseCombine:
    def __init__(
        self,
        combiner: Combiner,
        ledger: Ledger,
        update: TableUpdate,
        dtypes: Mapping[str, pl.Schema],
        progress: Progress,
        workers: int | None,
    ) -> None:
        self._workers = workers
        self._combiner, self._schema, self._ledger = combiner, combiner.schema, ledger
        self._update, self._dtypes, self._progress = update, dtypes, progress
        indexes = (CopyIndex(combiner, rule, update) for rule in self._schema.spec.batching.rules)
        self.indexes = {index.table.name: index for index in indexes}
        """By the table of its records."""

    def run(self, fresh: Sequence[Receipt], stale: list[str], has_index: bool) -> Scope:
        """Adds the rows that follow from `fresh` files, and from the loss of the `stale` ones."""
        scope = Scope(sorted(stale))
        batches = in_batches(fresh, lambda receipt: receipt.result.content_size, 1)
        for done, (parts, slices) in enumerate(in_threads(self._outline, batches, self._workers)):
            self._progress("combine", done, 2 * len(batches))
            self._write([parts])
            self._write(in_threads(lambda each: self._combine_below(*each), slices, self._workers))
        for index in self.indexes.values():
            if heads := list(index.judged(scope, has_index)):
                combine = partial(self._combine_records, index, self._update.current())
                records = self._by_home(pl.concat(heads), index.rule)
                self._write(in_threads(combine, records, self._workers))
        return scope

    def _write(self, results: Iterable[list[_Rows]]) -> None:
        """Only this thread writes, so the parts are the same with any number of threads."""
        for parts in results:
            while parts:
                self._update.add(*parts.pop(0))

    def _outline(self, batch: list[Receipt]) -> tuple[list[_Rows], list[_Rows]]:
        """Returns the files' own rows and index entries, and slices of heads still to combine."""
        schema, combiner = self._schema, self._combiner
        scan = self._ledger.rows(batch).scan
        size = sum(receipt.result.content_size for receipt in batch)
        bulk = self._bulk_tables(batch) if size > _OVERFULL * BATCH_BYTES else set()
        copies = combiner.scanned(scan, _down_to(schema, {*bulk, *self.indexes}))
        found = combiner.keys.from_roots(copies.frames, bulk)
        entries = chain(*(index.entries(copies, found, batch) for index in self.indexes.values()))
        parts, slices = [_Rows(name, rows.collect(), size) for name, rows in entries], []
        for name in (name for name in found if name not in self.indexes):
            table = schema.tables[name]
            rows = with_identity(copies.frames[name], table, found[name])
            if name not in bulk:
                parts.append(self._conformed(name, self._combiner.in_own_tree(name, rows), size))
                continue
            heads = rows.select(head_columns(schema, table, rows)).collect()
            for piece in heads.iter_slices(heads.height * BATCH_BYTES // size + 1):
                slices.append(_Rows(name, piece, size * piece.height // heads.height))
        for name, rows in combiner.aligned.reports(scan).items():
            if any(receipt.result.rows.get(name) for receipt in batch):
                parts.append(_Rows(name, keyed_report(name, rows.collect()), size))
        return parts, slices

    def _bulk_tables(self, batch: list[Receipt]) -> set[str]:
        rows = sum((Counter(receipt.result.rows) for receipt in batch), Counter[str]())
        notices = {rule.deletes.table for rule in self._schema.spec.batching.rules if rule.deletes}
        return {
            name
            for name, below in self._schema.below.items()
            if rows[name] > _BULK_ROWS and name not in self.indexes
            if not {*self.indexes, *notices}.intersection(below)
        }

    def _by_home(self, copies: pl.DataFrame, rule: DedupConfig) -> Iterator[pl.DataFrame]:
        """Cuts copies into batches of whole records, by the place of the likely winner.

        Where it can, a batch ends with a segment, so that no segment is read twice.
        """
        states, at, weight = self._ledger.states, pl.col(_AT), pl.col(WEIGHT)
        segments = {k: good.segment for k in copies[FILE].unique() if (good := states[k].good)}
        segment = pl.col(FILE).replace_strict(segments, return_dtype=pl.String).rle_id()
        copies = copies.sort(FILE, ID).with_row_index(_AT).with_columns(segment.alias(_RUN))
        home = pl.max if rule.strategy == "last_wins" else pl.min
        records = copies.group_by(OWNER).agg(home(_AT, _RUN), weight.sum()).sort(at)
        is_overfull = weight.sum() > _OVERFULL * BATCH_BYTES
        lot = pl.when(is_overfull).then((weight.cum_sum() - weight) // BATCH_BYTES).over(_RUN)
        records = records.with_columns(pl.struct(_RUN, lot).rle_id().alias(_RUN))
        weights = records.group_by(_RUN, maintain_order=True).agg(weight.sum())[WEIGHT]
        batch = pl.lit(pl.Series(_packed(weights), dtype=pl.Int64)).gather(_RUN).alias(_BATCH)
        copies = copies.join(records.select(OWNER, batch), on=OWNER).sort(_BATCH, at)
        return (rows for _, rows in copies.group_by(_BATCH, maintain_order=True))

    def _combine_records(
        self, index: CopyIndex, stored: StoredTables, batch: pl.DataFrame
    ) -> list[_Rows]:
        top, heads, size = index.table.name, index.heads(stored, batch), int(batch[WEIGHT].sum())
        if index.only_winners_matter:
            return self._combine_below(top, heads, size)
        notices = index.notices(stored, batch[OWNER])
        return self._combine_below(top, heads, size, index.rule, notices)

    def _combine_below(
        self,
        top: str,
        heads: pl.DataFrame,
        size: int,
        rule: DedupConfig | None = None,
        notices: pl.LazyFrame | None = None,
    ) -> list[_Rows]:
        """Reads some rows of a table with all that is below them. Returns what they come to."""
        files = heads[FILE].unique().sort()
        rows = self._ledger.rows([good for key in files if (good := self._ledger.states[key].good)])
        read = partial(self._read, rows)
        copied = [
            name for name in self._schema.copied_columns(self._schema.tables[top]) if name in heads
        ]
        own = read(top, heads[ID]).drop(copied, strict=False)
        own = own.join(heads.select(ID, *copied), on=ID, maintain_order="left")

        def children(table: Table, parents: RowsByTable) -> pl.DataFrame:
            return read(
                table.name, pl.concat(each[ID] for each in parents.values()).alias(PARENT_ID)
            )

        found = descend(self._schema, {top: own}, children)
        found[top] = stacked([own, found[top]]) if top in found else own
        uncopied = {
            name: self._in_file_order(name, found[name]).lazy()
            if name in found
            else self._combiner.read(name, no_rows)
            for name in dict.fromkeys([top, *self._schema.below[top]])
        }
        copies = self._combiner.copies(uncopied)
        copies.given_notices = {top: notices}
        outer = {top: conformed_to(heads.lazy(), IDENTITY).collect()}
        frames, _ = self._combiner.settled(copies, [rule] if rule else [], outer, [top])
        filled = (name for name in frames if name in found or name not in self._schema.tables)
        return [self._conformed(name, frames[name], size) for name in filled]

    def _read(self, rows: SegmentRows, table: str, ids: pl.Series) -> pl.DataFrame:
        return self._combiner.read(table, partial(rows.scan, ids=ids)).collect()

    def _in_file_order(self, name: str, rows: pl.DataFrame) -> pl.DataFrame:
        """A table that nests in itself was read a depth at a time."""
        return rows.sort(FILE, ID) if name in self._schema.below[name] else rows

    def _conformed(self, name: str, rows: pl.LazyFrame, size: int) -> _Rows:
        return _Rows(name, conformed_to(rows, self._dtypes[name]).collect(), size)


def _down_to(schema: Schema, last: set[str]) -> list[str]:
    """Returns the tables that can be reached from the root without going below one of `last`."""
    found = [schema.root.name]
    for name in found:
        below = (link.table for link in schema.tables[name].down if name not in last)
        found += [each for each in dict.fromkeys(below) if each not in found]
    return found


def _packed(weights: Iterable[float]) -> Iterator[int]:
    """Yields for each weight the number of its batch."""
    batch, held = 0, 0.0
    for weight in weights:
        if (held := held + weight) > BATCH_BYTES:
            batch, held = batch + 1, weight
        yield batch
