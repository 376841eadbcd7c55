import re
import time

import dagster as dg
import duckdb
import pytest
import requests
import yaml
from s3fs import S3FileSystem

from tests.deploy.stack import running_stack
from tests.workbench import EXAMPLES, files_in
from treespec_core import TreespecError, open_store, run

pytestmark = pytest.mark.servers

LEASE_SECONDS = 10
STORE, DB = "s3://treespec/store", dg.AssetKey(["patients", "destinations", "db"])
PATIENTS = [*(f"P{number:02}" for number in range(9)), "A-stall"]

# Keeps the first worker that meets this patient in the middle of its run, and says which it is.
HOOKS = """
import os, pathlib, time
from treespec_core import HookRegistry

def stall_once(row):
    note = pathlib.Path({note!r})
    if row["patient_id"] == "A-stall" and not note.exists():
        note.write_text(os.environ["HOSTNAME"])
        time.sleep(3600)

hooks = HookRegistry()
hooks.register("Patient", on_flatten=stall_once)
"""
BACKFILL = """mutation($params: LaunchBackfillParams!) {
  result: launchPartitionBackfill(backfillParams: $params) { __typename } }"""
START = """mutation($params: SensorSelector!) {
  result: startSensor(sensorSelector: $params) { __typename } }"""


def export(patient, month):
    encounters = "".join(
        f'<Encounter id="{patient}-{number}"><cost>{month}.50</cost>'
        f'<Diagnosis code="D{number}">Seen in month {month}</Diagnosis></Encounter>'
        for number in (month, month + 1)
    )
    return f'<Patient id="{patient}" exported="2025-{month:02}-01">{encounters}</Patient>'


@pytest.fixture
def stack(tmp_path, aws):
    (tmp_path / "project").mkdir()
    (tmp_path / "out").mkdir()
    spec = yaml.safe_load((EXAMPLES / "patients" / "spec.yaml").read_text())
    spec["meta"]["hooks"] = "stalling:hooks"
    spec["batching"]["source"] = "s3://treespec/inbox/"
    spec["destinations"] = {"db": f"duckdb:///{tmp_path}/out/patients.duckdb"}
    (tmp_path / "project/spec.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    (tmp_path / "project/stalling.py").write_text(HOOKS.format(note=str(tmp_path / "stalled")))

    def deliver(stack):
        variables = stack.environment("bucket-1").items()
        aws(MAX_ATTEMPTS="5", **{name.removeprefix("AWS_"): value for name, value in variables})
        with pytest.raises(PermissionError):
            S3FileSystem(anon=True).ls("treespec")
        exports = [(patient, 1) for patient in PATIENTS] + [("P00", 2), ("P01", 2)]
        S3FileSystem().pipe(
            {f"treespec/inbox/{month}/{p}.xml": export(p, month).encode() for p, month in exports}
        )

    with running_stack(
        tmp_path,
        deliver,
        TREESPEC_OPTIONS="{automate: no, interval_seconds: 2, settle_seconds: 0, files_per_run: 4}",
        TREESPEC_LEASE_SECONDS=str(LEASE_SECONDS),
        TREESPEC_RUNS_AT_ONCE="2",
    ) as stack:
        yield stack


@pytest.fixture
def instance(stack, monkeypatch):
    for name, value in stack.environment("daemon-1").items():
        if name.startswith("TREESPEC_"):
            monkeypatch.setenv(name, value)
    with dg.DagsterInstance.from_config(str(stack.folder / "daemon-1/deploy")) as instance:
        yield instance


def ask(stack, mutation, **params):
    """As the UI does."""
    with requests.Session() as session:
        session.trust_env = False
        url = f"http://127.0.0.1:{stack.ports['3000']}/graphql"
        answer = session.post(url, json={"query": mutation, "variables": {"params": params}})
    return answer.json()["data"]["result"]["__typename"]


def tables(out):
    frames = {name: frame.collect() for name, frame in open_store(out).tables().items()}
    return {name: (each.schema, each.rows()) for name, each in frames.items()}


def test_two_workers_share_a_backfill_and_one_finishes_it_when_the_other_dies(stack, instance):
    def partitions():
        return instance.get_dynamic_partitions("patients_files")

    assets = [{"path": ["patients", name]} for name in ("flattened", "trees", "tree_index")]
    assets += [{"path": ["patients", "combined", name]} for name in ("patients", "encounters")]
    keys, note = stack.wait_until(partitions, "the partitions"), stack.folder / "stalled"
    assert ask(stack, BACKFILL, assetSelection=assets, partitionNames=keys).endswith("Success")
    worker = stack.wait_until(lambda: note.exists() and note.read_text(), "a run to stall")
    stalled_at = time.monotonic()
    [stalled] = instance.get_runs(
        dg.RunsFilter(tags={"dagster/asset_partition_range_start": "1/A-stall.xml"})
    )
    place = {"repositoryName": "__repository__", "repositoryLocationName": "treespec"}
    for sensor in ("patients_files", "patients_follow"):
        assert ask(stack, START, sensorName=sensor, **place) == "Sensor"

    # A run that is only slow stays alive.
    run(stack.folder / "project/spec.yaml", plain := stack.folder / "plain", trees=True)
    assert stack.is_healthy("daemon-1")
    stack.wait_until(lambda: time.monotonic() > stalled_at + 1.6 * LEASE_SECONDS, "a lease to pass")
    assert instance.get_run_by_id(stalled.run_id).status == dg.DagsterRunStatus.STARTED
    stack.kill(worker)

    def has_caught_up():
        runs = instance.get_runs()
        if not all(each.is_finished for each in runs) or runs[0].job_name == "__ASSET_JOB":
            return False
        (s3 := S3FileSystem()).invalidate_cache()
        try:
            trees = {k.partition("/trees/")[2]: s3.cat(k) for k in s3.find(f"{STORE}/trees")}
            is_loaded = instance.get_latest_materialization_event(DB) is not None
            return is_loaded and trees == files_in(plain / "trees")
        except (TreespecError, FileNotFoundError):
            return False

    stack.wait_until(has_caught_up, "the trees of `treespec run`")
    assert tables(STORE) == tables(plain)
    with duckdb.connect(stack.folder / "out/patients.duckdb") as database:
        loaded = database.execute("SELECT patient_id FROM patients").fetchall()
    assert sorted(loaded) == sorted((patient,) for patient in PATIENTS)
    assert "no sign of life" in instance.all_logs(stalled.run_id)[-1].message
    [other] = {"worker-1", "worker-2"} - {worker}
    assert re.search(r"execute_job\[.*\] succeeded", stack.log(other))
    assert stack.is_healthy(other)
    assert not list(stack.folder.glob("worker-*/**/*.parquet"))
