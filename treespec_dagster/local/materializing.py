"""Running every stage to the end, in this process."""

import time
from contextlib import ExitStack

from treespec_core import Execution, Progress, RunReport, StepReport, Survey
from treespec_core.pipeline import StepStatus
from treespec_dagster.assets.stages import Stages
from treespec_dagster.automation.backlog import Backlog
from treespec_dagster.automation.blocking import BlockingChecks
from treespec_dagster.local.instance import check_home, local_instance
from treespec_dagster.local.launcher import Launcher
from treespec_dagster.partitions import add_partitions, delete_partitions
from treespec_dagster.settings import Settings


def materialize(
    settings: Settings, *, prune: bool, progress: Progress, replace: bool = False
) -> RunReport:
    """What `treespec_core.run` does, with trees and destinations, as runs that the UI shows."""
    started, stages = time.perf_counter(), Stages(settings)
    check_home(settings.store)
    with ExitStack() as resources:
        execution = _AsDagsterRuns(stages, resources, progress, replace)
        return execution.run(prune=prune, trees=True, started=started)


class _AsDagsterRuns(Execution):
    """Does each stage as the runs that the sensors would ask for."""

    def __init__(
        self, stages: Stages, resources: ExitStack, progress: Progress, replace: bool
    ) -> None:
        super().__init__(stages.settings.loaded)
        self._stages, self._resources = stages, resources
        self._progress, self._replace = progress, replace
        self._waiting: dict[str, str] = {}

    def flatten(self, survey: Survey) -> None:
        # Dagster's history lies in the store, which exists only now.
        self._instance = instance = self._resources.enter_context(local_instance(self.job.store))
        self._launcher = Launcher(self._stages, instance, self._progress)
        self._checks = BlockingChecks.recorded_in(instance, self._stages.combine_job)
        delete_partitions(self._stages.settings, instance, self._backlog(survey).unused_keys())
        files = self._backlog(survey).to_flatten()
        add_partitions(self._stages.settings, instance, [file.key for file in files])
        self._launcher.run_files("flatten", self._stages.flatten, files)

    def combine(self) -> None:
        self._launcher.run_combine(self._backlog().combine())

    def build_trees(self, keys: list[str]) -> tuple[set[str], dict[str, str]]:
        failed = self._launcher.run_files("build", self._stages.trees, self._backlog().to_build())
        return set(keys).difference(Survey(self.job).trees_behind(), failed), failed

    def finish(self) -> list[StepReport]:
        steps = self._launcher.run_steps(self._backlog().steps())
        steps += self._launcher.run_loads(self._backlog().loads(), replace=self._replace)
        return steps + [
            StepReport(job, StepStatus.FAILED, attempts=0, error=why)
            for job, why in self._waiting.items()
        ]

    def _backlog(self, survey: Survey | None = None) -> Backlog:
        return Backlog(
            self._stages,
            self._instance,
            insist=True,
            checks=self._checks,
            waiting=self._waiting,
            survey=survey or Survey(self.job),
        )
