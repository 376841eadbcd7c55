"""`treespec ui`, in a real browser. Screenshots are left in the test's folder."""

import re
import socket
import subprocess
import sys
from contextlib import contextmanager

import dagster as dg
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dagster.shop import BROKEN, FLATTENED, SPEC, Shop, files_asked, numbered, orders
from tests.dagster.waiting import PATIENCE_SECONDS, wait_until
from tests.servers import free_port, program
from tests.workbench import treespec
from treespec_core.store.store import Store
from treespec_dagster.local.instance import local_instance

pytestmark = pytest.mark.servers

ONLY_LOOPBACK = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    shop.edit(batching=SPEC["batching"] | {"schedule": "* * * * *"})
    shop.write(numbered(3) | {"bad.xml": BROKEN})
    assert treespec("materialize", shop.spec, "--out", shop.out).returncode == 1
    with local_instance(Store(shop.out)) as shop.instance:
        yield shop


@contextmanager
def serving_ui(shop, port):
    arguments = ["ui", shop.spec, "--out", shop.out, "--port", str(port), "--manual"]
    command = [sys.executable, "-m", "treespec_core", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.fullmatch(r"Dagster is at (\S+)\n", process.stdout.readline())[1]
        finally:
            process.terminate()
    assert process.returncode == 0


@contextmanager
def browsing(chromium, address):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=ONLY_LOOPBACK)
        page = browser.new_page(base_url=address, viewport={"width": 1600, "height": 900})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        expect.set_options(timeout=PATIENCE_SECONDS * 1000)
        yield page


def open_lineage(page):
    page.goto("/asset-groups")
    for asset in ("source_files", "flattened", "batches", "orders", "lines", "trees"):
        expect(page.locator("foreignObject").get_by_text(asset, exact=True)).to_be_visible()


def start_schedule(page):
    page.goto("/locations/treespec/schedules/shop_schedule")
    switch = page.locator("label:has(input[type=checkbox]:enabled)").first
    switch.click()
    expect(switch.locator("input")).to_be_checked()


def backfill(page, file):
    page.goto("/assets/shop/flattened?view=partitions")
    page.get_by_role("button", name="Materialize…").click()
    page.get_by_text("Select a partition or create one").click()
    page.get_by_role("menuitem", name=file).click()
    page.get_by_text("Launch runs to materialize").click()
    page.get_by_role("button", name=re.compile("^Launch (1 run|backfill)")).click()


def read_failure(page, file):
    page.goto(f"/assets/shop/flattened?view=partitions&partition={file}")
    expect(page.get_by_text("Failed (1)")).to_be_visible()
    page.get_by_role("button", name="View all historical events (1)").click()
    page.get_by_role("dialog").get_by_text("Observation").click()
    return page.get_by_role("dialog").get_by_text(f"{file}, line").inner_text()


def test_an_operator_sees_the_lineage_schedules_backfills_and_reads_a_failure(shop):
    chromium, port, log = program("chromium"), free_port(), shop.out / "dagster/ui.log"
    earlier = shop.instance.get_runs_count()

    def succeeded(tags):
        wanted = dg.RunsFilter(tags=tags, statuses=[dg.DagsterRunStatus.SUCCESS])
        return wait_until(lambda: shop.instance.get_runs(wanted), log)

    shop.write({"new.xml": orders(7)})
    with serving_ui(shop, port) as address, browsing(chromium, address) as page:
        open_lineage(page)
        page.screenshot(path=shop.folder / "lineage.png")
        assert shop.instance.get_runs_count() == earlier

        start_schedule(page)
        page.screenshot(path=shop.folder / "schedule.png")

        backfill(page, "001.xml")
        succeeded({"dagster/partition": "001.xml"})

        assert re.match(r"bad\.xml, line 3: .*mismatch", read_failure(page, "bad.xml"))
        page.screenshot(path=shop.folder / "failure.png")

        [scheduled] = succeeded({"dagster/schedule_name": "shop_schedule"})
        assert files_asked(scheduled.run_config) == ["new.xml"]

    # Each run takes the store's next generation, and the schedule may tick before the backfill.
    generations = {each.key: each.generation for each in Store(shop.out).ledger().good()}
    assert {generations.pop("001.xml"), generations.pop("new.xml")} == {2, 3}
    assert generations == {"000.xml": 1, "002.xml": 1}
    assert shop.shown(FLATTENED)["new.xml"] == "MATERIALIZED"
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", port)) != 0
