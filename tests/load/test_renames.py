"""A spec's `was` renames what was loaded."""

import pytest

from tests.load.conftest import on_servers
from tests.load.test_every_destination import counts, load_until
from treespec_core import open_store
from treespec_core.load.databases.duckdb_names import with_new_names


def rename(shop):
    """Orders become purchases, their number a code, and their note a remark."""
    order = shop.spec["nodes"]["Order"]
    order |= {"table": "purchases", "was": "orders", "primary_key": ["code"]}
    shop.order_fields["code"] = {"path": shop.order_fields.pop("number"), "was": "number"}
    shop.order_fields["remark"] = shop.order_fields.pop("note") | {"was": "note"}
    order["children"]["lines"]["join_key"] = {"order_number": "code"}
    shop.spec["batching"]["dedup"] |= {"table": "purchases", "key": ["code"]}
    return shop.january()


def test_in_a_database_all_that_users_added_follows(shop, database):
    shop.spec["batching"]["dedup"]["history"] = True
    shop.january().load(database.url)
    database.sql("""
        ALTER TABLE orders ADD COLUMN seen text; UPDATE orders SET seen = number;
        CREATE INDEX by_note ON orders (lower(note));
        CREATE TABLE notes (note text, number text REFERENCES orders (number));
        INSERT INTO notes VALUES ('mine', 'B')""")
    # Three parties, and their history, have the name in `_parent_table`.
    assert counts(rename(shop).load(database.url)) == (0, 6, 0)
    found = database.sql(
        "SELECT code, seen, remark, note FROM purchases JOIN notes ON number = code"
    )
    assert found == [("B", "B", None, "mine")]
    assert {"purchases PRIMARY KEY code", "notes FOREIGN KEY number"} <= database.constraints()
    assert not [key for key in database.constraints() if key.startswith("orders")]
    database.sql("DROP INDEX by_note; UPDATE purchases SET seen = NULL")
    shop.february().load(database.url)
    database.assert_holds(open_store(shop.out))


@pytest.mark.parametrize("name", ["delta", "iceberg", *on_servers("delta_s3")])
def test_in_a_lake_a_users_column_follows_whenever_the_load_is_killed(request, name, shop):
    lake = request.getfixturevalue(name)
    shop.january().load(lake.url)
    lake.add_seen("B")
    snapshot = open_store(rename(shop).out)
    for _ in range(2):
        load_until(0, snapshot, lake.url)
    assert shop.load(lake.url)["rows_inserted"] == 0
    purchases = lake.frame("purchases")
    assert purchases.filter("seen")["code"].to_list() == ["B"]
    assert {"number", "note"}.isdisjoint(purchases.columns)
    assert lake.frame("lines").height == 3


@pytest.mark.servers
def test_an_index_takes_the_documents_of_the_old_name_for_its_own(shop, index):
    shop.january().load(index.url)
    assert counts(rename(shop).february().load(index.url)) == (1, 2, 1)
    found = {(each["code"], each["_origin"]) for each in index.documents().values()}
    assert found == {(code, "shop/purchases") for code in "ABD"}


@pytest.mark.servers
def test_a_table_in_parts_is_renamed_with_its_view(shop, postgresql):
    wide = {f"c{n}": "x" * 22 for n in range(420)}
    shop.order_fields.update({name: name for name in wide})
    shop.receive("00", [{"number": "W", **wide}]).january().load(postgresql.url)
    postgresql.sql("CREATE VIEW mine AS SELECT number, c419 FROM orders")
    shop.order_fields["last"] = {"path": shop.order_fields.pop("c419"), "was": "c419"}
    assert counts(rename(shop).load(postgresql.url)) == (0, 3, 0)
    postgresql.assert_holds(open_store(shop.out))
    assert postgresql.sql("SELECT number FROM mine WHERE c419 IS NOT NULL") == [("W",)]
    assert postgresql.sql("SELECT 1 FROM pg_tables WHERE tablename LIKE 'orders%'") == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            """CREATE INDEX "a ON t(n)" ON s.T((n(N)), ((n || 'n')), m);""",
            """CREATE INDEX "a ON t(n)" ON s."u""v"((n("x")), (("x" || 'n')), m);""",
        ),
        (
            "CREATE TABLE c(n INT DEFAULT('REFERENCES t(n)'), FOREIGN KEY (n) REFERENCES t(n, m),"
            " FOREIGN KEY (n) REFERENCES other(n));",
            "CREATE TABLE c(n INT DEFAULT('REFERENCES t(n)'), FOREIGN KEY (n) REFERENCES"
            ' "u""v"("x", m), FOREIGN KEY (n) REFERENCES other(n));',
        ),
    ],
)
def test_only_the_references_in_a_users_sql_are_renamed(before, after):
    assert with_new_names(before, "t", 'u"v', {"n": "x"}) == after
