"""Combines only the records that changed files touch, a bounded amount of rows at a time.

A row is a record's or its file's. A file's own rows depend on nothing else. For the records, an
index lists every copy and deletion notice, so the winners are chosen without reading their rows.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import TypeVar

import polars as pl

from treespec_core.combine.combined_tables import Combiner
from treespec_core.errors import CombineError
from treespec_core.operations.batch_combine import BatchCombine, BatchResult, Heads
from treespec_core.operations.copy_index import WEIGHT, CopyIndex, Scope
from treespec_core.operations.workers import (
    BATCH_BYTES,
    in_batches,
    in_order,
    keeping_workers,
    usable_cores,
)
from treespec_core.progress import Progress
from treespec_core.spec.columns import FILE, ID, OWNER
from treespec_core.spec.models import DedupConfig
from treespec_core.spec.schema import Schema
from treespec_core.store.ledger import Ledger
from treespec_core.store.receipts import Receipt
from treespec_core.store.stored_tables import StoredTables
from treespec_core.store.table_update import TableUpdate

T = TypeVar("T")
_Task = Callable[[], BatchResult]

_OVERFULL = 1.5
"""Rows that lie together are cut apart only if they would fill a batch this many times."""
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
        self._workers, self._done, self._due = workers, 0, 0
        self._combiner, self._ledger = combiner, ledger
        self._update, self._dtypes, self._progress = update, dtypes, progress
        rules = combiner.schema.dedup_rules
        self.indexes = {top: CopyIndex(combiner, rule, update) for top, rule in rules.items()}
        """By the table of its records."""

    @keeping_workers()
    def run(self, fresh: Sequence[Receipt], stale: list[str], has_index: bool) -> Scope:
        """Adds the rows that follow from `fresh` files, and from the loss of the `stale` ones."""
        scope, batches = Scope(sorted(stale)), in_batches(fresh, _size_of, 1)
        bulk = self._combine(self._outline, batches)
        self._combine(self._below, [each for heads in bulk for each in _in_slices(heads)])
        for index in self.indexes.values():
            if copies := list(index.judged(scope, has_index)):
                records = partial(self._records, index, self._update.current())
                self._combine(records, self._by_home(pl.concat(copies), index.rule))
        return scope

    def _combine(self, task_for: Callable[[T], _Task], batches: Sequence[T]) -> list[Heads]:
        """Adds what the batches come to, and returns what they leave for later."""
        workers = max(1, min(self._workers or usable_cores(), len(batches)))
        left, self._due = [], self._due + len(batches)
        try:
            for result in in_order(map(task_for, batches), workers):
                for table, part in result.parts:
                    self._update.adopt(table, part)
                left += result.left
                self._done += 1
                self._progress("combine", self._done, self._due + 1)
        except BrokenProcessPool:
            raise CombineError(
                "a worker was killed, as happens when memory runs out; run again with fewer workers"
            ) from None
        return left

    def _outline(self, receipts: list[Receipt]) -> _Task:
        is_large = sum(map(_size_of, receipts)) > _OVERFULL * BATCH_BYTES
        return partial(self._batch_of(receipts).outline, is_large=is_large)

    def _below(self, heads: Heads) -> _Task:
        states = (self._ledger.states[key] for key in heads.rows[FILE].unique().sort())
        return partial(self._batch_of([each.good for each in states if each.good]).below, heads)

    def _records(self, index: CopyIndex, stored: StoredTables, copies: pl.DataFrame) -> _Task:
        heads = Heads(index.table.name, index.heads(stored, copies), int(copies[WEIGHT].sum()))
        if index.only_winners_matter:
            return self._below(heads)
        notices = index.notices(stored, copies[OWNER])
        return self._below(heads._replace(rule=index.rule, notices=notices))

    def _batch_of(self, receipts: Sequence[Receipt]) -> BatchCombine:
        combiner = self._combiner.only(self._ledger.results(receipts))
        rows, writer = self._ledger.rows(receipts), self._update.writer_apart()
        return BatchCombine(combiner, rows, self._dtypes, writer)

    def _by_home(self, copies: pl.DataFrame, rule: DedupConfig) -> list[pl.DataFrame]:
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
        return copies.partition_by(_BATCH)


def _size_of(receipt: Receipt) -> int:
    return receipt.result.content_size


def _in_slices(heads: Heads) -> Iterator[Heads]:
    rows, size = heads.rows, heads.source_bytes
    for some in rows.iter_slices(rows.height * BATCH_BYTES // size + 1):
        yield Heads(heads.table, some, size * some.height // rows.height)


def _packed(weights: Iterable[float]) -> Iterator[int]:
    """Yields for each weight the number of its batch."""
    batch, held = 0, 0.0
    for weight in weights:
        if (held := held + weight) > BATCH_BYTES:
            batch, held = batch + 1, weight
        yield batch
