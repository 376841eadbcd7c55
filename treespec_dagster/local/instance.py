"""The Dagster instance that a store keeps in its folder `dagster`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import yaml

from treespec_core import Store, TreespecError, usable_cores
from treespec_dagster.automation.run_history import unfinished_runs

# Capturing a run's output would take the terminal away from the progress bars.
_NO_CAPTURE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}


def check_home(store: Store) -> None:
    """Refuses a path that would break the SQLite URLs which Dagster makes of it."""
    if syntax := re.search(r"\?|%[0-9A-Fa-f]{2}", str(store.home)):
        raise TreespecError(
            f"Dagster cannot keep its history in {store.home}, because the path has "
            f"'{syntax[0]}' in it; give another --out, or rename the folder"
        )


@contextmanager
def local_instance(store: Store) -> Iterator[dg.DagsterInstance]:
    home = store.dagster_home

    def start(is_alone: bool) -> dg.DagsterInstance:
        _configure(home / "dagster.yaml")
        instance = dg.DagsterInstance.local_temp(str(home), overrides=_NO_CAPTURE)
        if is_alone:
            _fail_abandoned_runs(instance)
        return instance

    with store.using_dagster_home(start) as instance, instance:
        yield instance


def _configure(path: Path) -> None:
    """Writes the settings once, so that the user's own edits stay."""
    settings = {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "run_queue": {"max_concurrent_runs": max(2, usable_cores()), "dequeue_interval_seconds": 1},
        "retention": {"sensor": {"purge_after_days": {"skipped": 1}}},
    }
    if not path.exists():
        path.write_text(yaml.safe_dump(settings))


def _fail_abandoned_runs(instance: dg.DagsterInstance) -> None:
    """Fails the runs whose process has ended. That spares the wait for their leases."""
    for run in unfinished_runs(instance):
        if run.status != dg.DagsterRunStatus.QUEUED:
            instance.report_run_failed(run, "The process that ran it has ended.")
