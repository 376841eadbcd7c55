"""Proves that a store can give its source files back."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Literal

import polars as pl

from treespec_core.build.compare import Difference, first_difference
from treespec_core.errors import ExcerptError, SourceError, SpecError
from treespec_core.flatten.flattener import Flattener
from treespec_core.flatten.redacting import without_excerpt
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
from treespec_core.spec.redactions import HASH, key_fingerprint, only_reading, redactions
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.receipts import Receipt
from treespec_core.store.store import Folder, Store

_ANY_HASH = re.compile(HASH.pattern.encode())
_HIDDEN = "(not shown, since the spec has `redact`)"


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
    redacting = {plan for plan, spec in specs.items() if redactions(Schema(spec))}
    newest = store.snapshot()
    has_secrets = bool(redacting or (newest and redactions(Schema(newest.spec))))

    def build(keys: list[str]) -> Iterator[Built]:
        return originals(store, ledger, [receipts[key] for key in keys])

    with Opener() as opener:
        for built in each_alone(build, list(receipts)):
            file, receipt = by_key[built.key], receipts[built.key]
            spec, difference = specs[receipt.plan_hash], None
            try:
                with opener.open(as_it_is_now(file.file)) as content:
                    if receipt.rows_erased or receipt.plan_hash in redacting:
                        difference = _compare_what_is_left(store, spec, receipt, file, built)
                        # The whole source has to come through its rows too.
                        built = _in_memory(_unredacted(spec), file)
                    if not difference:
                        difference = _compare(content, built, file, spec.dtd_path)
                        if difference and has_secrets:
                            difference = replace(difference, in_source=_HIDDEN, in_rebuilt=_HIDDEN)
                    has_changed = content.hash() != file.content_hash
            except ExcerptError as error:
                report.unchecked[file.key] = describe(
                    without_excerpt(error) if has_secrets else error
                )
                continue
            except Exception as error:
                report.unchecked[file.key] = describe(error)
                continue
            if difference:
                report.different[file.key] = difference
                report.changed += [file.key] if has_changed else []
            else:
                report.same += 1
    return report


def _compare_what_is_left(
    store: Store, spec: TreeSpec, receipt: Receipt, file: Flattened, stored: Built
) -> Difference | None:
    """Flattens the source in memory, and compares what erasure and redaction leave of it.

    Without the key that the store was made with, hashes are only seen to be there.
    """
    has_key = _has_key(spec, file)
    keyed = spec if has_key else _with_meta(spec, redact_key="any")
    rest = _in_memory(keyed, file, store if receipt.rows_erased else None, has_key)
    if receipt.is_erased:
        return None
    if not has_key:
        rest, stored = _without_hashes(rest), _without_hashes(stored)
    return _compare(_Rebuilt(rest), stored, file, None)


def _without_hashes(built: Built) -> Built:
    return replace(built, chunks=[_ANY_HASH.sub(b"hash", b"".join(built.chunks))])


def _has_key(spec: TreeSpec, file: Flattened) -> bool:
    with suppress(SpecError):
        return key_fingerprint(Schema(spec)) in ("", file.hashed_with)
    return False


def _in_memory(
    spec: TreeSpec, file: Flattened, erasing: Store | None = None, has_key: bool = True
) -> Built:
    """Returns the document that the source's rows give, less the records that a store erased."""
    spec = _with_meta(spec, validate_=[], broken_rules="warn")
    schema, rows = Schema(spec), MemoryRows()
    [read] = Flattener(schema, Extensions.of(spec), rows.add).flatten([as_it_is_now(file.file)])
    if read.failure:
        raise read.failure.error_in(file.key)
    is_kept = pl.lit(True)
    if erasing:
        if not has_key:
            raise SourceError("its erased records can be found only with meta.redact_key")
        erased = ErasedRows.of(erasing, erasing.state(), schema).rows([read], rows.scan)
        is_kept = ~pl.col(ID).is_in(erased[ID].implode())
    [built] = staged_documents(spec, [read], lambda *table: rows.scan(*table).filter(is_kept))
    return built


def _with_meta(spec: TreeSpec, **changes: object) -> TreeSpec:
    return spec.model_copy(update={"meta": spec.meta.model_copy(update=changes)})


def _unredacted(spec: TreeSpec) -> TreeSpec:
    unmapped: Literal["keep", "drop"] = "drop" if spec.meta.unmapped == "drop" else "keep"
    return only_reading(spec, unmapped) if redactions(Schema(spec)) else spec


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
