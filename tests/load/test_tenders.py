"""The public tender pages, loaded when there are three and again when there are eleven."""

import re
import zipfile
from pathlib import Path

import polars as pl
import pytest
import yaml

from tests.load.test_databases import allowed
from treespec_core import TreeSpec, open_store, run
from treespec_core.load import load

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "tenders"
TENDERS = 4326
CHILDREN = {"cpv": "cpv_codes", "lots": "lots", "results": "results"}


@pytest.fixture(scope="module")
def stores(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tenders")
    pages = {path.name: path.read_bytes() for path in corpus.glob("placsp/*.atom")}
    for path in corpus.glob("placsp/*.zip"):
        with zipfile.ZipFile(path) as archive:
            pages |= {Path(name).name: archive.read(name) for name in archive.namelist()}
    assert len(pages) == 11
    data = yaml.safe_load((EXAMPLE / "spec.yaml").read_text())
    data["code_lists"]["contract_types"]["source"] = str(corpus / "codice/ContractCode-2.08.gc")
    for count in (3, 11):
        for name in sorted(pages)[:count]:
            (folder / name).write_bytes(pages[name])
        run(TreeSpec.from_dict(data, EXAMPLE), folder / str(count), source=f"{folder}/*.atom")
    return folder / "3", folder / "11"


def parquet(store, table):
    return pl.read_parquet(store / "tables" / f"{table}.parquet")


def test_a_database_ends_with_the_parquet_tables(stores, database):
    first, last = stores
    load(first, database.url)
    [(at_first,)] = database.sql("SELECT count(*) FROM tenders")
    assert 0 < at_first < TENDERS
    load(last, database.url)
    tenders = parquet(last, "tenders")
    totals = database.sql("SELECT count(*), sum(budget) FROM tenders")
    assert totals == [(TENDERS, tenders["budget"].sum())]
    for table in [*CHILDREN.values(), "winners"]:
        found = database.sql(f"SELECT _id, _parent_id FROM {table} ORDER BY 1")
        assert found == parquet(last, table).select("_id", "_parent_id").sort("_id").rows()
    keys = {"tenders PRIMARY KEY id", "results FOREIGN KEY tender_id"}
    assert allowed(database, keys) <= database.constraints()
    for name, rows in open_store(last).derived_tables().items():
        assert database.sql(f"SELECT count(*) FROM {name}") == [(len(rows.collect()),)]

    [query] = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/load.md").read_text(), re.DOTALL)
    spending = dict(database.sql(query))
    assert spending["Works"] == tenders.filter(contract_type="3")["budget"].sum() > 0
    assert spending["Services"] == tenders.filter(contract_type="2")["budget"].sum() > 0


@pytest.mark.servers
def test_an_index_ends_with_the_tenders_and_their_children(stores, index):
    for store in stores:
        assert load(store, index.url)["documents_refused"] == 0
    documents = index.documents()
    assert len(documents) == TENDERS
    assert set(documents) == set(parquet(stores[1], "tenders")["id"])
    for member, table in CHILDREN.items():
        assert sum(len(each[member]) for each in documents.values()) == len(parquet(store, table))
