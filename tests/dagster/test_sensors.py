import os
import shutil
import time
from functools import partial
from types import SimpleNamespace

import dagster as dg
import pytest

from tests.dagster.shop import BROKEN, FLATTENED, SPEC, TREES, files_asked, numbered, orders
from treespec_core import run
from treespec_core.errors import SpecError
from treespec_core.operations import survey as survey_module
from treespec_core.store.store import Store
from treespec_dagster.automation import rest, run_history as history, sensors as automation
from treespec_dagster.local.instance import local_instance


@pytest.fixture
def later(monkeypatch):
    """Moves the clock that retries wait on."""

    class Clock:
        ahead = 0

        def time(self):
            return time.time() + self.ahead

    monkeypatch.setattr(history, "time", clock := Clock())
    return lambda seconds: setattr(clock, "ahead", seconds)


@pytest.fixture
def instance_on_disk(tmp_path):
    with local_instance(Store(tmp_path / "other").create()) as instance:
        yield instance


def die(shop, request):
    shop.instance.report_run_failed(shop.queue(request))


def test_nothing_runs_and_no_store_is_made_until_there_are_files(shop):
    assert shop.load().catch_up() == []
    assert not shop.out.exists()


def test_one_bad_file_among_many_is_one_red_partition_until_it_is_mended(shop):
    runs = shop.load().catch_up(numbered(5) | {"002.xml": BROKEN})

    assert [(job, len(files)) for job, files in runs] == [
        ("flatten", 5),
        ("combine", 0),
        ("trees_listed", 4),
    ]
    green = dict.fromkeys(numbered(5), "MATERIALIZED")
    assert shop.shown(FLATTENED) == green | {"002.xml": "FAILED"}
    seen = shop.metadata(FLATTENED, "002.xml")
    assert (seen["error"], seen["line"]) == (f"002.xml, line 3: {seen['cause']}", 3)
    assert "mismatch" in seen["cause"]
    assert shop.table("orders").height == len(shop.trees()) == 4

    # The mended file also has newer copies, and only the trees that they affect are rebuilt.
    assert shop.catch_up({"002.xml": orders(0, 4, version=2)}) == [
        ("flatten", ["002.xml"]),
        ("combine", []),
        ("trees_listed", ["000.xml", "002.xml", "004.xml"]),
    ]
    assert shop.shown(FLATTENED) == shop.shown(TREES) == green
    assert "<order " not in shop.trees()["004.xml"]


def test_scattered_changes_share_a_run_and_a_file_that_breaks_turns_red(shop):
    shop.load().write(numbered(3))
    shop.execute(*shop.tick("files"))
    runs = shop.catch_up({"000.xml": orders(7), "002.xml": BROKEN})
    assert runs[0] == ("flatten_listed", ["000.xml", "002.xml"])
    assert list(shop.shown(FLATTENED).values()) == ["MATERIALIZED", "MATERIALIZED", "FAILED"]
    assert shop.column("orders", "id") == ["7", "1", "2"]


def test_runs_are_cut_by_count_and_by_bytes(shop):
    shop.write(numbered(7) | {"004.xml": orders(*range(100))})
    requests = shop.load(files_per_run=3, bytes_per_run=1000).tick("files")
    ends = [
        [each.tags[f"dagster/asset_partition_range_{end}"][:3] for end in ("start", "end")]
        for each in requests
    ]
    assert ends == [["000", "002"], ["003", "003"], ["004", "004"], ["005", "006"]]


def test_a_tick_takes_a_limited_number_of_files_and_the_next_goes_on(shop, monkeypatch):
    monkeypatch.setattr(automation, "FILES_PER_TICK", 2)
    shop.write(numbered(3))
    [first] = shop.load().tick("files")
    shop.queue(first)
    [second] = shop.tick("files")
    assert files_asked(first.run_config) == ["000.xml", "001.xml"]
    assert files_asked(second.run_config) == ["002.xml"]


