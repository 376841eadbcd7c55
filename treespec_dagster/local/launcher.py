"""Executing run requests in this process, quietly."""

import logging
import time
from collections.abc import Sequence
from uuid import uuid4

import dagster as dg

from treespec_core import Progress, StepReport
from treespec_core.pipeline import StepStatus
from treespec_dagster.assets.file_stage import FileStage
from treespec_dagster.assets.stages import Stages
from treespec_dagster.automation.run_requests import Behind, file_requests, files_of
from treespec_dagster.local.step_runner import error_of, step_results
from treespec_dagster.partitions import key_of, known_keys

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Launcher:
    def __init__(self, stages: Stages, instance: dg.DagsterInstance, progress: Progress) -> None:
        self._stages, self._instance, self._progress = stages, instance, progress
        self._definitions = stages.definitions()

    def run_files(self, label: str, stage: FileStage, files: Sequence[Behind]) -> dict[str, str]:
        """Returns why each file that failed did."""
        settings, done = self._stages.settings, 0
        failed: dict[str, str] = {}
        for request in file_requests(settings, stage, files, known_keys(settings, self._instance)):
            self._progress(label, done, len(files))
            run_id = str(uuid4())
            try:
                self._execute(request, run_id, raise_on_error=True)
            except dg.Failure as failure:
                if failure.__cause__:
                    raise failure.__cause__ from None
                failed |= self._causes(run_id)
            self._progress(label, done := done + len(files_of(request)), len(files))
        return failed

    def run_combine(self, request: dg.RunRequest | None) -> None:
        if request:
            self._progress("combine", 0, 1)
            try:
                self._execute(request, raise_on_error=True)
            except dg.Failure as failure:
                raise failure.__cause__ or failure from None
            self._progress("combine", 1, 1)

    def run_steps(self, request: dg.RunRequest | None) -> list[StepReport]:
        if not (request and (pipeline := self._stages.specs.pipeline)):
            return []
        self._progress("steps", 0, 1)
        run = self._execute(request)
        results = step_results(pipeline, self._stages.specs.steps, run, self._instance)
        self._progress("steps", 1, 1)
        return StepReport.of(results)

    def run_loads(self, requests: Sequence[dg.RunRequest], *, replace: bool) -> list[StepReport]:
        names, reports = {job: name for name, job in self._stages.load_jobs.items()}, []
        for done, request in enumerate(requests):
            self._progress("load", done, len(requests))
            [asset] = self._stages.assets_of[str(request.job_name)]
            config = {"ops": {(op := asset.op.name): {"config": {"replace": replace}}}}
            start = time.perf_counter()
            run = self._execute(request.with_replaced_attrs(run_config=config))
            name, seconds = f"load {names[run.job_def.name]}", time.perf_counter() - start
            if error := error_of(run, op):
                reports.append(StepReport(name, StepStatus.FAILED, None, seconds, error=error))
                continue
            [loaded] = run.asset_materializations_for_node(op)
            read = loaded.metadata.get("rows_read")
            rows = int(str(read.value)) if read else None
            reports.append(StepReport(name, StepStatus.SUCCESS, rows, seconds))
        return reports

    def _execute(
        self, request: dg.RunRequest, run_id: str | None = None, *, raise_on_error: bool = False
    ) -> dg.ExecuteInProcessResult:
        run = self._definitions.resolve_job_def(str(request.job_name)).execute_in_process(
            {**request.run_config, **_QUIET},
            self._instance,
            raise_on_error=raise_on_error,
            run_id=run_id,
            tags=request.tags,
        )
        for entry in () if raise_on_error else self._instance.all_logs(run.run_id):
            if entry.level == logging.WARNING and not entry.is_dagster_event:
                logging.getLogger("treespec_dagster").warning("%s", entry.user_message)
        return run

    def _causes(self, run_id: str) -> dict[str, str]:
        entries = self._instance.all_logs(run_id, dg.DagsterEventType.ASSET_OBSERVATION)
        observations = (entry.asset_observation for entry in entries)
        return {
            key_of(str(each.partition)): str(each.metadata["cause"].value)
            for each in observations
            if each
        }
