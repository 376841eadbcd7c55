import json

import polars as pl
import pyarrow.parquet as pq
import pytest

from tests.contract.orders import order, run_command, shop, shop_spec
from tests.store.records import exported, holding
from tests.workbench import files_in
from treespec_core import StoreError, diagram, erase, log, open_store, query

CHECKS = {"checks": {"no_huge_order": "SELECT id, amount FROM orders WHERE amount > 1e9"}}
HUGE = "2000000000"
STEPS = """
from treespec_core.pipeline import PipelineBuilder

def total(context):
    return context.inputs["orders"].select("amount").sum()

steps = PipelineBuilder("p", tables=["orders"]).step("total", total, depends_on=["orders"]).build()
"""


@pytest.mark.usefixtures("piecewise")
def test_a_failed_check_holds_everything_back_and_the_next_version_carries_it_all(bench):
    (bench.folder / "shop_steps.py").write_text(STEPS)
    spec = shop_spec(sections=CHECKS | {"pipeline": "shop_steps:steps"}, folder=bench.folder)
    assert bench.run(spec, {"1.xml": shop(order("A"))}, trees=True).ok

    def seen():
        files = (files_in(bench.out / name) for name in ("trees", "derived"))
        return open_store(bench.out).version, exported(bench.out), *files

    before = seen()
    for files in ({"2.xml": shop(order("B", amount=HUGE))}, {"3.xml": shop(order("C"))}, {}):
        report = bench.run(spec, files)
        assert (report.ok, report.steps, report.failed) == (False, [], [])
        assert report.failed_checks[0].rows == [{"id": "B", "amount": "2000000000.00"}]
        assert seen() == before
    assert query(bench.out, "SELECT id FROM orders", held=True)["id"].to_list() == ["A", "B", "C"]

    assert bench.run(spec, {"2.xml": shop(order("B"))}).ok
    changes = open_store(bench.out).changes(1)["orders"].collect()
    assert changes.select("id", "_change").rows() == [("B", "insert"), ("C", "insert")]
    assert [each.version for each in log(bench.out).versions] == [2, 1]
    assert float(pl.read_parquet(bench.out / "derived/total.parquet").item()) == 4.5
    assert len(files_in(bench.out / "trees")) == 3


def test_a_first_version_that_fails_is_not_published_until_the_check_is_mended(bench):
    bench.write(shop(order("A", amount=HUGE)))
    done = run_command(bench, shop_spec(sections=CHECKS))
    assert done.exit_code == 1
    assert "The check no_huge_order gives 1 row:\nid  amount\nA   2000000000\n" in done.stdout
    assert not (bench.out / "tables").exists()
    with pytest.raises(StoreError, match="the check 'no_huge_order' fails"):
        open_store(bench.out)
    wider = {"checks": {"no_huge_order": "SELECT * FROM orders WHERE amount > 1e12"}}
    report = bench.run(shop_spec(sections=wider))
    assert (report.ok, report.flattened, open_store(bench.out).version) == (True, 0, 1)


def test_a_check_that_cannot_run_fails(bench):
    checks = {"checks": {"odd": "SELECT * FROM orders WHERE CAST(id AS INT) > 1"}}
    [failed] = bench.run(shop_spec(sections=checks), shop(order("A"))).failed_checks
    assert "conversion from `str`" in failed.error


def test_a_removal_waits_for_the_checks_and_says_so(bench):
    spec = shop_spec(sections=CHECKS)
    bench.run(spec, shop(order("A", iban="PRIVATE"), order("C")))
    bench.run(spec, {"b.xml": shop(order("B", amount=HUGE))})
    report = erase(bench.out, "A")
    assert (report.ok, report.failed_checks) == (False, ["no_huge_order"])
    assert bench.run(spec).removal_waits
    assert bench.column("orders", "id") == ["A", "C"]
    (bench.inbox / "b.xml").unlink()
    assert bench.run(spec, prune=True).ok
    assert (bench.column("orders", "id"), holding("PRIVATE", bench.out)) == (["C"], [])


@pytest.mark.usefixtures("either_way")
def test_references_that_lead_nowhere_are_reported_as_either_table_changes(bench):
    spec = shop_spec({"side": {"references": "shops.name"}})
    assert '"shops" |o..o{ "orders" : "side"' in diagram(spec)
    first = shop(order("A", "North"), order("B", "South"), order("C", "South"), order("D", None))
    [unknown] = bench.run(spec, first).unknown_codes
    assert (unknown.code_list, unknown.rows, unknown.codes) == ("shops.name", 2, ["South"])
    assert bench.run(spec, {"b.xml": shop(name="South")}).unknown_codes == []


def test_descriptions_reach_parquet_with_no_parsing(bench):
    bench.run(shop_spec(), shop(order("A")))
    before = exported(bench.out)
    spec = shop_spec({"side": {"description": "Crédit or debit"}})
    spec.nodes["Order"].description = "One order"
    assert bench.run(spec).flattened == 0
    path = bench.out / "tables/orders.parquet"
    assert pq.read_schema(path).field("side").metadata[b"description"] == "Crédit or debit".encode()
    assert pq.read_schema(path).metadata[b"description"] == b"One order"
    described = pl.read_parquet_metadata(path)["column_descriptions"]
    assert json.loads(described) == {"side": "Crédit or debit"}
    assert exported(bench.out) == before
