"""A whole run: flatten what is new, combine, and renew whatever follows from the tables."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from treespec_core.errors import TreespecError
from treespec_core.fetching.outcome import FetchReport
from treespec_core.inference import describe_changes
from treespec_core.operations.build_trees import build_trees
from treespec_core.operations.code_list_files import code_list_versions
from treespec_core.operations.combine_tables import combine_tables
from treespec_core.operations.erased_rows import ErasedRows
from treespec_core.operations.fetch import fetch_for
from treespec_core.operations.flatten_files import flatten_files
from treespec_core.operations.in_memory import no_files
from treespec_core.operations.job import PreparedJob, Source
from treespec_core.operations.own_spec import infer_again, infer_first, own_spec
from treespec_core.operations.purge import purge
from treespec_core.operations.run_steps import StepReport, run_steps
from treespec_core.operations.status import FailedFile, Status, status_of
from treespec_core.operations.survey import Survey
from treespec_core.operations.workers import keeping_workers
from treespec_core.progress import Progress, no_progress
from treespec_core.spec.tree_spec import SpecLike, TreeSpec, as_spec
from treespec_core.store.store import Folder, Store


@dataclass
class RunReport(Status):
    fetched: FetchReport | None = None
    flattened: int = 0
    unchanged: int = 0
    pruned: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """The names in a folder or zip that are not those of documents."""
    combined: bool = False
    """Whether new tables were made. They are published unless a check has failed."""
    new_unmapped: list[str] = field(default_factory=list)
    spec_changes: list[str] = field(default_factory=list)
    trees_built: int = 0
    trees_removed: int = 0
    steps: list[StepReport] = field(default_factory=list)
    removal_waits: bool = False
    """Whether what was pruned, erased or redacted is still in the published version."""
    seconds: float = 0

    @property
    def ok(self) -> bool:
        if self.fetched and not self.fetched.ok:
            return False
        if self.failed_checks:
            return False
        return not self.failed and all(step.status != "failed" for step in self.steps)


def run(
    spec: SpecLike | None,
    out: Folder,
    *,
    source: Source | None = None,
    workers: int | None = 1,
    prune: bool = False,
    trees: bool = False,
    fetch: bool = True,
    params: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> RunReport:
    """Fetches, flattens what is new or changed, and combines. What fails is in the report.

    With no spec, the store's own is used, and is inferred if there is none. `workers=None` uses
    as many processes as pay. Once a store has trees, every run keeps them current.
    """
    started, store, progress = time.perf_counter(), Store(out), progress or no_progress
    if spec is None and store.spec_file().text is None:
        infer_first(store, source, workers, progress)
    written = as_spec(spec) if spec else own_spec(store)
    job = PreparedJob.of(written, out, source, params, workers, progress)
    execution = Execution(job) if spec else _WithOwnSpec(job, written)
    return execution.run(fetch=fetch, prune=prune, trees=trees, started=started)


class Execution:
    """One run of a job, stage by stage. A subclass can have the stages done elsewhere."""

    def __init__(self, job: PreparedJob) -> None:
        self.job = job
        self.fetched: FetchReport | None = None

    def flatten(self, survey: Survey) -> Survey:
        """Returns a look at the store afterwards, as `combine` does."""
        receipts = flatten_files(survey, survey.unsettled(retry_failed=True))
        return Survey(self.job) if receipts else survey

    def combine(self, survey: Survey) -> Survey:
        return combine_tables(survey)

    def build_trees(self, keys: list[str]) -> tuple[set[str], dict[str, str]]:
        """Returns the keys whose documents are now current, and why others failed."""
        report = build_trees(self.job, keys)
        return {*report.built, *report.removed}, report.failed

    def finish(self, survey: Survey) -> list[StepReport]:
        return run_steps(survey)

    def run(self, *, fetch: bool, prune: bool, trees: bool, started: float) -> RunReport:
        """Runs every stage. `started` is when the caller began, by `time.perf_counter`."""
        if fetch and self.job.spec.fetch:
            self.fetched, has_files = fetch_for(self.job)
            if not (self.fetched.ok or has_files):
                return RunReport({}, [], [], False, fetched=self.fetched)
        first_spec, before = self.job.spec, self._open(prune)
        earlier_rows = {(each.key, each.generation) for each in before.ledger.good()}
        earlier = before.state.newest
        pruned = before.note_absent(prune=prune)
        with keeping_workers():
            after = self.combine(self.flatten(before))

        report = RunReport(**vars(status_of(after.ledger, after.snapshot)), pruned=pruned)
        read = {
            each.key
            for each in after.ledger.good()
            if each.event == "flattened" and (each.key, each.generation) not in earlier_rows
        }
        report.flattened, report.unchanged = len(read), max(0, report.files["ok"] - len(read))
        report.rows_removed = {key: n for key, n in report.rows_removed.items() if key in read}
        report.skipped, newest = before.listing.skipped, after.state.newest
        report.combined = (earlier and earlier.manifest) != (newest and newest.manifest)
        report.new_unmapped = [p.path for p in report.unmapped if p.is_new and report.combined]
        report.fetched = self.fetched
        report.spec_changes = describe_changes(first_spec, self.job.spec)
        if (trees or after.state.keeps_trees) and after.released:
            done, failed = self.build_trees(after.trees_behind())
            report.trees_built = len(done & after.trees.keys())
            report.trees_removed = len(done) - report.trees_built
            report.failed += [FailedFile(key, None, cause, True) for key, cause in failed.items()]
        report.steps = self.finish(after)
        if after.state.must_purge:
            purge(self.job)
            report.removal_waits = self.job.store.state().must_purge
        report.seconds = round(time.perf_counter() - started, 3)
        return report

    def _open(self, prune: bool) -> Survey:
        """Makes the store, unless the call is wrong in a way that shows before any file is read."""
        job, survey = self.job, Survey(self.job)
        _ = job.parameters, code_list_versions(job.spec)
        ErasedRows.of(job.store, survey.state, job.schema).check_spec()
        if not survey.listing.files and not survey.tables_id:
            raise no_files(job.patterns)
        if prune and survey.listing.missing_folders:
            raise TreespecError(
                f"the folder {survey.listing.missing_folders[0]} is not there, so nothing is "
                "pruned; mount it, or make it and leave it empty"
            )
        if not job.store.exists():
            job.store.create().save_archive_index(survey.listing.archives, survey.state)
        return survey


class _WithOwnSpec(Execution):
    """Flattens and infers in turn, until the store's own spec fits all its files."""

    def __init__(self, job: PreparedJob, written: TreeSpec) -> None:
        super().__init__(job)
        self._written = written

    def flatten(self, survey: Survey) -> Survey:
        survey = super().flatten(survey)
        if not (inferred := infer_again(self.job, self._written)):
            return survey
        self.job = self.job.with_spec(inferred)
        return self.flatten(Survey(self.job))
