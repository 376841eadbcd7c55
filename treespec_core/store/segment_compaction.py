"""Rewriting segments: to merge small ones, and to drop rows that no file needs any more."""

from collections.abc import Sequence
from itertools import groupby

from treespec_core.store.blobs import Blob
from treespec_core.store.ledger import LEDGER, Ledger, LedgerPage
from treespec_core.store.ordered_scan import crowded
from treespec_core.store.receipts import Receipt
from treespec_core.store.segments import Segment, SegmentWriter
from treespec_core.store.state import StoreState
from treespec_core.store.store import Store
from treespec_core.store.transaction import OvertakenError, Transaction

_Holding = tuple[Segment, list[Receipt]]


def compact_segments(store: Store, *, purge: bool = False) -> None:
    """With `purge`, no segment keeps a row that no file needs."""
    store.change(lambda work: _compact(store, work, purge))


def _compact(store: Store, work: Transaction, purge: bool) -> None:
    ledger = store.ledger(work.state)
    if not (groups := _to_rewrite(ledger.holdings(), purge)):
        return
    new = [segment for group in groups if (segment := _rewritten(work, ledger, group))]
    old = [segment for group in groups for segment, _ in group]
    page = LedgerPage([], new, [segment.id for segment in old])

    def change(state: StoreState) -> list[Blob]:
        if state.ledger != work.state.ledger:
            present = {each.id for each in LEDGER.read(work.blobs, state.ledger).segments}
            if not present.issuperset(page.dropped):
                raise OvertakenError
        state.ledger = LEDGER.extended(work, state.ledger, page)
        return [blob for segment in old for blob in segment.blobs()]

    work.commit(change)


def _to_rewrite(holdings: list[_Holding], purge: bool) -> list[list[_Holding]]:
    def is_wasteful(holding: _Holding) -> bool:
        segment, receipts = holding
        is_mostly_dead = 2 * _needed_bytes(holding) <= segment.source_bytes
        return len(receipts) < segment.files and (purge or is_mostly_dead)

    def plan(holding: _Holding) -> str:
        return holding[0].plan_hash

    by_plan = groupby(sorted((each for each in holdings if each[1]), key=plan), plan)
    groups = [group for _, alike in by_plan for group in crowded(alike, _needed_bytes)]
    grouped = {id(each) for group in groups for each in group}
    return groups + [[each] for each in holdings if id(each) not in grouped and is_wasteful(each)]


def _needed_bytes(holding: _Holding) -> int:
    return sum(receipt.result.content_size for receipt in holding[1])


def _rewritten(work: Transaction, ledger: Ledger, group: Sequence[_Holding]) -> Segment | None:
    receipts = [receipt for _, own in group for receipt in own]
    rows, writer = ledger.rows(receipts), SegmentWriter(work)
    for table in sorted({table for receipt in receipts for table in receipt.result.rows}):
        for piece in rows.pieces(table) if len(group) == 1 else [rows.read(table)]:
            writer.add(table, piece)
    return writer.finish(receipts)
