"""Proves that a store can give its source files back."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path

from treespec_core.build.compare import Difference, first_difference
from treespec_core.errors import SourceError
from treespec_core.flatten.results import Flattened
from treespec_core.flatten.streaming import Document
from treespec_core.operations.built_documents import Built, originals
from treespec_core.operations.saving import describe, each_alone
from treespec_core.operations.workers import WORKER_DIED, share_out
from treespec_core.progress import Progress, no_progress
from treespec_core.sources.opening import Content, Opener
from treespec_core.sources.source_file import format_for
from treespec_core.sources.storage import as_it_is_now
from treespec_core.store.store import Folder, Store


@dataclass
class VerifyReport:
    same: int = 0
    different: dict[str, Difference] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    """The different files whose source has changed since it was flattened."""
    unchecked: dict[str, str] = field(default_factory=dict)
    """Key to the reason, such as that the source is gone."""

    @property
    def ok(self) -> bool:
        return self.same > 0 and not self.different and not self.unchecked


def verify(
    out: Folder, *, workers: int | None = 1, progress: Progress = no_progress
) -> VerifyReport:
    """Rebuilds every original and compares it with its source."""
    store, report = Store.open(out), VerifyReport()
    with store.in_use():
        ledger = store.ledger()
        files = ledger.results(ledger.good())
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
    report, by_key = VerifyReport(), {file.key: file for file in files}
    ledger = store.ledger()
    receipts = {receipt.key: receipt for receipt in ledger.good() if receipt.key in by_key}
    dtds = {
        plan: store.plan(plan).dtd_path for plan in {each.plan_hash for each in receipts.values()}
    }

    def build(keys: list[str]) -> Iterator[Built]:
        return originals(store, ledger, [receipts[key] for key in keys])

    with Opener() as opener:
        for built in each_alone(build, list(receipts)):
            file = by_key[built.key]
            try:
                with opener.open(as_it_is_now(file.file)) as content:
                    difference = _compare(content, built, file, dtds[receipts[file.key].plan_hash])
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


def _compare(source: Content, built: Built, file: Flattened, dtd: Path | None) -> Difference | None:
    if built.error:
        raise SourceError(f"it cannot be rebuilt: {built.error}")
    format, rebuilt = format_for(file.shape), io.BytesIO(built.document)
    return first_difference(
        Document(format, source, dtd), Document(format, Content(rebuilt, len(built.document)))
    )
