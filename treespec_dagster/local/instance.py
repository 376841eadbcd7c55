"""The Dagster instance that a store keeps in its folder `dagster`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import yaml

from treespec_core.errors import TreespecError
from treespec_core.operations.workers import usable_cores
from treespec_core.store.disk import hold_alone, hold_shared, write_whole
from treespec_core.store.store import Store
from treespec_dagster.automation.run_history import UNFINISHED

# Capturing a run's output would take the terminal away from the progress bars.
_NO_CAPTURE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}


def home_of(store: Store) -> Path:
    return store.folder / "dagster"


def check_home(store: Store) -> None:
    """Dagster puts the path into SQLite URLs without escaping it."""
    if syntax := re.search(r"\?|%[0-9A-Fa-f]{2}", str(store.folder)):
        raise TreespecError(
            f"Dagster cannot keep its history in {store.folder}, because the path has "
            f"'{syntax[0]}' in it; give another --out, or rename the folder"
        )


@contextmanager
def local_instance(store: Store) -> Iterator[dg.DagsterInstance]:
    home = home_of(store)
    home.mkdir(exist_ok=True)
    with hold_alone(home / "start.lock", wait=True):
        _configure(home / "dagster.yaml")
        instance = dg.DagsterInstance.local_temp(str(home), overrides=_NO_CAPTURE)
        with hold_alone(home / "use.lock", wait=False) as is_alone:
            if is_alone:
                _fail_abandoned_runs(instance)
        in_use = hold_shared(home / "use.lock")
    with in_use, instance:
        yield instance


def _configure(path: Path) -> None:
    """Only once, so that the user's own settings stay."""
    settings = {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "concurrency": {"runs": {"max_concurrent_runs": max(2, usable_cores())}},
        "retention": {"sensor": {"purge_after_days": {"skipped": 1}}},
    }
    if not path.exists():
        write_whole(path, yaml.safe_dump(settings).encode())


def _fail_abandoned_runs(instance: dg.DagsterInstance) -> None:
    """The sensors would wait for them for ever."""
    begun = [status for status in UNFINISHED if status != dg.DagsterRunStatus.QUEUED]
    for run in instance.get_runs(dg.RunsFilter(statuses=begun)):
        instance.report_run_failed(run, "The process that ran it has ended.")
