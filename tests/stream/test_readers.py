import re
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

import treespec_core
from tests.load.shop import Shop
from treespec_core.errors import TreespecError
from treespec_core.stream import Context, RecordReader, TableReader
from treespec_core.stream.table_reader import in_batches

PAGE = Path(__file__).parents[2] / "docs" / "stream.md"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("shop")).january()


@pytest.fixture
def context(shop):
    return Context(treespec_core.open_store(shop.out))


def records(context, size=10, **options):
    results = RecordReader(context, **options).get_batch(size)
    return [record for result in results for record in result.chunk]


def test_a_table_comes_in_batches_without_what_only_rebuilding_needs(context):
    results = list(TableReader(context, table="lines").get_batch(2))
    assert [result.chunk["item"].to_list() for result in results] == [["nail", "saw"], ["glue"]]
    assert [(r.batch_size, r.statistics) for r in results] == [
        (n, {"rows_read": n}) for n in (2, 1)
    ]
    assert "_layout" not in results[0].chunk


@pytest.mark.parametrize("size", [7_001, 50_000, 60_000])
def test_batches_are_full_across_reads(size):
    batches = list(in_batches(pl.LazyFrame({"n": range(120_001)}), size))
    assert {len(batch) for batch in batches[:-1]} == {size}
    assert pl.concat(batches)["n"].to_list() == list(range(120_001))


@pytest.mark.parametrize("size", [1, 10])
def test_records_are_whole_in_batches_of_any_size(context, size):
    a, b, c = records(context, size)
    assert (a["number"], a["total"], a["_file"]) == ("A", Decimal("10.5"), "01.json")
    assert a["buyer"]["owner"] == {"name": "Trust", "owner": {"name": "Crown", "owner": None}}
    assert [agent["name"] for agent in a["agents"]] == ["North", "South"]
    assert b["lines"] == [{"item": "glue", "count": 2, "order_number": "B"}]
    assert (c["lines"], c["buyer"]) == ([], None)


def test_adopted_children_follow_the_winners_own(tmp_path):
    shop = Shop(tmp_path)
    shop.spec["batching"]["dedup"]["children"] = "merge"
    context = Context(treespec_core.open_store(shop.january().february().out))
    [merged] = [record for record in records(context) if record["number"] == "B"]
    assert [line["item"] for line in merged["lines"]] == ["tape", "glue"]


def test_wrong_names_get_a_suggestion(context):
    for reader in (TableReader, RecordReader):
        with pytest.raises(TreespecError, match="did you mean 'orders'"):
            reader(context, table="order")
    with pytest.raises(TreespecError, match="did you mean 'total'"):
        TableReader(context, table="orders", columns=["totl"])


def test_the_pages_examples_print_what_it_says(shop, monkeypatch, capsys):
    monkeypatch.chdir(shop.folder)
    code = "".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^# (.*)", code, re.MULTILINE)
    assert len(Path("orders.jsonl").read_text().splitlines()) == 2


def test_a_column_named_like_a_member_is_kept_beside_it(tmp_path):
    shop = Shop(tmp_path)
    del shop.spec["nodes"]["Order"]["fields"]
    shop.spec["nodes"]["Order"]["children"]["lines"]["path"] = "rows"
    shop.receive("01", [{"number": "A", "lines": "one", "lines_": "x", "rows": [{"item": "saw"}]}])
    [order] = records(Context(treespec_core.open_store(shop.out)))
    assert (order["lines__"], order["lines_"], order["lines"][0]["item"]) == ("one", "x", "saw")


@pytest.mark.parametrize("size", [0, -1])
def test_a_batch_of_nothing_is_refused(context, size):
    with pytest.raises(ValueError, match="at least one item"):
        records(context, size)


def test_a_step_result_cannot_hide_a_table(tmp_path):
    shop = Shop(tmp_path).january()
    shop.derive("orders", pl.DataFrame({"n": [1]}))
    with pytest.raises(TreespecError, match="asset 'orders' is named like a table"):
        TableReader(Context(treespec_core.open_store(shop.out)), table="orders")
