"""What holds for both PostgreSQL and DuckDB."""

import signal
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import polars as pl
import pytest

from tests.load.shop import JANUARY, Shop
from treespec_core.load import LoadError, load

ORDERS = "SELECT number, total FROM orders ORDER BY 1"
IN_JANUARY = [("A", Decimal("10.5")), ("B", 2), ("C", 1)]
IN_FEBRUARY = [("A", Decimal("10.5")), ("B", Decimal("12345678901234567890.125")), ("D", 4)]
KEYS = {
    "feeds PRIMARY KEY _key",
    "orders PRIMARY KEY number",
    "orders UNIQUE _key",
    "orders FOREIGN KEY _parent_key",
    "lines PRIMARY KEY _key",
    "lines FOREIGN KEY _parent_key",
    "lines FOREIGN KEY order_number",
    "parties PRIMARY KEY _key",
    "cancellations PRIMARY KEY _key",
    "cancellations FOREIGN KEY _parent_key",
}
AWKWARD = ['"); DROP TABLE lines; --', "\\.", "\\N", "", " ", "a,b\r\n\\.\n", "%s $1 ?", "'ñ💡"]


def allowed(database, keys=KEYS):
    """DuckDB gets no foreign keys."""
    return {key for key in keys if database.is_postgres or "FOREIGN" not in key}


def columns(database, table):
    found = database.sql(
        f"SELECT column_name FROM information_schema.columns WHERE table_name = '{table}'"
    )
    return {name for (name,) in found}


def test_a_first_load_has_rows_keys_and_a_report(shop, database):
    heard = []
    statistics = shop.january().load(database.url, batch_size=2, task=heard.append)
    assert database.sql(ORDERS) == IN_JANUARY
    assert database.constraints() == allowed(database)
    assert columns(database, "lines") == {
        *("item", "count", "order_number"),
        *("_id", "_parent_id", "_file", "_line", "_key", "_parent_key", "_position"),
    }
    rows = 1 + 3 + 3 + 5
    assert (statistics["rows_read"], statistics["rows_written"]) == (rows, rows)
    assert statistics["keys"] == len(allowed(database))
    assert statistics["indexes"] == (5 if database.is_postgres else 0)
    assert sorted(batch["rows_written"] for batch in heard) == [1, 1, 1, 1, 2, 2, 2, 2]
    assert shop.warnings == []


def test_a_later_load_changes_rows_adds_columns_and_leaves_the_rest(shop, database):
    shop.january().load(database.url)
    database.sql("CREATE VIEW totals AS SELECT number, total, note FROM orders")
    database.sql("CREATE TABLE mine AS SELECT 7 AS n")
    database.sql("CREATE INDEX by_item ON lines (item)")
    shop.order_fields["label"] = "number"
    del shop.order_fields["note"]
    shop.february()
    for _ in range(2):
        shop.load(database.url, full=True)
        assert database.sql("SELECT number, total FROM totals ORDER BY 1") == IN_FEBRUARY
        assert database.sql("SELECT label FROM orders ORDER BY 1") == [("A",), ("B",), ("D",)]
        assert database.sql("SELECT item FROM lines ORDER BY 1") == [("nail",), ("saw",), ("tape",)]
        assert database.constraints() == allowed(database)
    assert database.sql("SELECT n FROM mine") == [(7,)]
    database.sql("DROP INDEX by_item")


def test_keys_come_and_go_with_the_rows(shop, database):
    shop.january().load(database.url)
    rule = shop.spec["batching"].pop("dedup")
    shop.receive("02", [{"number": "A"}, {"total": "3"}]).load(database.url)
    assert database.sql("SELECT count(*), count(number) FROM orders") == [(5, 4)]
    lost = {"orders PRIMARY KEY number", "orders UNIQUE _key", "lines FOREIGN KEY order_number"}
    assert database.constraints() == allowed(database) - lost | {"orders PRIMARY KEY _key"}
    assert 'primary key on "orders" ("number"): some values repeat' in shop.warnings[0]
    assert (
        shop.warnings[1:]
        == [
            'left out the foreign key on "lines" ("order_number") to "orders" ("number"):'
            " some values repeat there"
        ]
        * database.is_postgres
    )
    shop.spec["batching"]["dedup"] = rule
    shop.receive("02", []).load(database.url)
    assert database.constraints() == allowed(database)


