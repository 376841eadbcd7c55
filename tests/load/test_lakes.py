"""Delta Lake and Iceberg. Polars reads the rows back."""

import os
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from deltalake import write_deltalake

from tests.load.targets import DeltaFolder
from tests.load.test_every_destination import LAKE_COMMITS, after_each, counts
from tests.servers.s3 import proxy_for
from tests.workbench import treespec
from treespec_core import open_store
from treespec_core.load import LoadError, load
from treespec_core.load.lakes import comparison


def test_no_child_is_ever_without_its_parent(shop, delta):
    """The order of the commits is the same for both formats."""
    nodes = shop.spec["nodes"]
    nodes["Party"]["children"] = {"site": {"node": "Site", "path": "site", "cardinality": "one"}}
    back = {"party": {"node": "Party", "path": "party", "cardinality": "one"}}
    nodes["Site"] = {"table": "sites", "fields": {}, "children": back}

    def order(number):
        buyer = {"name": "a", "site": {"party": {"name": "b", "site": {}}}}
        return {"number": number, "lines": [{"item": "x"}], "buyer": buyer}

    shop.receive("01", [order("gone"), order("moved")]).load(delta.url)
    (shop.folder / "in/01.json").unlink()
    shop.receive("02", [order("moved"), order("new")], prune=True)
    seen = []

    def look():
        tables = [delta.frame(name) for name in ("feeds", "orders", "lines", "parties", "sites")]
        keys = {key for table in tables for key in table["_key"]}
        seen.append({key for table in tables[1:] for key in table["_parent_key"]} - keys)

    with after_each(LAKE_COMMITS, look):
        shop.load(delta.url)
    assert len(seen) > 10
    assert not any(seen)
    delta.assert_holds(open_store(shop.out))


def test_your_column_outlives_updates_and_new_types_and_a_restore_is_noticed(shop, lake):
    shop.january().load(lake.url)
    lake.add_seen("B")
    shop.load(lake.url)
    january = lake.footprint()
    shop.spec["nodes"]["Line"]["fields"]["count"]["type"] = "decimal"
    for _ in range(2):
        assert counts(shop.february().load(lake.url))[2] == 2
        assert lake.frame("orders").sort("number").select("total", "seen").rows() == [
            (Decimal("10.5"), None),
            (Decimal("12345678901234567890.125"), True),
            (4, None),
        ]
        assert lake.frame("lines").schema["count"].is_decimal()
        assert counts(shop.load(lake.url)) == (0, 0, 0)
        lake.restore(january)


def test_every_type_arrives_as_itself_or_the_nearest(shop, lake):
    same = {
        "flag": True,
        "count": -(2**63),
        "ratio": float("-inf"),
        "amount": Decimal("0.000000000000000000000000000001"),
        "day": date(1, 2, 3),
        "instant": datetime(2024, 1, 2, 3, 4, 5, 6, UTC),
        "local": datetime(2024, 1, 2, 3, 4, 5, 6),
        "bytes": b"\0\\x",
        "list": ["a", None],
        "struct": {"a": 1},
        "nothing": None,
        "category": "c",
        "huge": 2**63,
        "Select": "a\0b",
    }
    other = {"span": timedelta(seconds=5), "clock": time(1, 2, 3, 4), "a.`b` *": 1001}
    types = {"category": pl.Categorical, "huge": pl.UInt64, "a.`b` *": pl.Datetime("ns")}
    frame = pl.DataFrame([same | other, dict.fromkeys(same | other)]).cast(types)
    shop.january().derive("sample", frame.tail(1))
    shop.load(lake.url)
    shop.derive("sample", frame.head(1))
    assert shop.load(lake.url)["cells_altered"] == 1
    clock = "01:02:03.000004" if isinstance(lake, DeltaFolder) else other["clock"]
    nearest = (5_000_000, clock, datetime(1970, 1, 1, 0, 0, 0, 1))
    assert lake.frame("sample").drop("_key").rows() == [(*same.values(), *nearest)]
    assert counts(shop.load(lake.url, full=True)) == (0, 0, 0)


def test_rows_that_another_writer_added_are_removed(months, lake):
    load(months[0], lake.url)
    strays = lake.frame("lines").with_columns(item=pl.lit("stray"), _key=pl.col("_key").shift())
    if isinstance(lake, DeltaFolder):
        write_deltalake(lake.table("lines"), strays, mode="append")
    else:
        lake.table("lines").append(strays.to_arrow())
    load(months[0], lake.url)
    lake.assert_holds(months[0])


