import re
import time

import dagster as dg
import pytest
import yaml

from tests.deploy.stack import running_stack
from tests.workbench import EXAMPLES, files_in, treespec
from treespec_core import TreespecError, open_store

pytestmark = pytest.mark.servers

LEASE_SECONDS = 10

# Keeps the first worker that meets this patient in the middle of its run, and says which it is.
HOOKS = """
import os, pathlib, time
from treespec_core import HookRegistry

def stall_once(row):
    note = pathlib.Path(__file__).with_name("stalled")
    if row["patient_id"] == "P-stall" and not note.exists():
        note.write_text(os.environ["HOSTNAME"])
        time.sleep(3600)

hooks = HookRegistry()
hooks.register("Patient", on_flatten=stall_once)
"""


def export(patient, month):
    encounters = "".join(
        f'<Encounter id="{patient}-{number}"><cost>{month}.50</cost>'
        f'<Diagnosis code="D{number}">Seen in month {month}</Diagnosis></Encounter>'
        for number in (month, month + 1)
    )
    return f'<Patient id="{patient}" exported="2025-{month:02}-01">{encounters}</Patient>'


def deliver(stack, month, patients):
    """All at one moment, so that no sensor sees half of them."""
    draft = stack.folder / "draft"
    draft.mkdir()
    for patient in patients:
        (draft / f"{patient}.xml").write_text(export(patient, month))
    draft.rename(stack.folder / "project" / "exports" / str(month))


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    (folder / "project" / "exports").mkdir(parents=True)
    spec = yaml.safe_load((EXAMPLES / "patients" / "spec.yaml").read_text())
    spec["meta"]["hooks"] = "stalling:hooks"
    spec["batching"]["source"] = "exports"
    (folder / "project" / "spec.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    (folder / "project" / "stalling.py").write_text(HOOKS)
    options = "{interval_seconds: 2, settle_seconds: 0, files_per_run: 5}"
    lease = str(LEASE_SECONDS)
    with running_stack(folder, TREESPEC_OPTIONS=options, TREESPEC_LEASE_SECONDS=lease) as stack:
        stack.await_health("worker")
        yield stack


@pytest.fixture
def instance(stack, monkeypatch):
    for name, value in stack.environment("daemon").items():
        if name != "PYTHONPATH":
            monkeypatch.setenv(name, value)
    with dg.DagsterInstance.from_config(str(stack.folder / "deploy")) as instance:
        yield instance


def contents(out):
    tables = {name: frame.collect() for name, frame in open_store(out).tables().items()}
    return {name: (each.schema, each.rows()) for name, each in tables.items()}, files_in(
        out / "trees"
    )


def await_the_result_of_the_command(stack, instance, out):
    result = treespec("run", stack.folder / "project" / "spec.yaml", "--out", out, "--trees")
    assert result.returncode == 0, result.stderr
    expected = contents(out)

    def has_caught_up():
        if not all(run.is_finished for run in instance.get_runs()):
            return False
        try:
            return contents(stack.folder / "store") == expected
        except (TreespecError, FileNotFoundError):
            return False

    stack.wait_until(has_caught_up, "the tables and trees of `treespec run`")


def failed_runs(instance):
    return [run.run_id for run in instance.get_runs() if run.is_failure]


def test_two_workers_share_the_runs_and_give_the_tables_of_the_command(stack, instance, tmp_path):
    deliver(stack, 1, [f"P{number:02}" for number in range(20)])
    await_the_result_of_the_command(stack, instance, tmp_path / "out")

    assert open_store(stack.folder / "store").table("patients").collect().height == 20
    assert failed_runs(instance) == []
    for worker in ("worker-1", "worker-2"):
        assert re.search(r"execute_job\[.*\] succeeded", stack.log(worker))
    assert stack.is_healthy("daemon-1")


def test_the_work_of_a_killed_worker_is_done_by_the_other(stack, instance, tmp_path):
    note = stack.folder / "project" / "stalled"
    deliver(stack, 2, ["A1", "A2", "P-stall", *(f"P{number:02}" for number in range(7))])
    worker = stack.wait_until(lambda: note.exists() and note.read_text(), "a run to stall")
    stalled_at = time.monotonic()
    (stalled,) = (run for run in instance.get_runs() if "P-stall" in str(run.run_config))

    # A run that is only slow keeps its lease, through more than one look of the monitor.
    outlasted = stalled_at + LEASE_SECONDS + 2 * instance.run_monitoring_poll_interval_seconds
    stack.wait_until(lambda: time.monotonic() > outlasted, "a whole lease to pass")
    assert instance.get_run_by_id(stalled.run_id).status == dg.DagsterRunStatus.STARTED

    stack.kill(worker)
    await_the_result_of_the_command(stack, instance, tmp_path / "out")
    patients = open_store(stack.folder / "store").table("patients").collect()["patient_id"]
    assert {"A1", "A2", "P-stall"} <= set(patients)
    assert failed_runs(instance) == [stalled.run_id]
    assert not stack.is_healthy(worker)
