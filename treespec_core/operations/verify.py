"""Proves that a store can give its source files back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path

import polars as pl

from treespec_core.build.compare import Difference, first_difference
from treespec_core.errors import SourceError
from treespec_core.flatten.flattener import Flattener
from treespec_core.flatten.results import Flattened
from treespec_core.flatten.streaming import Document
from treespec_core.operations.built_documents import Built, originals, staged_documents
from treespec_core.operations.erased_rows import ErasedRows
from treespec_core.operations.in_memory import MemoryRows
from treespec_core.operations.saving import describe, each_alone
from treespec_core.operations.workers import WORKER_DIED, share_out
from treespec_core.progress import Progress, no_progress
from treespec_core.sources.opening import Content, Opener
from treespec_core.sources.source_file import format_for
from treespec_core.sources.storage import as_it_is_now
from treespec_core.spec.columns import ID
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.store import Folder, Store


@dataclass
class VerifyReport:
    same: int = 0
    different: dict[str, Difference] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    """The different files whose source has changed since it was flattened."""
    unchecked: dict[str, str] = field(default_factory=dict)
    """Key to the reason, such as that the source is gone."""
    erased: list[str] = field(default_factory=list)
    """The files that were compared without their erased records."""

    @property
    def ok(self) -> bool:
        return self.same > 0 and not self.different and not self.unchecked


def verify(
    out: Folder, *, workers: int | None = 1, progress: Progress = no_progress
) -> VerifyReport:
    """Rebuilds every original and compares it with its source."""
    store, report = Store.open(out), VerifyReport()
    ledger = store.ledger()
    files = ledger.results(ledger.good())
    report.erased = [receipt.key for receipt in ledger.good() if receipt.rows_erased]
    for key, state in ledger.states.items():
        if state.failure and not state.good:
            report.unchecked[key] = f"it has no rows: {state.failure.cause}"
    work, size = partial(_verify_batch, store), attrgetter("content_size")
    for part in share_out(work, files, size, workers, _died, partial(progress, "verify")):
        report.same += part.same
        report.different |= part.different
        report.changed += part.changed
        report.unchecked |= part.unchecked
    return report


def _died(file: Flattened) -> VerifyReport:
    return VerifyReport(unchecked={file.key: WORKER_DIED})


def _verify_batch(store: Store, files: list[Flattened]) -> VerifyReport:
    return store.until_done(partial(_compare_files, store, files))


def _compare_files(store: Store, files: list[Flattened]) -> VerifyReport:
    report, by_key = VerifyReport(), {file.key: file for file in files}
    ledger = store.ledger()
    receipts = {receipt.key: receipt for receipt in ledger.good() if receipt.key in by_key}
    specs = {plan: store.plan(plan) for plan in {each.plan_hash for each in receipts.values()}}

    def build(keys: list[str]) -> Iterator[Built]:
        return originals(store, ledger, [receipts[key] for key in keys])

    with Opener() as opener:
        for built in each_alone(build, list(receipts)):
            file, receipt = by_key[built.key], receipts[built.key]
            spec, difference = specs[receipt.plan_hash], None
            try:
                with opener.open(as_it_is_now(file.file)) as content:
                    if receipt.rows_erased:
                        stored = None if receipt.is_erased else built
                        built, difference = _compare_but_for_erased(store, spec, file, stored)
                    difference = difference or _compare(content, built, file, spec.dtd_path)
                    has_changed = content.hash() != file.content_hash
            except Exception as error:
                report.unchecked[file.key] = describe(error)
                continue
            if difference:
                report.different[file.key] = difference
                report.changed += [file.key] if has_changed else []
            else:
                report.same += 1
    return report


def _compare_but_for_erased(
    store: Store, spec: TreeSpec, file: Flattened, stored: Built | None
) -> tuple[Built, Difference | None]:
    """Flattens the source in memory, and compares what erasure leaves of it with what is stored.

    Also returns the document that all those rows give, which should be the source.
    """
    schema, rows = Schema(spec), MemoryRows()
    [read] = Flattener(schema, Extensions.of(spec), rows.add).flatten([as_it_is_now(file.file)])
    if read.failure:
        raise read.failure.error_in(file.key)
    erased = ErasedRows.of(store, store.state(), schema).rows([read], rows.scan)
    is_erased = pl.col(ID).is_in(erased[ID].implode())
    [whole] = staged_documents(spec, [read], rows.scan)
    if not stored:
        return whole, None
    [rest] = staged_documents(spec, [read], lambda *table: rows.scan(*table).filter(~is_erased))
    return whole, _compare(_Rebuilt(rest), stored, file, None)


def _compare(source: Content, built: Built, file: Flattened, dtd: Path | None) -> Difference | None:
    format = format_for(file.shape)
    return first_difference(Document(format, source, dtd), Document(format, _Rebuilt(built)))


class _Rebuilt(Content):
    """A document that is built as it is read."""

    def __init__(self, built: Built) -> None:
        if built.error:
            raise SourceError(f"it cannot be rebuilt: {built.error}")
        self._chunks, self._unread = iter(built.chunks), bytearray()

    def read(self, size: int = -1) -> bytes:
        while (
            not 0 <= size <= len(self._unread) and (chunk := next(self._chunks, None)) is not None
        ):
            self._unread += chunk
        data = bytes(self._unread[:size] if size >= 0 else self._unread)
        del self._unread[: len(data)]
        return data
