import threading
import time

import dagster as dg
import pytest

from tests.dagster.shop import FLATTENED, ORDERS, numbered
from treespec_core import Heartbeats, Store
from treespec_dagster.assets import flattened
from treespec_dagster.automation import lost_runs

STARTED = dg.DagsterRunStatus.STARTED


@pytest.fixture
def failed_after(shop, monkeypatch):
    """Lets the sensor tick each half minute, and gives the runs that have failed."""

    class Clock:
        now = time.time()

        def time(self):
            return self.now

    def wait(seconds, meanwhile=lambda: None):
        for _ in range(seconds // 30):
            meanwhile()
            clock.now += 30
            shop.tick("watch")
        return {run.run_id for run in shop.instance.get_runs() if run.is_failure}

    monkeypatch.setattr(lost_runs, "time", clock := Clock())
    return wait


def started(shop, job="__ASSET_JOB", selection=None):
    run = dg.DagsterRun(job, status=STARTED, asset_selection=selection and frozenset(selection))
    return shop.instance.add_run(run).run_id


def test_a_run_lives_while_it_beats_and_its_work_is_asked_for_again_after(shop, failed_after):
    shop.load().write(numbered(1))
    [request] = shop.tick("files")
    run, heartbeats = shop.queue(request, status=STARTED), Heartbeats(Store(shop.out))
    assert failed_after(900, lambda: heartbeats.beat(f"{run.run_id}.a")) == set()
    assert failed_after(90) == set()
    assert shop.tick("files") == []
    assert failed_after(30) == {run.run_id}
    assert heartbeats.latest() == {}
    assert [each.run_config for each in shop.tick("files")] == [request.run_config]


def test_a_run_that_never_beat_is_lost_only_if_all_of_it_is_ours(shop, failed_after):
    @dg.asset_check(asset=ORDERS)
    def slow():
        return dg.AssetCheckResult(passed=True)

    shop.load(dg.Definitions(asset_checks=[slow]))
    ours = {started(shop, "shop_combine"), started(shop, selection=[FLATTENED])}
    started(shop, "another_job")
    started(shop, selection=[FLATTENED, dg.AssetKey("another_asset")])
    started(shop, selection=[ORDERS])
    assert failed_after(570) == set()
    assert failed_after(90) == ours


def test_a_run_beats_while_it_works_and_leaves_nothing(shop, monkeypatch):
    stamps, work = set(), flattened.flatten_files
    heartbeats = Heartbeats(Store(shop.out))

    def slowly(*arguments, **options):
        while len(stamps) < 2:
            stamps.update((name[:36], beat.stamp) for name, beat in heartbeats.latest().items())
            threading.Event().wait(0.05)
        return work(*arguments, **options)

    monkeypatch.setattr(flattened, "flatten_files", slowly)
    shop.load(lease_seconds=1).write(numbered(1))
    result = shop.execute(*shop.tick("files"))
    assert result.success
    assert ({run for run, _ in stamps}, heartbeats.latest()) == ({result.run_id}, {})