def test_a_file_waits_until_it_has_stopped_growing(shop):
    shop.write({"a.xml": "<orders>"})
    os.utime(shop.inbox / "a.xml", (0, 0))  # As a copy that keeps times does.
    assert shop.load(settle_seconds=3600).tick("files") == []
    assert len(shop.load(settle_seconds=0).tick("files")) == 1


def test_requests_that_a_restart_loses_are_made_again(shop):
    shop.write(numbered(2))
    [lost] = shop.load().tick("files")
    [again] = shop.load().tick("files")
    assert (again.job_name, again.run_config) == (lost.job_name, lost.run_config)


def test_a_run_that_ends_during_a_tick_is_not_asked_for_again(shop, monkeypatch):
    shop.load().write(numbered(1))
    [request] = shop.tick("files")
    running, survey = shop.queue(request), survey_module.find_sources

    def survey_then_finish(*arguments, **options):
        found = survey(*arguments, **options)
        monkeypatch.setattr(survey_module, "find_sources", survey)
        shop.instance.delete_run(running.run_id)
        assert shop.execute(request).success
        return found

    monkeypatch.setattr(survey_module, "find_sources", survey_then_finish)
    assert shop.tick("files") == []


def test_combine_waits_for_files_in_flight_but_not_for_ever(shop, monkeypatch):
    shop.write(numbered(2))
    first, second = shop.load(files_per_run=1).tick("files")
    shop.execute(first)
    shop.queue(second)
    assert shop.tick("files") == shop.tick("follow") == []
    monkeypatch.setattr(automation, "COMBINE_PATIENCE_SECONDS", 0)
    assert [each.job_name for each in shop.tick("follow")] == ["shop_combine"]


def test_each_stage_is_asked_for_again_after_its_run_has_died(shop):
    shop.load().write(numbered(2))
    for sensor in ("files", "follow", "follow"):
        [request] = shop.tick(sensor)
        queued = shop.queue(request)
        assert shop.tick(sensor) == []
        shop.instance.report_run_failed(queued)
        [again] = shop.tick(sensor)
        assert (again.job_name, again.run_config) == (request.job_name, request.run_config)
        assert shop.execute(again).success
    assert list(shop.trees()) == ["000.xml", "001.xml"]


def test_a_file_that_kills_its_runs_ends_up_alone_and_is_given_up(shop, later):
    shop.load(files_per_run=20).write(numbered(4))
    later(10**6)
    sizes = []
    while requests := shop.tick("files"):
        sizes.append([len(files_asked(each.run_config)) for each in requests])
        for each in requests:
            die(shop, each) if "001.xml" in files_asked(each.run_config) else shop.execute(each)
    assert sizes == [[4], [4], [2, 2], [1, 1], [1], [1]]
    shop.execute(*shop.tick("follow"))
    assert shop.column("orders", "id") == ["0", "2", "3"]
    shop.write({"001.xml": orders(1, 9)})
    assert [files_asked(each.run_config) for each in shop.tick("files")] == [["001.xml"]]


def test_later_retries_wait(shop, later):
    shop.load(interval_seconds=100).write(numbered(1))
    for _ in range(2):
        die(shop, *shop.tick("files"))
    later(250)
    assert shop.tick("files") == []
    later(350)
    assert len(shop.tick("files")) == 1


def test_a_combine_that_the_data_forbids_is_tried_once(shop):
    rule = {"table": "orders", "key": "id", "strategy": "error"}
    shop.edit(batching=SPEC["batching"] | {"dedup": rule})
    runs = shop.load().catch_up({"a.xml": orders(1), "b.xml": orders(1)})
    assert [job for job, _ in runs] == ["flatten", "combine"]
    shop.combine({"b.xml": orders(2)})
    assert shop.column("orders", "id") == ["1", "2"]


def test_a_store_that_the_command_line_filled_is_taken_over_without_flattening(shop):
    shop.write(numbered(2) | {"bad.xml": BROKEN})
    run(shop.spec, shop.out)
    (shop.inbox / "000.xml").unlink()
    snapshot = (shop.out / "tables").readlink()
    shop.load().catch_up()
    assert list(shop.shown(FLATTENED).values()) == ["MATERIALIZED", "MATERIALIZED", "FAILED"]
    assert list(shop.trees()) == ["000.xml", "001.xml"]
    assert (shop.out / "tables").readlink() == snapshot


