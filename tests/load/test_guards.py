"""What a load refuses to take away."""

import shutil
from dataclasses import dataclass
from datetime import timedelta

import polars as pl
import pytest
from typer.testing import CliRunner

from tests.load.shop import Shop
from treespec_core import TreeSpec, run
from treespec_core.cli import app
from treespec_core.load import LoadError, load

FOREIGN = "came from another store, and this one has no file in common"


@dataclass
class Target:
    url: str
    numbers: object
    forget: object
    """Leaves it as version 0.1.0 would have."""


def drop_notes(database):
    for name in ("feeds", "orders", "lines", "parties", "cancellations"):
        mark = f'Treespec loads "{name}" from the spec "shop".'
        database.sql(f"COMMENT ON TABLE {name} IS '{mark}'")


@pytest.fixture(
    params=["duck", *(pytest.param(n, marks=pytest.mark.servers) for n in ("postgresql", "index"))]
)
def target(request):
    it = request.getfixturevalue(request.param)
    if request.param == "index":
        return Target(
            it.url,
            lambda: sorted(it.documents()),
            lambda: it.client.indices.put_mapping(index=it.name, body={"_meta": {}}),
        )
    return Target(
        it.url,
        lambda: [number for (number,) in it.sql("SELECT number FROM orders ORDER BY 1")],
        lambda: drop_notes(it),
    )


def numbered(*numbers):
    return [{"number": number} for number in numbers]


def test_another_store_with_the_same_name_and_file_key_needs_replace(shop, target, tmp_path):
    shop.receive("data", numbered("A")).load(target.url)
    other = Shop(tmp_path / "other").receive("data", numbered("Z"))
    with pytest.raises(LoadError, match=FOREIGN):
        other.load(target.url)
    assert target.numbers() == ["A"]
    assert CliRunner().invoke(app, ["load", str(other.out), target.url, "--replace"]).exit_code == 0
    other.load(target.url)
    with pytest.raises(LoadError, match=FOREIGN):
        shop.load(target.url)
    assert target.numbers() == ["Z"]


def test_a_store_carries_on_when_its_files_change_or_it_is_made_anew(shop, target, tmp_path):
    shop.receive("01", numbered("A")).load(target.url)
    (shop.folder / "in/01.json").unlink()
    shop.receive("02", numbered("B"), prune=True).load(target.url)
    shutil.rmtree(shop.out)
    shop.receive("02", numbered("edited")).load(target.url)
    Shop(tmp_path / "moved").receive("renamed", numbered("edited")).load(target.url)
    assert target.numbers() == ["edited"]


def test_a_store_with_no_rows_empties_nothing_and_holds_nothing_up(shop, target, tmp_path):
    empty = Shop(tmp_path / "empty")
    (empty.folder / "in/01.json").write_text("{")
    run(TreeSpec.from_dict(empty.spec, empty.folder), empty.out)
    empty.load(target.url)
    shop.january().load(target.url)
    with pytest.raises(LoadError, match=FOREIGN):
        empty.load(target.url)
    assert target.numbers() == ["A", "B", "C"]


def test_what_the_first_release_loaded_goes_by_its_rows(shop, target, tmp_path):
    shop.january().load(target.url)
    target.forget()
    with pytest.raises(LoadError, match=FOREIGN):
        Shop(tmp_path / "other").receive("data", numbered("Z")).load(target.url)
    shop.february().load(target.url)
    assert target.numbers() == ["A", "B", "D"]


@pytest.mark.parametrize("kind", ["parquet", "csv", "ndjson"])
def test_a_file_that_is_no_database_is_refused(months, tmp_path, kind):
    path = tmp_path / f"data.{kind}"
    getattr(pl.DataFrame({"n": [1]}), f"write_{kind}")(path)
    before = path.read_bytes()
    with pytest.raises(LoadError, match="is not a DuckDB database"):
        load(months[0], f"duckdb:///{path}")
    assert path.read_bytes() == before


def test_duckdb_keeps_nanoseconds_or_counts_the_cell(shop, duck):
    nanoseconds = pl.Series([1001])
    types = {"clock": pl.Time, "moment": pl.Datetime("ns"), "span": pl.Duration("ns")}
    shop.january().derive("fine", pl.DataFrame({c: nanoseconds.cast(t) for c, t in types.items()}))
    assert shop.load(duck.url)["cells_altered"] == 1
    assert duck.sql("SELECT clock::text, moment::text, span FROM fine") == [
        ("00:00:00.000001001", "1970-01-01 00:00:00.000001001", timedelta(microseconds=1))
    ]
