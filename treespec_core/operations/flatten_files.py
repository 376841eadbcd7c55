"""Flattens source files into segments."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain

from treespec_core.combine.emptied_columns import fuller_version
from treespec_core.errors import DamageError, SourceError
from treespec_core.flatten.results import Failure, Flattened, StoredVersion
from treespec_core.operations.cut_files import CutFile, worth_cutting
from treespec_core.operations.job import PreparedJob
from treespec_core.operations.new_segments import commit_segment
from treespec_core.operations.overwritten_copies import failures_to_keep_copies
from treespec_core.operations.renamed_segments import rename_segments
from treespec_core.operations.survey import Survey
from treespec_core.operations.workers import WORKER_DIED, choose_workers, share_out
from treespec_core.sources.opening import Opener
from treespec_core.sources.source_file import SourceFile
from treespec_core.spec.columns import REPORT_SCHEMAS, UNMAPPED, held_rows_of, node_tables
from treespec_core.store.receipts import Event, Receipt
from treespec_core.store.segments import SegmentWriter
from treespec_core.store.transaction import Transaction


@dataclass(frozen=True)
class _Reading:
    file: SourceFile
    generation: int
    revision: int = 0
    known_hash: str | None = None
    """The hash of the content whose rows the store already has."""
    previous: Flattened | None = None
    """The file's last good version."""
    known_failure: Failure | None = None
    """How this very version failed before. The same failure needs no second receipt."""
    stored: StoredVersion | None = None
    has_same_plan: bool = False
    """Whether `previous` was flattened as this version will be."""


def flatten_files(
    survey: Survey, files: Sequence[SourceFile], *, force: bool = False
) -> list[Receipt]:
    """Returns a receipt for each file. Unchanged content is parsed again only under `force`."""
    if not files:
        return []
    job, store = survey.job, survey.job.store.create()
    if not force and (renamed := rename_segments(survey, {file.key for file in files})):
        survey, done = Survey(job), {each.key: each for each in renamed}
        states = survey.ledger.states
        ready = {key for key in done if not states[key].failure}
        due = [
            f for f in files if not (f.key in ready and states[f.key].is_settled(f, job.plan_hash))
        ]
        done |= {each.key: each for each in flatten_files(survey, due)}
        return [done[key] for key in sorted(done)]
    generation = cache(partial(store.start_reading, job.plan_hash, job.spec, survey.ledger))
    tasks = [_task(file, survey, generation, force) for file in sorted(files, key=lambda f: f.key)]
    stored = _stored_versions(survey, files)
    tasks = [replace(task, stored=stored.get(task.file.key)) for task in tasks]

    def on_death(task: _Reading) -> list[Receipt]:
        receipt = _receipt(task, Flattened(task.file, failure=Failure(WORKER_DIED)), job.plan_hash)
        store.record([receipt] if _is_news(task, receipt) else [])
        return [receipt]

    work = partial(_flatten_batch, job.for_workers())
    workers = choose_workers(job.workers, sum(file.size for file in files))
    to_cut = worth_cutting(job, files, workers)
    receipts: list[Receipt] = []

    def report(done: int, _: int) -> None:
        job.progress("flatten", len(receipts) + done, len(tasks))

    for task in (task for task in tasks if task.file in to_cut):
        report(0, 0)
        receipts += _flatten_batch(job, [task], workers)
        report(0, 0)
    whole = [task for task in tasks if task.file not in to_cut]
    parts = list(share_out(work, whole, lambda task: task.file.size, job.workers, on_death, report))
    return sorted(chain(receipts, *parts), key=lambda receipt: receipt.key)


def _task(file: SourceFile, survey: Survey, generation: Callable[[], int], force: bool) -> _Reading:
    if not (state := survey.ledger.states.get(file.key)):
        return _Reading(file, generation())
    plan, seen, last = survey.job.plan_hash, state.last_seen, state.latest
    may_be_same = seen and state.has_rows_for(plan) and seen.result.file.size == file.size
    known_hash = seen.result.content_hash if seen and may_be_same and not force else None
    previous = state.good.result if state.good else None
    reading = partial(_Reading, file, has_same_plan=state.has_rows_for(plan))
    if state.failure and last.result.file == file and last.plan_hash == plan:
        return reading(last.generation, last.revision + 1, known_hash, previous, state.failure)
    return reading(generation(), 0, known_hash, previous)


