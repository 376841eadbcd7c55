"""The asset `fetched`, its schedule, and `materialize`."""

import dagster as dg
import pytest

from tests.dagster.quick_storage import quick_storage
from tests.dagster.shop import SPEC, Shop, orders
from tests.fetching.web import Answer
from tests.workbench import files_in
from treespec_core.progress import no_progress
from treespec_dagster.local.materializing import materialize
from treespec_dagster.settings import Settings

FETCHED = dg.AssetKey(["shop", "fetched"])


@pytest.fixture
def shop(tmp_path, web):
    web.files["/orders.xml?api_key=made-up-secret"] = orders(1)
    with quick_storage(), dg.DagsterInstance.ephemeral() as instance:
        shop = Shop(tmp_path, instance)
        origins = [{"url": web.url + path} for path in web.files]
        shop.fetch = {"into": "inbox", "from": origins, "retries": 0}
        shop.edit(fetch=shop.fetch)
        yield shop


def test_a_new_store_is_fetched_at_once_and_the_sensors_take_the_files(shop):
    graph = shop.load().repository.asset_graph
    assert graph.get(dg.AssetKey(["shop", "source_files"])).parent_keys == {FETCHED}
    assert [job for job, _ in shop.catch_up()] == ["fetch", "flatten", "combine", "trees"]
    metadata = shop.metadata(FETCHED)
    assert (metadata["pages"], metadata["bytes"]) == (1, len(orders(1)))
    assert shop.column("orders", "id") == ["1"]
    assert FETCHED not in shop.load(fetch=False).repository.asset_graph.get_all_asset_keys()


@pytest.fixture
def shop_on_disk(shop):
    """A schedule opens the instance anew."""
    with dg.instance_for_test() as shop.instance:
        yield shop


def test_the_specs_schedule_fetches_and_a_failure_shows_no_secret(shop_on_disk, web):
    shop = shop_on_disk
    shop.edit(fetch=shop.fetch, batching=SPEC["batching"] | {"schedule": "0 6 * * *"})
    schedule = shop.load().repository.get_schedule_def("shop_schedule")
    sensor = shop.repository.get_sensor_def("shop_files")
    assert (schedule.cron_schedule, schedule.job_name) == ("0 6 * * *", "shop_fetch")
    assert schedule.default_status.name == sensor.default_status.name == "RUNNING"
    assert shop.tick("files") == []

    def tick():
        context = dg.build_schedule_context(shop.instance, repository_def=shop.repository)
        return schedule.evaluate_tick(context)

    web.files = dict.fromkeys(web.files, Answer(status=500))
    request = tick().run_requests[0].with_replaced_attrs(job_name="shop_fetch")
    result = shop.execute(request)
    logs = str(shop.instance.all_logs(result.run_id))
    assert (result.success, "answers 500" in logs, "made-up" in logs) == (False, True, False)
    shop.queue(request)
    assert tick().skip_message == "The last fetch has not ended."


def test_materialize_fetches_first(shop):
    report = materialize(Settings(shop.spec, str(shop.out)), prune=False, progress=no_progress)
    assert (report.ok, len(report.fetched.files), shop.column("orders", "id")) == (True, 1, ["1"])
    assert not [name for name, data in files_in(shop.out).items() if b"made-up" in data]
