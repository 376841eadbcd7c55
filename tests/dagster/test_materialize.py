import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from decimal import Decimal

import dagster as dg
import pytest
import yaml
from lxml import etree
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from tests.dagster.shop import BROKEN, SPEC, Shop, numbered, orders
from tests.objects import test_tender_feeds as feeds
from tests.workbench import EXAMPLES, files_in
from treespec_core import open_store
from treespec_core.cli import app
from treespec_core.errors import CombineError, TreespecError
from treespec_core.store.store import Store
from treespec_dagster.local.instance import local_instance


def report_of(command, spec, out, *more):
    arguments = [command, str(spec), "--out", str(out), "--json", *map(str, more)]
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    report = json.loads(done.stdout)
    for timed in (report, *report["steps"]):
        del timed["seconds"]
    return done.exit_code, report


def test_it_reports_what_run_reports_as_files_come_break_and_go(tmp_path):
    shop, plain = Shop(tmp_path), tmp_path / "plain"

    def compare(*more):
        ours = report_of("materialize", shop.spec, shop.out, *more)
        assert ours == report_of("run", shop.spec, plain, "--trees", *more)
        assert files_in(shop.out / "trees") == files_in(plain / "trees")
        for name, table in open_store(plain).tables().items():
            assert_frame_equal(shop.table(name), table.collect())
        return ours[0], ours[1]["flattened"], ours[1]["trees_built"]

    shop.write(numbered(3) | {"bad.xml": BROKEN})
    assert compare() == (1, 3, 3)
    shop.write({"bad.xml": orders(1, version=2)})
    (shop.inbox / "000.xml").unlink()
    assert compare("--prune") == (0, 1, 2)
    with local_instance(Store(shop.out)) as instance:
        runs = instance.get_runs_count()
        assert compare() == (0, 0, 0)
        assert instance.get_runs_count() == runs
        assert instance.get_dynamic_partitions("shop_files") == ["001.xml", "002.xml", "bad.xml"]


def test_steps_take_parameters_as_in_run(tmp_path):
    spec, more = EXAMPLES / "tenders/spec.yaml", ("--param", "min_amount=100000")
    ours = report_of("materialize", spec, tmp_path / "a", *more)
    assert ours == report_of("run", spec, tmp_path / "b", "--trees", *more)
    assert ours[1]["steps"] != report_of("run", spec, tmp_path / "b")[1]["steps"]


def test_destinations_are_loaded_when_behind_and_a_failed_one_fails_the_command(tmp_path):
    shop = Shop(tmp_path)
    shop.edit(destinations={"good": "duckdb:///a.db", "bad": "duckdb:///missing/a.db"})
    shop.write(numbered(1))
    code, report = report_of("materialize", shop.spec, shop.out)
    assert code == 1
    assert [(s["name"], s["status"], s["rows"]) for s in report["steps"]] == [
        ("load good", "success", 3),
        ("load bad", "failed", None),
    ]
    (tmp_path / "missing").mkdir()
    code, report = report_of("materialize", shop.spec, shop.out)
    assert (code, [step["name"] for step in report["steps"]]) == (0, ["load bad"])


def test_errors_are_those_of_run(tmp_path):
    shop = Shop(tmp_path)
    with pytest.raises(TreespecError, match="no files match"):
        report_of("materialize", shop.spec, shop.out)
    assert not shop.out.exists()
    rule = {"table": "orders", "key": "id", "strategy": "error"}
    shop.edit(batching=SPEC["batching"] | {"dedup": rule})
    shop.write({"a.xml": orders(1), "b.xml": orders(1)})
    with pytest.raises(CombineError, match=r"a\.xml.*b\.xml"):
        report_of("materialize", shop.spec, shop.out)


@pytest.mark.parametrize("command", ["materialize", "ui"])
@pytest.mark.parametrize(("folder", "named"), [("My%20Store", "'%20'"), ("why?", r"'\?'")])
def test_a_path_that_dagster_would_misread_is_refused(tmp_path, command, folder, named):
    arguments = [command, str(EXAMPLES / "patients/spec.yaml"), "--out", str(tmp_path / folder)]
    with pytest.raises(TreespecError, match=f"the path has {named} in it"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert not list(tmp_path.iterdir())


def test_a_terminal_gets_progress_bars_and_none_of_dagsters_log(tmp_path):
    shop = Shop(tmp_path)
    shop.write(numbered(2) | {"bad.xml": BROKEN})
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "treespec_core", "materialize", shop.spec, "--out", shop.out]
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=env) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError), open(screen, "rb", buffering=0) as output:  # noqa: PTH123
            while chunk := output.read(4096):
                shown += chunk
    assert process.returncode == 1
    assert all(word in shown for word in (b"3/3", b"build ", b"bad.xml, line 3"))
    shown = shown.replace(bytes(tmp_path), b"").lower()
    assert not any(word in shown for word in (b"dagster", b"traceback", b"warning"))


def test_runs_that_a_killed_process_left_are_failed_unless_another_is_at_work(tmp_path):
    store = Store(tmp_path).create()
    with local_instance(store) as instance:
        run = instance.add_run(dg.DagsterRun("a_job", status=dg.DagsterRunStatus.STARTED))
        with local_instance(store) as second:
            assert not second.get_run_by_id(run.run_id).is_finished
    with local_instance(store) as instance:
        assert instance.get_run_by_id(run.run_id).is_failure
        assert not instance.telemetry_enabled


def test_the_real_tender_feeds(corpus, tmp_path):
    rule = feeds.RULE | {"order_by": "updated", "deletes": feeds.DELETES}
    spec, out = tmp_path / "spec.yaml", tmp_path / "out"
    spec.write_text(feeds.SPEC + yaml.safe_dump({"batching": {"dedup": rule}}))
    assert report_of("materialize", spec, out, "--source", corpus / "placsp")[0] == 0
    tables = {name: table.collect() for name, table in open_store(out).tables().items()}
    assert [tables[name].height for name in ("tenders", "cpv_codes", "results")] == [
        4326,
        5456,
        4267,
    ]
    assert tables["tenders"]["budget"].sum() == Decimal("5032647867.23")
    trees = files_in(out / "trees").values()
    assert len(trees) == 11
    assert sum(len(etree.fromstring(tree).findall("{*}entry")) for tree in trees) == 4326
