"""`treespec ui`, in a real browser. Screenshots are left in the test's folder."""

import re
import socket
import subprocess
import sys
from contextlib import contextmanager

import dagster as dg
import duckdb
import pytest
import yaml
from dagster._core.execution.backfill import BulkActionStatus
from playwright.sync_api import expect, sync_playwright

from tests.dagster.shop import BROKEN, FLATTENED, SPEC, TREES, Shop, files_asked, numbered, orders
from tests.dagster.waiting import PATIENCE_SECONDS, hurried_environment, wait_until
from tests.servers import free_port, program
from treespec_core.store.store import Store
from treespec_dagster.local.instance import local_instance

pytestmark = pytest.mark.servers

ONLY_LOOPBACK = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    batching = SPEC["batching"] | {"schedule": "* * * * *"}
    shop.edit(batching=batching, destinations={"db": "duckdb:///shop.duckdb"})
    shop.write(numbered(3) | {"bad.xml": BROKEN})
    with local_instance(Store(shop.out).create()) as shop.instance:
        yield shop


@contextmanager
def serving_ui(shop, port):
    arguments = ["ui", shop.spec, "--out", shop.out, "--port", str(port), "--manual"]
    command = [sys.executable, "-m", "treespec_core", *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=hurried_environment()
    ) as process:
        try:
            yield re.fullmatch(r"Dagster is at (\S+)\n", process.stdout.readline())[1]
        finally:
            process.terminate()
    assert process.returncode == 0


@contextmanager
def browsing(chromium, address, folder):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=ONLY_LOOPBACK)
        # In a smaller window, the graph's nodes have no text but their names.
        page = browser.new_page(base_url=address, viewport={"width": 2600, "height": 1000})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        expect.set_options(timeout=PATIENCE_SECONDS * 1000)
        try:
            yield page
        finally:
            page.screenshot(path=folder / "last.png")


def node(page, asset):
    return page.locator("foreignObject").filter(has=page.get_by_text(asset, exact=True))


def materialize_all(page, shop):
    earlier = len(shop.instance.get_backfills())
    page.goto("/asset-groups")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("dialog").get_by_role("button", name="All", exact=True).click()
    page.get_by_role("button", name="Launch backfill").click()

    def has_ended():
        states = [each.status for each in shop.instance.get_backfills()]
        return len(states) > earlier and BulkActionStatus.REQUESTED not in states and states[0]

    return wait_until(has_ended, shop.out / "dagster/ui.log").name


def materialize_one(page, file):
    page.goto("/assets/shop/flattened?view=partitions")
    page.get_by_role("button", name="Materialize…").click()
    page.get_by_text("Select a partition or create one").click()
    page.get_by_role("menuitem", name=file).click()
    page.get_by_text("Launch runs to materialize").click()
    page.get_by_role("button", name="Launch 1 run").click()


def open_partition(page, asset, file):
    with page.expect_response(lambda response: "AssetPartitionStaleQuery" in response.url):
        page.goto(f"/assets/shop/{asset}?view=partitions&partition={file}")
    expect(page.get_by_text("View all historical events")).to_be_enabled()


def launch(page, verb, op, **config):
    """Leaves the page on the run."""
    text = yaml.safe_dump({"ops": {f"shop_{op}": {"config": config}}})
    page.goto(f"/locations/treespec/jobs/shop_{verb}/playground")
    editor = page.locator(".CodeMirror").first
    with page.expect_response(lambda r: "PreviewConfig" in r.url and op in r.request.post_data):
        editor.evaluate("(element, text) => element.CodeMirror.setValue(text)", text)
    page.get_by_role("button", name="Launch Run").click()
    page.wait_for_url("**/runs/**")


def loaded(shop):
    with duckdb.connect(shop.folder / "shop.duckdb") as database:
        return dict(database.execute("SELECT id, version FROM orders").fetchall())


