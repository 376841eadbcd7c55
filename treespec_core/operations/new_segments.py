"""Commits newly flattened rows, less those of erased records."""

from collections.abc import Sequence

from treespec_core.operations.erased_rows import ErasedRows, without_rows
from treespec_core.operations.job import PreparedJob
from treespec_core.spec.columns import ID
from treespec_core.store.receipts import Receipt
from treespec_core.store.segments import SegmentRows, SegmentWriter
from treespec_core.store.store import commit_receipts
from treespec_core.store.transaction import Transaction


def commit_segment(
    job: PreparedJob, work: Transaction, writer: SegmentWriter, receipts: Sequence[Receipt]
) -> None:
    """`receipts` are sorted by key. They are changed to say where their rows are."""
    for receipt in receipts:
        receipt.segment = writer.name
    if (segment := writer.finish(receipts)) and work.state.erasures:
        filled = [receipt for receipt in receipts if receipt.result.rows]
        rows = SegmentRows(work.blobs, {writer.name: segment}, filled)
        erased = ErasedRows.of(job.store, work.state, job.schema)
        if len(ids := erased.rows([each.result for each in filled], rows.scan)[ID]):
            whole, segment = segment, without_rows(work, job.schema, rows, filled, ids)
            work.discard(whole.blobs())
    commit_receipts(work, receipts, [segment])
