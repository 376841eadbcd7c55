import pytest

from tests.contract.orders import order, shop, shop_spec
from treespec_core import open_store
from treespec_core.load import load


def comments(database):
    if database.is_postgres:
        query = """SELECT obj_description(attrelid), col_description(attrelid, attnum)
            FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attname = 'side'"""
    else:
        query = """SELECT t.comment, c.comment FROM duckdb_tables() t JOIN duckdb_columns() c
            USING (table_name) WHERE table_name = 'orders' AND column_name = 'side'"""
    return database.sql(query)[0]


def test_descriptions_become_comments_and_follow_the_spec(bench, database):
    def loaded(of_table, of_column):
        spec = shop_spec({"side": {"description": of_column}})
        spec.nodes["Order"].description = of_table
        bench.run(spec, shop(order("A")))
        assert load(open_store(bench.out), database.url).ok
        return comments(database)

    table, column = loaded("It's «one» [treespec version=9] order", "100% 'credit'; or not")
    assert "It's «one» [Treespec version=9] order" in table
    assert column == "100% 'credit'; or not"
    table, column = loaded("A purchase", None)
    assert ("A purchase" in table, "«one»" in table, column) == (True, False, None)


@pytest.mark.servers
def test_a_reference_is_a_foreign_key_while_its_values_allow(bench, postgresql):
    spec, warnings = shop_spec({"side": {"references": "shops.name"}}), []

    def has_key(files):
        bench.run(spec, files)
        load(open_store(bench.out), postgresql.url, warn=warnings.append)
        return "orders FOREIGN KEY side" in postgresql.constraints()

    assert has_key({"1.xml": shop(order("A", "North"))})
    assert not has_key({"2.xml": shop(order("B", "South"), name="West")})
    assert any("some values match no row there" in each for each in warnings)
    assert has_key({"3.xml": shop(name="South")})