def fill_a_new_store_past_a_bad_file(page, shop):
    page.goto("/asset-groups")
    for asset in ("flattened", "trees"):
        expect(node(page, asset)).to_contain_text(re.compile(r"(?<!\d)0% filled"))
    page.screenshot(path=shop.folder / "new.png")
    assert shop.instance.get_runs() == []

    assert materialize_all(page, shop) == "COMPLETED_FAILED"
    green = dict.fromkeys(numbered(3), "MATERIALIZED")
    assert shop.shown(FLATTENED) == green | {"bad.xml": "FAILED"}
    assert shop.shown(TREES) == green | {"bad.xml": None}
    assert (loaded(shop), list(shop.trees())) == ({"0": 1, "1": 1, "2": 1}, list(green))
    open_partition(page, "flattened", "bad.xml")
    expect(page.get_by_text("Failed (1)")).to_be_visible()
    expect(page.get_by_text(re.compile(r"bad\.xml, line 3: .*mismatch")).first).to_be_visible()
    page.screenshot(path=shop.folder / "failure.png")


def see_what_a_change_leaves_unsynced(page, shop):
    shop.write({"bad.xml": orders(9), "002.xml": orders(1, 2, version=2)})
    materialize_one(page, "002.xml")
    wanted = dg.RunsFilter(
        tags={"dagster/partition": "002.xml"}, statuses=[dg.DagsterRunStatus.SUCCESS]
    )
    wait_until(lambda: shop.instance.get_runs(wanted), shop.out / "dagster/ui.log")
    open_partition(page, "trees", "002.xml")
    expect(page.get_by_text("Unsynced")).to_be_visible()
    page.goto("/asset-groups")
    expect(node(page, "batches")).to_contain_text("Unsynced")
    page.screenshot(path=shop.folder / "unsynced.png")


def renew_a_filled_store(page, shop):
    shop.write({"new.xml": orders(7)})
    assert materialize_all(page, shop) == "COMPLETED_SUCCESS"
    assert loaded(shop) == {"0": 1, "1": 2, "2": 2, "7": 1, "9": 1}
    assert [key for key, tree in shop.trees().items() if "item 1" in tree] == ["002.xml"]
    assert list(shop.shown(TREES).values()) == ["MATERIALIZED"] * 5
    assert shop.load().unsynced() == set()


def prune_erase_and_check(page, shop):
    (shop.inbox / "new.xml").unlink()
    launch(page, "prune", "prune_files", confirm=0)
    expect(page.get_by_text("with 3 row(s): new.xml. To go ahead").first).to_be_visible()
    page.screenshot(path=shop.folder / "prune.png")
    assert "7" in shop.column("orders", "id")
    launch(page, "prune", "prune_files", confirm=1)
    launch(page, "check", "check_store", repair=False)
    expect(page.get_by_text("files of the store are sound")).to_be_visible()
    launch(page, "erase", "erase_record", key=["9"], confirm=2)
    expect(page.get_by_text("Erased 2 row(s)")).to_be_visible()
    assert sorted(shop.column("orders", "id")) == ["0", "1", "2"]
    assert "new.xml" not in shop.partitions()


def test_an_operator_does_everything_by_hand(shop):
    chromium, port = program("chromium"), free_port()
    with serving_ui(shop, port) as address, browsing(chromium, address, shop.folder) as page:
        fill_a_new_store_past_a_bad_file(page, shop)
        see_what_a_change_leaves_unsynced(page, shop)
        renew_a_filled_store(page, shop)

        page.goto("/locations/treespec/schedules/shop_schedule")
        switch = page.locator("label:has(input[type=checkbox]:enabled)").first
        switch.click()
        expect(switch.locator("input")).to_be_checked()
        shop.write({"000.xml": orders(0)})
        prune_erase_and_check(page, shop)
        wanted = dg.RunsFilter(tags={"dagster/schedule_name": "shop_schedule"})
        scheduled = wait_until(lambda: shop.instance.get_runs(wanted), shop.out / "dagster/ui.log")
        assert files_asked(scheduled[-1].run_config) == ["000.xml"]
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", port)) != 0
