"""Fails the runs whose process or machine is gone, so that their work is asked for again."""

import time
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import dagster as dg

from treespec_core import Heartbeats, hash_of
from treespec_dagster.assets.stages import Stages
from treespec_dagster.automation.run_history import unfinished_runs
from treespec_dagster.heartbeat import run_id_of

LEASES_TO_START = 5
"""A run with no heartbeat yet may be waiting for a worker, a node or an image."""
_LEAST_LOOKS = 3
"""After a machine has slept, the time is up before its runs have had their turn."""
_FORGOTTEN_SECONDS = 86_400


class Silence(NamedTuple):
    """For how long a run's heartbeats have been the same, by this process's clock."""

    signs: str
    since: float
    looks: int


def fail_lost_runs(
    stages: Stages,
    instance: dg.DagsterInstance,
    checks: Collection[dg.AssetCheckKey],
    before: dict[str, Silence],
) -> tuple[list[str], dict[str, Silence]]:
    """Returns the ids of the runs that it failed, and `before` for the next look.

    `checks` are the user's own, which may run in a process that has no heartbeat.
    """
    runs = [run for run in unfinished_runs(instance) if run.status != dg.DagsterRunStatus.QUEUED]
    if not (runs or before):
        return [], {}
    settings, now = stages.settings, time.time()
    heartbeats, stamps = Heartbeats(settings.store), defaultdict[str, list[str]](list)
    for name, beat in sorted((beats := heartbeats.latest()).items()):
        stamps[run_id_of(name)].append(beat.stamp)
    lost, silences = [], {}
    for run in runs:
        if not (run.run_id in stamps or _must_beat(stages, run, checks)):
            continue
        signs, last = hash_of(stamps.get(run.run_id), run.status.value), before.get(run.run_id)
        silence = last if last and last.signs == signs else Silence(signs, now, 0)
        silences[run.run_id] = silence = silence._replace(looks=silence.looks + 1)
        patience = settings.lease_seconds * (1 if run.run_id in stamps else LEASES_TO_START)
        if now - silence.since >= patience and silence.looks >= _LEAST_LOOKS:
            current = instance.get_run_by_id(run.run_id)
            if current and current.status == run.status:
                message = f"The run has given no sign of life for {patience} s, so it is lost."
                instance.report_run_failed(current, message)
                lost.append(run.run_id)
    ended = {*lost, *(before.keys() - {run.run_id for run in runs})}
    heartbeats.remove(
        name
        for name, beat in beats.items()
        if run_id_of(name) in ended or now - beat.time > _FORGOTTEN_SECONDS
    )
    return lost, silences


def _must_beat(stages: Stages, run: dg.DagsterRun, checks: Collection[dg.AssetCheckKey]) -> bool:
    """Whether all that the run does has a heartbeat. Any other run may rightly have none."""
    if run.job_name in stages.job_names:
        return run.asset_selection is None or bool(run.asset_selection)
    selected = run.asset_selection or frozenset()
    is_checked = any(check.asset_key in selected for check in checks)
    return bool(selected) and selected <= stages.keys and not is_checked
