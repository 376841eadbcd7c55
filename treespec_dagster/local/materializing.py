"""Runs every stage to the end in this process, as runs that Dagster's UI shows."""

import logging
import time
from contextlib import ExitStack
from typing import cast

import dagster as dg

from treespec_core import Execution, Progress, RunReport, StepReport, Survey
from treespec_core.pipeline import StepStatus
from treespec_dagster.assets.fetched import fetch_event
from treespec_dagster.assets.file_stage import CAUSES, FileStage
from treespec_dagster.assets.stages import Stages
from treespec_dagster.automation.backlog import Backlog
from treespec_dagster.automation.blocking import BlockingChecks
from treespec_dagster.automation.run_requests import Behind, file_requests, files_of
from treespec_dagster.local.instance import check_home, local_instance
from treespec_dagster.local.step_runner import error_of, step_results
from treespec_dagster.partitions import add_partitions, delete_partitions, known_keys
from treespec_dagster.settings import QUIET, Settings


def materialize(
    settings: Settings, *, prune: bool, progress: Progress, replace: bool = False
) -> RunReport:
    """Does what `treespec_core.run` does, and also builds trees and loads the destinations."""
    started, stages = time.perf_counter(), Stages(settings)
    check_home(settings.store)
    with ExitStack() as resources:
        execution = _AsDagsterRuns(stages, resources, progress, replace)
        return execution.run(fetch=settings.fetch, prune=prune, trees=True, started=started)


class _AsDagsterRuns(Execution):
    """Does each stage as the runs that the sensors would ask for."""

    def __init__(
        self, stages: Stages, resources: ExitStack, progress: Progress, replace: bool
    ) -> None:
        super().__init__(stages.settings.job())
        self._stages, self._definitions, self._resources = stages, stages.definitions(), resources
        self._progress, self._replace = progress, replace
        self._waiting: dict[str, str] = {}

    def flatten(self, survey: Survey) -> Survey:
        # Dagster's history lies in the store, which exists only now.
        self._instance = instance = self._resources.enter_context(local_instance(self.job.store))
        if self.fetched and (asset := self._stages.specs.fetched):
            instance.report_runless_asset_event(fetch_event(asset.key, self.fetched))
        self._checks = BlockingChecks.recorded_in(instance, self._stages.combine_job)
        delete_partitions(self._stages.settings, instance, self._backlog(survey).unused_keys())
        files = self._backlog(survey).to_flatten()
        add_partitions(self._stages.settings, instance, [file.key for file in files])
        self._run_files("flatten", self._stages.flatten, files)
        return Survey(self.job)

    def combine(self, survey: Survey) -> Survey:
        if request := self._backlog().combine():
            self._progress("combine", 0, 1)
            try:
                self._execute(request, raise_on_error=True)
            except dg.Failure as failure:
                raise failure.__cause__ or failure from None
            self._progress("combine", 1, 1)
        # With nothing to combine, this finds damage and renews the export.
        return super().combine(Survey(self.job))

    def build_trees(self, keys: list[str]) -> tuple[set[str], dict[str, str]]:
        failed = self._run_files("build", self._stages.trees, self._backlog().to_build())
        return set(keys).difference(Survey(self.job).trees_behind(), failed), failed

    def finish(self, survey: Survey) -> list[StepReport]:
        reports, specs = [], self._stages.specs
        if specs.pipeline and (request := self._backlog().steps()):
            self._progress("steps", 0, 1)
            run = self._execute(request)
            reports = StepReport.of(step_results(specs.pipeline, specs.steps, run, self._instance))
            self._progress("steps", 1, 1)
        for done, request in enumerate(loads := self._backlog().loads()):
            self._progress("load", done, len(loads))
            reports.append(self._load(request))
        for job, why in self._waiting.items():
            reports.append(StepReport(job, StepStatus.FAILED, attempts=0, error=why))
        return reports

    def _backlog(self, survey: Survey | None = None) -> Backlog:
        return Backlog(
            self._stages,
            self._instance,
            insist=True,
            checks=self._checks,
            waiting=self._waiting,
            survey=survey or Survey(self.job),
        )

    def _run_files(self, label: str, stage: FileStage, files: list[Behind]) -> dict[str, str]:
        """Returns the cause of each file's failure."""
        settings, done, failed = self._stages.settings, 0, dict[str, str]()
        for request in file_requests(settings, stage, files, known_keys(settings, self._instance)):
            self._progress(label, done, len(files))
            try:
                self._execute(request, raise_on_error=True)
            except dg.Failure as failure:
                if failure.__cause__:
                    raise failure.__cause__ from None
                failed |= cast(dict[str, str], failure.metadata[CAUSES].value)
            self._progress(label, done := done + len(files_of(request)), len(files))
        return failed

    def _load(self, request: dg.RunRequest) -> StepReport:
        [name] = (
            f"load {n}" for n, job in self._stages.load_jobs.items() if job == request.job_name
        )
        [asset] = self._stages.assets_of[str(request.job_name)]
        config = {"ops": {asset.op.name: {"config": {"replace": self._replace}}}}
        start = time.perf_counter()
        run = self._execute(request.with_replaced_attrs(run_config=config))
        seconds = time.perf_counter() - start
        if error := error_of(run, asset.op.name):
            return StepReport(name, StepStatus.FAILED, None, seconds, error=error)
        [loaded] = run.asset_materializations_for_node(asset.op.name)
        read = loaded.metadata.get("rows_read")
        return StepReport(name, StepStatus.SUCCESS, int(str(read.value)) if read else None, seconds)

    def _execute(
        self, request: dg.RunRequest, *, raise_on_error: bool = False
    ) -> dg.ExecuteInProcessResult:
        run = self._definitions.resolve_job_def(str(request.job_name)).execute_in_process(
            {**request.run_config, **QUIET},
            self._instance,
            raise_on_error=raise_on_error,
            tags=request.tags,
        )
        for entry in () if raise_on_error else self._instance.all_logs(run.run_id):
            if entry.level == logging.WARNING and not entry.is_dagster_event:
                logging.getLogger("treespec_dagster").warning("%s", entry.user_message)
        return run