def test_the_children_of_losing_copies_keep_their_foreign_key(shop, database):
    shop.spec["batching"]["dedup"] = {"table": "orders", "key": "number", "strategy": "last_wins"}
    statistics = shop.january().february().load(database.url)
    assert database.sql("SELECT count(*) FROM lines") == [(4,)]
    assert database.constraints() == allowed(database)
    assert statistics["keys_left_out"] == 0


def test_history_rejects_and_code_lists_are_loaded(shop, database):
    (shop.folder / "items.csv").write_text("code,name\nnail,Nail\nsaw,Saw\nglue,Glue\n")
    shop.spec["code_lists"] = {
        "items": {"source": "items.csv", "key": "code", "columns": "lines.item"}
    }
    shop.spec["batching"]["dedup"]["history"] = True
    shop.receive("01", [*JANUARY, {"number": "E", "total": "much"}]).load(database.url)
    assert database.sql("SELECT text FROM _rejects") == [("much",)]
    shop.february().load(database.url)
    coded = allowed(database, {"items PRIMARY KEY code", "lines FOREIGN KEY item"})
    assert coded <= database.constraints(), "though tape is in no list"
    assert database.sql("SELECT count(*) FROM orders_history WHERE number = 'B'") == [(2,)]
    assert {key for key in database.constraints() if "_history" in key} == allowed(
        database,
        {
            "orders_history PRIMARY KEY _key",
            "lines_history PRIMARY KEY _key",
            "lines_history FOREIGN KEY _parent_key",
            "parties_history PRIMARY KEY _key",
        },
    )


def test_every_type_arrives_as_itself(shop, database):
    values = {
        "flag": True,
        "count": -(2**63),
        "ratio": float("-inf"),
        "tiny": 5e-324,
        "amount": Decimal("0.000000000000000000000000000001"),
        "day": date(1, 2, 3),
        "clock": time(1, 2, 3, 4),
        "instant": datetime(2024, 1, 2, 3, 4, 5, 6, UTC),
        "local": datetime(2024, 1, 2, 3, 4, 5, 6),
        "span": timedelta(seconds=5, microseconds=1),
        "bytes": b"\0\\x",
        "list": ["a", None],
        "struct": {"a": 1},
        "nothing": None,
        "category": "c",
    }
    frame = pl.DataFrame([values, dict.fromkeys(values)]).cast({"category": pl.Categorical})
    shop.january().derive("sample", frame)
    for _ in range(2):
        shop.load(database.url, full=True)
        found = database.sql("SELECT * FROM sample ORDER BY flag")
        assert [row[:-1] for row in found] == [tuple(values.values()), (None,) * len(values)]


def test_values_stay_data(shop, database):
    orders = [{"number": str(n), "note": note} for n, note in enumerate([*AWKWARD, None])]
    shop.receive("01", orders).load(database.url)
    found = database.sql("SELECT note FROM orders ORDER BY number")
    assert [note for (note,) in found] == [*AWKWARD, None]


def test_names_stay_data(shop, database):
    names = [*AWKWARD, "select", "Case", "case", "xmin", "x" * 70 + "1", "x" * 70 + "2", "*", "^a$"]
    table = 'it\'s "100%s"; --'
    shop.january().derive(table, pl.DataFrame({name: [n] for n, name in enumerate(names)}))
    shop.spec["meta"]["name"] = "o'clock %s \\"
    shop.january()
    for _ in range(2):
        shop.load(f"{database.url}?schema=a%22%25s", full=True)
        found = database.sql('SELECT * FROM "a""%s"."it\'s ""100%s""; --"')
        assert [row[:-1] for row in found] == [tuple(range(len(names)))]
    assert any("the name '' is loaded as" in warning for warning in shop.warnings)


def test_a_column_can_change_its_type_and_a_table_that_is_gone_is_emptied(shop, database):
    shop.january().derive("extra", pl.DataFrame({"n": [1]}))
    shop.load(database.url)
    shop.derive("extra", None)
    for node in ("Order", "Cancellation"):
        shop.spec["nodes"][node]["fields"]["number"] = {"type": "int"}
    shop.receive("01", [{"number": 5, "total": "1", "lines": [{"item": "x"}]}]).load(database.url)
    assert database.sql(ORDERS) == [(5, 1)]
    assert database.constraints() == allowed(database) | {"extra PRIMARY KEY _key"}
    assert database.sql("SELECT n FROM extra") == []


