"""The real feeds of Spain's procurement platform. The figures come from plain lxml."""

from decimal import Decimal

import polars as pl
import pytest
import yaml
from lxml import etree

from tests.workbench import EXAMPLES, files_in
from treespec_core import TreeSpec, open_store, run, verify

SPEC = """\
meta: {name: tenders, root_element: Feed}
nodes:
  Feed:
    element: feed
    table: feeds
    fields: {updated: {path: updated, type: datetime}}
    children:
      entries: {node: Tender, path: entry, cardinality: many}
      deletions: {node: Deletion, path: deleted-entry, cardinality: many}
  Tender:
    table: tenders
    primary_key: [id]
    fields:
      id: id
      updated: {path: updated, type: datetime}
      budget:
        path: ContractFolderStatus/ProcurementProject/BudgetAmount/TaxExclusiveAmount
        type: decimal
    children:
      cpv:
        node: Cpv
        path: ContractFolderStatus/ProcurementProject/RequiredCommodityClassification
        cardinality: many
        join_key: id
      results:
        {node: Result, path: ContractFolderStatus/TenderResult, cardinality: many, join_key: id}
  Cpv: {table: cpv_codes, fields: {code: ItemClassificationCode}}
  Result: {table: results, fields: {result_code: ResultCode}}
  Deletion: {table: deletions, fields: {ref: "@ref", when: {path: "@when", type: datetime}}}
"""
RULE = {
    "table": "tenders",
    "key": "id",
    "strategy": "last_wins",
    "cascade": True,
    "children": "replace",
}
DELETES = {"table": "deletions", "key": "ref", "order_by": "when"}


@pytest.fixture(scope="module")
def run_with(corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("tenders")

    def run_with(**rule):
        spec = TreeSpec.from_dict(yaml.safe_load(SPEC) | {"batching": {"dedup": RULE | rule}})
        report = run(spec, out, source=corpus / "placsp/*", trees=True)
        assert report.ok
        return out, {name: counts.rows for name, counts in report.tables.items()}

    return run_with


def test_the_latest_copy_of_each_tender_that_was_not_deleted(run_with):
    out, rows = run_with(order_by="updated", deletes=DELETES)
    assert rows == {
        "feeds": 11,
        "tenders": 4326,
        "deletions": 845,
        "cpv_codes": 5456,
        "results": 4267,
    }
    budget = open_store(out).table("tenders").select(pl.col("budget").sum()).collect().item()
    assert budget == Decimal("5032647867.23")
    trees = [etree.fromstring(data) for data in files_in(out / "trees").values()]
    assert (len(trees), sum(len(tree.findall("{*}entry")) for tree in trees)) == (11, 4326)
    assert verify(out).same == 11


def test_other_rules(run_with):
    assert run_with(order_by="updated")[1]["tenders"] == 4330
    assert run_with()[1]["results"] == 4264
    assert run_with(strategy="first_wins")[1]["results"] == 4222


def test_the_example_spec_reads_the_real_feeds(corpus, tmp_path):
    report = run(EXAMPLES / "tenders/spec.yaml", tmp_path, source=corpus / "placsp")
    assert (report.ok, report.rejects, report.tables["tenders"].rows) == (True, [], 4326)
