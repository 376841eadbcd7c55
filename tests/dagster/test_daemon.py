"""Under Dagster's real daemon, with no other action than files that come and change."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
import duckdb
import pytest

from tests.dagster.shop import BROKEN, FLATTENED, SOURCE, TREES, Shop, files_asked, numbered, orders
from tests.dagster.waiting import hurried_environment, wait_until
from treespec_core.store.store import Store
from treespec_dagster.local.instance import local_instance

pytestmark = pytest.mark.servers

DEFINITIONS = """
from treespec_dagster import build_definitions

defs = build_definitions("spec.yaml", "out", interval_seconds=1, settle_seconds=0)
"""


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    shop.edit(destinations={"db": "duckdb:///shop.duckdb"})
    (tmp_path / "definitions.py").write_text(DEFINITIONS)
    with local_instance(Store(shop.out).create()) as shop.instance:
        yield shop


@contextmanager
def daemon(shop):
    """It ends as in a power cut."""
    with (shop.folder / "daemon.log").open("ab") as log:
        process = subprocess.Popen(
            [Path(sys.executable).with_name("dagster-daemon"), "run", "-f", "definitions.py"],
            cwd=shop.folder,
            env=hurried_environment() | {"DAGSTER_HOME": shop.instance.root_directory},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def deliver(shop, files):
    """Each whole, and a folder's files at one moment."""
    for name, text in files.items():
        (draft := shop.folder / "drafts" / name).parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text)
    for draft in list((shop.folder / "drafts").iterdir()):
        draft.replace(shop.inbox / draft.name)


def finished_ticks(shop):
    return [
        tick
        for sensor in shop.instance.all_instigator_state()
        for tick in shop.instance.get_ticks(sensor.instigator_origin_id, sensor.selector_id)
        if tick.end_timestamp
    ]


def runs_until_rest(shop, earlier):
    """Gives the job and files of each run but the `earlier` ones, once the sensors are at rest."""

    def rested():
        records = shop.instance.get_run_records(ascending=True)[len(earlier) :]
        if not records or not all(each.dagster_run.is_finished for each in records):
            return None
        end = max(each.end_time for each in records)
        idle = {t.instigator_name for t in finished_ticks(shop) if t.timestamp > end}
        is_all = shop.instance.get_runs_count() == len(earlier) + len(records)
        return idle == {"shop_files", "shop_follow", "shop_watch"} and is_all and records

    runs = (each.dagster_run for each in wait_until(rested, shop.folder / "daemon.log"))
    return sorted((run.job_name[5:], files_asked(run.run_config)) for run in runs)


def loaded(shop):
    with duckdb.connect(shop.folder / "shop.duckdb") as database:
        return dict(database.execute("SELECT id, version FROM orders").fetchall())


def test_files_that_come_change_and_are_mended_need_no_other_action(shop):
    good = [f"jan/{name}" for name in numbered(4)]
    with daemon(shop):
        deliver(shop, {key: orders(at) for at, key in enumerate(good)} | {"jan/bad.xml": BROKEN})
        first = runs_until_rest(shop, [])
        assert first == [
            ("combine", []),
            ("flatten", [*good, "jan/bad.xml"]),
            ("flatten_failed", []),
            ("load_db", []),
            ("trees", good),
        ]
        green = dict.fromkeys(good, "MATERIALIZED")
        assert shop.shown(FLATTENED) == green | {"jan/bad.xml": "FAILED"}
        assert shop.shown(TREES) == green | {"jan/bad.xml": None}
        assert loaded(shop) == {"0": 1, "1": 1, "2": 1, "3": 1}
        assert all(f"item {at}" in shop.trees()[key] for at, key in enumerate(good))

        idle = len(finished_ticks(shop)) + 4
        wait_until(lambda: len(finished_ticks(shop)) >= idle, shop.folder / "daemon.log")
        assert shop.instance.get_runs_count() == len(first)

    shop.write({"jan/bad.xml": orders(9), "new.xml": orders(1, version=2)})
    with daemon(shop):
        assert runs_until_rest(shop, first) == [
            ("combine", []),
            ("flatten", ["jan/bad.xml", "new.xml"]),
            ("load_db", []),
            ("trees_listed", ["jan/001.xml", "jan/bad.xml", "new.xml"]),
        ]
    assert [key for key, tree in shop.trees().items() if "item 1" in tree] == ["new.xml"]
    assert {*shop.shown(FLATTENED).values(), *shop.shown(TREES).values()} == {"MATERIALIZED"}
    assert loaded(shop) == dict(shop.rows("orders")) == {"0": 1, "1": 2, "2": 1, "3": 1, "9": 1}
    assert shop.instance.get_runs_count(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE])) == 2
    assert shop.load().unsynced() == set()
    freshness = dg.AssetCheckKey(SOURCE, "is_fresh")
    assert shop.instance.get_latest_asset_check_evaluation_record(freshness).evaluation.passed
    assert not any(tick.error for tick in finished_ticks(shop))
