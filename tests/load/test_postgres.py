import logging
import secrets
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, time

import polars as pl
import psycopg
import pytest
from typer.testing import CliRunner

from tests.load.test_databases import IN_FEBRUARY, IN_JANUARY, KEYS, ORDERS
from tests.servers.postgres import PASSWORD
from treespec_core.cli import app
from treespec_core.load import LoadError, load

pytestmark = pytest.mark.servers


def test_join_columns_are_indexed(shop, postgresql):
    shop.spec["batching"]["dedup"]["history"] = True
    shop.january().load(postgresql.url)
    found = postgresql.sql(r"""
        SELECT tablename || substring(indexdef FROM '\(.*\)') FROM pg_indexes
        WHERE schemaname = 'public' AND indexdef NOT LIKE '%UNIQUE%'""")
    tables = ["orders", "lines", "parties", "cancellations", "lines_history", "parties_history"]
    by_key = {"lines(order_number)", "lines_history(order_number)", "orders_history(number)"}
    assert {name for (name,) in found} == by_key | {f"{table}(_parent_key)" for table in tables}


def test_readers_neither_wait_nor_make_the_load_wait_and_see_old_or_new(shop, postgresql):
    shop.january().load(postgresql.url)
    shop.february()
    with psycopg.connect(postgresql.url) as reader:
        reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        assert reader.execute(ORDERS).fetchall() == IN_JANUARY
        # The reader's transaction holds its locks, so any exclusive lock would time out.
        shop.load(f"{postgresql.url}?options=-c%20lock_timeout%3D2s")
        assert reader.execute(ORDERS).fetchall() == IN_JANUARY
        assert reader.execute("SELECT sum(count) FROM lines").fetchall() == [(6,)]
    assert postgresql.sql(ORDERS) == IN_FEBRUARY


def test_loads_at_once_take_turns(shop, postgresql):
    shop.january()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: load(shop.out, postgresql.url), range(3)))
    assert postgresql.sql(ORDERS) == IN_JANUARY
    assert postgresql.constraints() == KEYS


def test_a_users_foreign_key_that_does_not_cascade_is_not_broken(shop, postgresql):
    shop.january().load(postgresql.url)
    postgresql.sql("CREATE TABLE notes (number text REFERENCES orders)")
    postgresql.sql("INSERT INTO notes VALUES ('A'), ('C')")
    shop.load(postgresql.url)
    assert postgresql.sql("SELECT count(*) FROM notes") == [(2,)]
    with pytest.raises(LoadError, match=r"\(number\)=\(C\) is still referenced"):
        shop.february().load(postgresql.url)
    assert postgresql.sql(ORDERS) == IN_JANUARY
    assert "notes FOREIGN KEY number" in postgresql.constraints()


def test_a_view_that_forbids_a_new_type_is_named(shop, postgresql):
    shop.january().load(postgresql.url)
    postgresql.sql("CREATE VIEW spent AS SELECT sum(total) FROM orders")
    shop.order_fields["total"] = "total"
    with pytest.raises(LoadError, match="view spent depends on column"):
        shop.february().load(postgresql.url)
    assert postgresql.sql(ORDERS) == IN_JANUARY


def test_a_renamed_table_is_the_users(shop, postgresql):
    shop.january().load(postgresql.url)
    postgresql.sql("ALTER TABLE parties RENAME TO kept")
    shop.receive("01", []).load(postgresql.url)
    counts = "SELECT (SELECT count(*) FROM kept), (SELECT count(*) FROM parties)"
    assert postgresql.sql(counts) == [(5, 0)]


def test_what_postgresql_cannot_hold_is_reported(shop, postgresql):
    odd = {
        "text": ["a\0b", "c"],
        "clock": pl.Series([86_399_999_999_999, 1000]).cast(pl.Time),
        "moment": pl.Series([1999, 0]).cast(pl.Datetime("ns")),
        "category": pl.Series(["\0", "c"], dtype=pl.Categorical),
        "list": [["\\\0\0"], ["\\u0000"]],
        "ratios": [[{"n": 1, "ratio": float("nan")}], None],
    }
    shop.january().derive("odd", pl.DataFrame(odd))
    assert shop.load(postgresql.url)["cells_altered"] == 6
    assert postgresql.sql("SELECT text, clock, moment, category, list FROM odd ORDER BY 1") == [
        ("a\ufffdb", time.max, datetime(1970, 1, 1, 0, 0, 0, 1), "\ufffd", ["\\\ufffd\ufffd"]),
        ("c", time(0, 0, 0, 1), datetime(1970, 1, 1), "c", ["\\u0000"]),
    ]
    assert "table 'odd': altered 6 cell(s), such as in column 'text'" in shop.warnings[0]


def test_an_altered_cell_gives_status_1_and_keys_are_never_merged(shop, postgresql):
    shop.receive("01", [{"number": "a\0"}])
    done = CliRunner().invoke(app, ["load", str(shop.out), postgresql.url])
    assert done.exit_code == 1
    assert "column 'number' (01.json" in " ".join(done.stderr.split())
    with pytest.raises(LoadError, match="values of the key 'number' in table 'orders' would"):
        shop.receive("02", [{"number": "a\ufffd"}]).load(postgresql.url)
    assert postgresql.sql("SELECT count(*) FROM orders") == [(1,)]


def test_a_table_that_is_too_wide_is_named(shop, postgresql):
    shop.january().derive("wide", pl.DataFrame({f"c{n}": [n] for n in range(1600)}))
    with pytest.raises(LoadError, match="table 'wide' has 1601 columns"):
        shop.load(postgresql.url)


@pytest.mark.parametrize("loaded_before", [False, True])
def test_a_value_too_long_for_an_index_costs_only_the_index(shop, postgresql, loaded_before):
    if loaded_before:
        shop.january().load(postgresql.url)
    shop.receive("01", [{"number": secrets.token_hex(4000), "lines": [{}]}]).load(postgresql.url)
    assert postgresql.sql("SELECT length(order_number) FROM lines") == [(8000,)]
    assert "too long for an index" in shop.warnings[0]


@pytest.mark.parametrize("wrong", ["hush-hush", "hush%zzhush", "hush@hush", "hush/hush", "[hush#"])
def test_a_wrong_password_is_in_no_message(shop, postgresql, caplog, wrong):
    caplog.set_level(logging.DEBUG)
    url = postgresql.url.replace(PASSWORD, wrong)
    with pytest.raises(LoadError, match=r"authentication failed|ambiguous") as failure:
        shop.january().load(url)
    assert "hush" not in "".join(traceback.format_exception(failure.value)) + caplog.text