@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_a_users_table_of_the_same_name_is_never_replaced(months, database, kind):
    database.sql(f"CREATE {kind} lines AS SELECT 7 AS n")
    with pytest.raises(LoadError, match="already has 'lines', which the spec 'shop' did not load"):
        load(months[0], database.url)
    assert database.sql("SELECT * FROM lines") == [(7,)]
    assert columns(database, "orders") == set()


def test_two_specs_share_a_schema(shop, database, tmp_path):
    other = Shop(tmp_path / "other")
    other.spec["meta"]["name"] = "other"
    other.spec["nodes"] = {"Feed": {"table": "others", "fields": {}}}
    del other.spec["batching"]["dedup"]
    shop.receive("00", [{"number": "A", "colour": "red"}])
    for store in (shop.january(), other.january(), shop, other):
        store.load(database.url)
    assert database.sql(ORDERS) == IN_JANUARY
    assert database.sql("SELECT count(*) FROM others") == [(1,)]
    assert database.sql("SELECT DISTINCT file FROM _unmapped") == [("00.json",)]
    assert database.sql("SELECT DISTINCT file FROM _unmapped_other") == [("01.json",)]


KILLED_LOAD = """
import os, signal, sys
from treespec_core.load import load

out, url, moment = sys.argv[1:]
die = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
batches = iter(range(4))
if moment == "streaming":
    load(out, url, batch_size=1, task=lambda _: next(batches, None) is None and die())
else:  # The warning about a key comes after the tables were replaced, and before the commit.
    load(out, url, warn=lambda message: "left out" in message and die())
"""


def test_a_killed_load_leaves_the_database_as_it_was(shop, database):
    shop.january().load(database.url)
    del shop.spec["batching"]["dedup"]
    shop.order_fields["label"] = "number"
    shop.february()
    for moment in ("streaming", "publishing"):
        killed = subprocess.run([sys.executable, "-c", KILLED_LOAD, shop.out, database.url, moment])
        assert killed.returncode == -signal.SIGKILL
        assert database.sql(ORDERS) == IN_JANUARY
        assert database.constraints() == allowed(database)
        assert "label" not in columns(database, "orders")
    shop.load(database.url)
    assert database.sql("SELECT count(label) FROM orders") == [(5,)]


def test_a_root_that_nests_in_itself(shop, database):
    parts = {"node": "Feed", "path": "orders", "cardinality": "many"}
    shop.spec["nodes"] = {"Feed": {"table": "parts", "fields": {}, "children": {"parts": parts}}}
    del shop.spec["batching"]["dedup"]
    shop.receive("01", [{"orders": [{}, {}]}])
    for _ in range(2):
        shop.load(database.url, full=True)
        joined = "SELECT count(*) FROM parts a JOIN parts b ON a._key = b._parent_key"
        assert database.sql(joined) == [(3,)]
    assert ("parts FOREIGN KEY _parent_key" in database.constraints()) == database.is_postgres


def test_step_results_of_odd_shapes(shop, database):
    shop.january().derive("bare", pl.DataFrame())
    shop.derive("Huge", pl.DataFrame({"n": [1]}))
    shop.load(database.url)
    shop.derive("Huge", None)
    shop.derive("huge", pl.DataFrame({"n": [2**100]}, {"n": pl.Int128}))
    shop.load(database.url)
    assert database.sql("SELECT n FROM huge") == [(2**100,)]


def test_a_table_whose_comment_was_changed_can_be_given_back(shop, database):
    shop.january().load(database.url)
    database.sql("COMMENT ON TABLE lines IS 'What was ordered.'")
    with pytest.raises(LoadError, match="start that with: ") as refusal:
        shop.load(database.url)
    mark = str(refusal.value).rpartition("with: ")[2]
    database.sql(f"COMMENT ON TABLE lines IS '{mark} What was ordered.'")
    shop.february().load(database.url)
    assert database.sql(ORDERS) == IN_FEBRUARY