def test_a_vanished_file_keeps_its_partition_and_a_pruned_or_bad_one_does_not(shop):
    shop.load().catch_up(numbered(2) | {"bad.xml": BROKEN})
    for name in ("000.xml", "bad.xml"):
        (shop.inbox / name).unlink()
    assert shop.catch_up() == [("combine", [])]
    assert list(shop.shown(FLATTENED)) == ["000.xml", "001.xml"]
    run(shop.spec, shop.out, prune=True)
    shop.catch_up()
    assert list(shop.shown(FLATTENED)) == list(shop.trees()) == ["001.xml"]


def test_a_mount_that_drops_starts_no_run(shop):
    shop.load().catch_up(numbered(1) | {"bad.xml": BROKEN})
    shutil.move(shop.inbox, shop.folder / "away")
    assert shop.catch_up() == shop.tick("files") == []
    assert shop.skip_message == f"The source folder {shop.inbox} is not there."
    shutil.move(shop.folder / "away", shop.inbox)
    assert shop.catch_up() == []


def test_what_a_reload_adds_is_filled_in(shop):
    shop.load().write(numbered(1))
    batching = SPEC["batching"] | {"dedup": SPEC["batching"]["dedup"] | {"history": True}}
    shop.edit(batching=batching)
    shop.catch_up()
    assert shop.load().catch_up() == [("combine", [])]
    history_table = dg.AssetKey(["shop", "combined", "orders_history"])
    assert shop.metadata(history_table)["dagster/row_count"] == 1
    assert shop.load(preview_rows=1).catch_up() == [("combine", [])]
    assert "preview" in shop.metadata(history_table)


def test_the_schedule_takes_the_sensors_place(shop, instance_on_disk):
    shop.instance = instance_on_disk  # A schedule opens the instance anew.
    shop.edit(batching=SPEC["batching"] | {"schedule": "30 2 * * *"})
    shop.load(files_per_run=2).write(numbered(3))
    schedule = shop.repository.get_schedule_def("shop_schedule")
    assert (schedule.cron_schedule, schedule.default_status.name) == ("30 2 * * *", "RUNNING")
    assert shop.repository.get_sensor_def("shop_files").default_status.name == "STOPPED"

    def tick():
        context = dg.build_schedule_context(shop.instance, repository_def=shop.repository)
        return schedule.evaluate_tick(context).run_requests

    requests = tick()
    assert shop.partitions() == []  # The UI can preview a tick.
    assert [shop.execute(request).success for request in requests] == [True, True]
    assert shop.shown(FLATTENED) == dict.fromkeys(numbered(3), "MATERIALIZED")
    assert not tick()


def test_an_idle_sensor_reads_no_receipts_until_a_file_the_spec_or_the_store_changes(
    shop, monkeypatch
):
    monkeypatch.setattr(rest, "RESTS_PER_LOOK", 10**6)
    catch_up = partial(shop.load().catch_up, may_rest=True)
    catch_up(numbered(1))
    with monkeypatch.context() as patch:
        patch.delattr(Store, "ledger")
        assert catch_up() == []
    assert len(catch_up({"000.xml": orders(1)})) == 3
    shop.edit(nodes=SPEC["nodes"] | {"Line": {"table": "lines", "fields": {"article": "."}}})
    assert shop.tick("follow", may_rest=True) == []
    catch_up()
    assert shop.column("lines", "article") == ["item 1"]

    shop.write({"new.xml": orders(2)})
    run(shop.spec, shop.out)
    assert [job for job, _ in catch_up()] == ["flatten", "combine", "trees"]
    (shop.out / "trees/new.xml").unlink()
    assert catch_up() == []
    monkeypatch.setattr(rest, "time", SimpleNamespace(time=lambda: time.time() + 601))
    assert catch_up() == [("trees", ["new.xml"])]


def test_a_wrong_cron_is_refused(shop):
    with pytest.raises(SpecError, match="'nightly' is not a cron"):
        shop.load(schedule="nightly")
