"""The first operation: flatten these files."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from treespec_core.errors import SourceError
from treespec_core.flatten.flattener import Flattener
from treespec_core.flatten.results import Failure, Flattened
from treespec_core.flatten.walkers import warn_if_slow
from treespec_core.operations.job import extensions_for, plan_hash
from treespec_core.operations.workers import WORKER_DIED, choose_workers, in_batches, in_workers
from treespec_core.progress import Progress, no_progress
from treespec_core.sources.opening import Opener
from treespec_core.sources.source_file import SourceFile
from treespec_core.spec.columns import REPORT_SCHEMAS
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.receipts import Event, Receipt
from treespec_core.store.store import Ledger, Store


@dataclass(frozen=True)
class _Task:
    file: SourceFile
    generation: int
    revision: int
    known_hash: str | None
    """Content that the store already has the rows of."""
    known_failure: Failure | None
    """A failure of this very file that the store already has the receipt of."""
    previous: Flattened | None
    """The file's last good version."""


def flatten_files(
    spec: TreeSpec,
    store: Store,
    files: Sequence[SourceFile],
    *,
    ledger: Ledger | None = None,
    workers: int | None = 1,
    force: bool = False,
    progress: Progress = no_progress,
) -> list[Receipt]:
    """A receipt for each file. One whose content is unchanged is parsed only under `force`."""
    if not files:
        return []
    warn_if_slow()
    plan, ledger = plan_hash(spec), ledger or store.ledger()
    store.save_plan(plan, spec)
    generation = cache(partial(store.take_generation, ledger))
    files = sorted(files, key=lambda file: file.key)
    tasks = [_task(file, ledger, plan, generation, force) for file in files]
    workers = choose_workers(workers, sum(file.size for file in files))
    batches = in_batches(tasks, lambda task: task.file.size, workers)

    def on_death(task: _Task) -> list[Receipt]:
        receipt = _receipt(task, Flattened(task.file, failure=Failure(WORKER_DIED)), plan)
        with store.new_segment() as segment:
            segment.commit([receipt] if _is_news(task, receipt) else [])
        return [receipt]

    receipts: list[Receipt] = []
    progress("flatten", 0, len(tasks))
    work = partial(_flatten_batch, spec, store.folder, plan)
    for _, done in in_workers(work, batches, workers, on_death):
        receipts += done
        progress("flatten", len(receipts), len(tasks))
    return sorted(receipts, key=lambda receipt: receipt.key)


def _task(
    file: SourceFile, ledger: Ledger, plan: str, generation: Callable[[], int], force: bool
) -> _Task:
    known_hash = previous = None
    if state := ledger.states.get(file.key):
        previous = state.good.result if state.good else None
        seen = state.sighting
        if seen and state.has_rows_for(plan) and seen.result.file.size == file.size and not force:
            known_hash = seen.result.content_hash
        last = state.latest
        if state.failure and last.result.file == file and last.plan_hash == plan:
            return _Task(
                file, last.generation, last.revision + 1, known_hash, state.failure, previous
            )
    return _Task(file, generation(), 0, known_hash, None, previous)


def _flatten_batch(spec: TreeSpec, folder: Path, plan: str, tasks: list[_Task]) -> list[Receipt]:
    with Opener() as opener:
        same = {task.file.key for task in tasks if _is_unchanged(task, opener)}
    with Store(folder).new_segment() as segment:
        flattener = Flattener(Schema(spec), extensions_for(spec, plan), segment.add)
        results = iter(flattener.flatten(task.file for task in tasks if task.file.key not in same))
        receipts = [
            _receipt(task, Flattened(task.file, task.known_hash or ""), plan, "unchanged")
            if task.file.key in same
            else _receipt(task, next(results), plan)
            for task in tasks
        ]
        segment.commit(
            [each for task, each in zip(tasks, receipts, strict=True) if _is_news(task, each)]
        )
    return receipts


def _is_unchanged(task: _Task, opener: Opener) -> bool:
    if task.known_hash:
        with suppress(SourceError), opener.open(task.file) as content:
            return content.hash() == task.known_hash
    return False


def _receipt(task: _Task, result: Flattened, plan: str, event: Event = "flattened") -> Receipt:
    receipt = Receipt(
        "failed" if result.failure else event, result, plan, task.generation, task.revision
    )
    before = task.previous
    if receipt.event == "flattened" and before and before.content_hash != result.content_hash:
        tables = before.rows.keys() - REPORT_SCHEMAS.keys()
        fewer = (before.rows[table] - result.rows.get(table, 0) for table in tables)
        receipt.rows_removed = sum(count for count in fewer if count > 0)
    return receipt


def _is_news(task: _Task, receipt: Receipt) -> bool:
    return task.known_failure is None or task.known_failure != receipt.result.failure
