"""What the latest runs of a stage were asked to do, and how they ended."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import dagster as dg

from treespec_dagster.failures import FAILURE_TAG

VERSION_TAG = "treespec/version"
WHOLE = ""
"""Stands for a file's key in stages that are not partitioned."""

MOST_ATTEMPTS = 6
_RUNS_REMEMBERED = 200
UNFINISHED = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]


@dataclass(frozen=True)
class Attempts:
    """The latest runs for one version of a file or stage, newest first."""

    runs: Sequence[dg.RunRecord]

    @property
    def has_succeeded(self) -> bool:
        return bool(self.runs) and self.runs[0].dagster_run.is_success

    @property
    def deaths(self) -> int:
        runs = (record.dagster_run for record in self.runs)
        return sum(run.is_failure and FAILURE_TAG not in run.tags for run in runs)

    @property
    def are_over(self) -> bool:
        """Whether no other is made until the work itself changes."""
        kinds = (record.dagster_run.tags.get(FAILURE_TAG) for record in self.runs[:1])
        return len(self.runs) >= MOST_ATTEMPTS or "lasting" in kinds

    def allow_another(self, interval_seconds: float) -> bool:
        """Whether to try again now. The first retry is at once, and later waits grow fourfold."""
        if not self.runs:
            return True
        latest, count = self.runs[0], len(self.runs)
        if self.are_over:
            return False
        wait = interval_seconds * (4 ** (count - 1) - 1)
        return not wait or time.time() >= (latest.end_time or 0) + wait


class History:
    def __init__(
        self, instance: dg.DagsterInstance, jobs: Sequence[str], unfinished: Sequence[dg.DagsterRun]
    ) -> None:
        self._instance, self._jobs = instance, jobs
        self.unfinished = [run for run in unfinished if run.job_name in jobs]
        self.busy_keys = {key for run in self.unfinished for key in _asked(run)}
        self._by_key: dict[str, list[tuple[str, dg.RunRecord]]] | None = None

    def attempts(self, key: str, version: str) -> Attempts:
        if self._by_key is None:
            self._by_key = {}
            for record in self._latest_records():
                for each, asked in _asked(record.dagster_run).items():
                    self._by_key.setdefault(each, []).append((asked, record))
        runs = []
        for asked, record in self._by_key.get(key, ()):
            if asked != version:
                break
            runs.append(record)
        return Attempts(runs)

    def _latest_records(self) -> list[dg.RunRecord]:
        records = (
            record
            for job in self._jobs
            for record in self._instance.get_run_records(
                dg.RunsFilter(job_name=job), _RUNS_REMEMBERED
            )
        )
        return sorted(records, key=lambda record: -record.storage_id)


def unfinished_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    records = instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED))
    return [record.dagster_run for record in records]


def _asked(run: dg.DagsterRun) -> Mapping[str, str]:
    if VERSION_TAG in run.tags:
        return {WHOLE: run.tags[VERSION_TAG]}
    ops = run.run_config.get("ops", {}).values()  # type: ignore[attr-defined]
    return {k: v for op in ops for k, v in op.get("config", {}).get("files", {}).items()}