@pytest.mark.parametrize("is_first", [True, False])
def test_of_two_loads_at_once_one_fails_and_no_row_is_doubled(months, lake, is_first):
    january, february = months
    if not is_first:
        load(january, lake.url)
    others = [february]

    def overtake():
        if others:
            load(others.pop(), lake.url)

    with after_each(LAKE_COMMITS, overtake), pytest.raises(LoadError, match="another load"):
        load(february, lake.url)
    lake.assert_holds(february)
    assert counts(load(february, lake.url)) == (0, 0, 0)


@pytest.mark.servers
def test_an_error_of_the_bucket_is_plain_text(shop, delta_s3):
    with pytest.raises(LoadError, match=r"S3 error: Error performing list.*404") as failure:
        shop.january().load("delta+s3://no-such-bucket/lake")
    assert "\x1b" not in str(failure.value)


@pytest.mark.servers
def test_throttling_and_a_lost_answer_of_the_bucket_double_no_row(shop, delta_s3, s3):
    """The load is a process of its own, since it would keep the proxy's threads from running."""
    commit, requests = "lines/_delta_log/00000000000000000001.json", []

    def throttle_once(method, path):
        requests.extend([path] * (method == "PUT" and commit in path))
        return 503 if requests == [path] and method == "PUT" else None

    def lose_the_next_answer(method, path):
        return method == "PUT" and requests == [path, path]

    with proxy_for(s3) as proxy:
        proxy.before, proxy.after = throttle_once, lose_the_next_answer
        environment = os.environ | {"AWS_ENDPOINT_URL": proxy.url}
        done = treespec("load", shop.january().out, delta_s3.url, env=environment)
    assert (len(requests), done.returncode) == (3, 2)
    assert "load again" in done.stderr
    shop.load(delta_s3.url)
    delta_s3.assert_holds(open_store(shop.out))


def test_a_data_file_that_is_gone_is_an_error_of_the_load(months, delta):
    load(months[0], delta.url)
    Path(delta.table("orders").file_uris()[0]).unlink()
    with pytest.raises(LoadError, match="not found"):
        load(months[0], delta.url, full=True)


def test_tidying_up_keeps_the_version(shop, delta):
    shop.january().load(delta.url)
    shop.receive("02", [{"number": "Z"}]).load(delta.url)
    assert delta.table("orders").optimize.compact()["numFilesRemoved"] == 2
    delta.table("orders").vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert shop.load(delta.url)["tables_compared"] == 0
    assert delta.table("orders").transaction_version("treespec") == 2


@pytest.mark.parametrize("is_table", [True, False])
def test_what_is_not_the_specs_is_never_replaced(months, delta, is_table):
    mine, folder = pl.DataFrame({"n": [7]}), Path(delta.root, "lines")
    folder.mkdir(parents=True)
    write_deltalake(folder, mine) if is_table else mine.write_parquet(folder / "mine.parquet")
    with pytest.raises(LoadError, match="already has 'lines', which the spec 'shop' did not load"):
        load(months[0], delta.url)
    assert [path.name for path in folder.parent.iterdir()] == ["lines"]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("delta://host/lake", "write delta:///"),
        ("delta:///no/such/lake", "there is no folder"),
        ("delta:///My%2520Lake", "cannot read a folder whose path has '%20'"),
        ("delta+s3://key:hush@bucket/lake", "put credentials in AWS_"),
        ("iceberg://mine", "write iceberg://CATALOG/namespace"),
        ("iceberg://unheard_of/shop", "PYICEBERG_CATALOG__UNHEARD_OF__URI"),
    ],
)
def test_a_wrong_address_is_explained(months, tmp_path, monkeypatch, url, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LoadError, match=message) as failure:
        load(months[0], url)
    assert "hush" not in str(failure.value)


def test_a_comparison_in_buckets(monkeypatch):
    monkeypatch.setattr(comparison, "ROWS_A_BUCKET", 10)
    held = pl.DataFrame({"_key": [str(n) for n in range(50)], "a": "x", "b": "y"})
    rows = {row["_key"]: row for row in held.to_dicts()}
    del rows["7"]
    rows["8"] |= {"a": "y", "b": "x"}
    rows["9"] |= {"a": None}
    rows["new"] = {"_key": "new", "a": None, "b": None}
    changes = comparison.compare([pl.LazyFrame(list(rows.values()))], held.iter_slices(7))
    assert pl.concat(changes).collect().rows() == [
        ("8", "y", "x", "update"),
        ("9", None, "y", "update"),
        ("new", None, None, "insert"),
        ("7", None, None, "delete"),
    ]