def _stored_versions(survey: Survey, files: Sequence[SourceFile]) -> dict[str, StoredVersion]:
    if not (keys := {file.key for file in files} & survey.ledger.states.keys()):
        return {}
    store, good = survey.job.store, [each for each in survey.ledger.good() if each.key in keys]

    def unmapped_paths() -> dict[str, list[str]]:
        ledger = store.ledger()
        rows = ledger.rows([each for each in ledger.good() if each.key in keys])
        found = rows.scan(UNMAPPED, REPORT_SCHEMAS[UNMAPPED]).group_by("file").agg("path")
        return dict(found.collect().iter_rows())

    paths = {}
    # Reading a file again is how a damaged segment is mended.
    with suppress(DamageError):
        paths = store.until_done(unmapped_paths)
    return {
        each.key: StoredVersion(
            each.result.content_hash,
            # The root's table may have had another name, so the tables are counted.
            len(node_tables(each.result.rows)) > 1,
            frozenset(paths.get(each.key, ())),
        )
        for each in good
    }


def _flatten_batch(job: PreparedJob, tasks: list[_Reading], workers: int = 1) -> list[Receipt]:
    """With several workers, the batch is one file that is worth cutting."""
    with Opener() as opener:
        same = {task.file.key for task in tasks if _is_unchanged(task, opener)}
    stored = {task.file.key: task.stored for task in tasks if task.stored}
    changed = [task.file for task in tasks if task.file.key not in same]

    def flattened(writer: SegmentWriter) -> list[Flattened]:
        if workers > 1 and changed:
            cut_file = CutFile(job, changed[0], writer, workers)
            if result := cut_file.flatten(tasks[0].stored):
                return [result]
        return job.flattener(writer.add).flatten(changed, stored)

    def attempt(work: Transaction) -> list[Receipt]:
        results = iter(flattened(writer := SegmentWriter(work)))
        receipts = [
            _receipt(task, Flattened(task.file, task.known_hash or ""), job.plan_hash, "unchanged")
            if task.file.key in same
            else _receipt(task, next(results), job.plan_hash)
            for task in tasks
        ]
        failed = failures_to_keep_copies(job, work, writer, receipts)
        receipts = [
            _receipt(task, Flattened(task.file, failure=failed[each.key]), job.plan_hash)
            if each.key in failed
            else each
            for task, each in zip(tasks, receipts, strict=True)
        ]
        news = [each for task, each in zip(tasks, receipts, strict=True) if _is_news(task, each)]
        commit_segment(job, work, writer, news)
        return receipts

    return job.store.change(attempt)


def _is_unchanged(task: _Reading, opener: Opener) -> bool:
    if task.known_hash:
        with suppress(SourceError), opener.open(task.file) as content:
            return content.hash() == task.known_hash
    return False


def _receipt(task: _Reading, result: Flattened, plan: str, event: Event = "flattened") -> Receipt:
    receipt = Receipt(
        "failed" if result.failure else event, result, plan, task.generation, task.revision
    )
    before = task.previous
    if receipt.event == "flattened" and before and before.content_hash != result.content_hash:
        fewer = (_let_in(before, name) - _let_in(result, name) for name in node_tables(before.rows))
        receipt.rows_removed = sum(count for count in fewer if count > 0)
        if task.has_same_plan:
            result.overwritten = fuller_version(before, result)
    return receipt


def _let_in(result: Flattened, table: str) -> int:
    return result.rows.get(table, 0) - result.rows.get(held_rows_of(table), 0)


def _is_news(task: _Reading, receipt: Receipt) -> bool:
    return task.known_failure is None or task.known_failure != receipt.result.failure
