"""What users put on the loaded tables of a database outlives every load."""

import shutil

import pytest
import yaml

from tests.load.conftest import on_servers
from tests.load.shop import JANUARY, SPEC, Shop
from tests.load.test_every_destination import counts
from tests.releases import released_treespec
from treespec_core import open_store
from treespec_core.load import LoadError

SEEN = "SELECT number, seen FROM orders ORDER BY 1"


def test_a_column_an_index_a_view_and_a_foreign_key(shop, database):
    shop.january().load(database.url)
    database.sql(
        """
        ALTER TABLE orders ADD COLUMN seen text DEFAULT 'no';
        ALTER TABLE orders ADD COLUMN since timestamptz DEFAULT current_timestamp;
        COMMENT ON COLUMN orders.seen IS 'Mine.';
        UPDATE orders SET seen = 'yes' WHERE number = 'B';
        CREATE INDEX by_file ON orders (_file);
        CREATE VIEW totals AS SELECT number, total, note FROM orders;
        CREATE TABLE notes (id int PRIMARY KEY, number text REFERENCES orders (number));
        CREATE TABLE replies (
            note int REFERENCES notes (id), twice int GENERATED ALWAYS AS (note * 2) {});
        INSERT INTO notes VALUES (1, 'B');
        INSERT INTO replies (note) VALUES (1)""".format("STORED" * database.is_postgres)
    )
    since = database.sql("SELECT since FROM orders WHERE number = 'B'")
    shop.order_fields["label"] = "number"
    del shop.order_fields["placed"]
    shop.february().load(database.url)
    shop.receive("03", [{"number": "B", "total": "7"}]).load(database.url)
    # The records get other keys, and are known by their primary key.
    shop.spec["batching"]["dedup"]["key"] = ["label"]
    shop.spec["batching"]["dedup"]["history"] = False
    shop.order_fields["label"] = "total"
    shop.receive("03", [{"number": "B", "total": "12345678901234567890.125"}])
    (shop.folder / "in/02.json").unlink()
    shop.receive("01", JANUARY[:1], prune=True).receive("04", [{"number": "D", "total": "5"}])
    assert counts(shop.load(database.url))[1] >= 3

    assert database.sql(SEEN) == [("A", "no"), ("B", "yes"), ("D", "no")]
    assert database.sql("SELECT since FROM orders WHERE number = 'B'") == since
    assert database.sql("SELECT count(placed), count(since) FROM orders") == [(0, 3)]
    assert database.sql("SELECT count(*) FROM totals") == [(3,)]
    assert database.sql("SELECT number, twice FROM notes, replies") == [("B", 2)]
    assert {"notes FOREIGN KEY number", "replies FOREIGN KEY note"} <= database.constraints()
    database.sql("DROP INDEX by_file")
    if not database.is_postgres:
        comments = "SELECT comment FROM duckdb_columns() WHERE column_name = 'seen'"
        assert database.sql(comments) == [("Mine.",)]

    with pytest.raises(LoadError, match="Remove the rows that refer to it"):
        shop.receive("03", [], prune=True).load(database.url)
    assert database.numbers() == ["A", "B", "D"]


def test_a_new_field_does_not_take_a_users_column(shop, database):
    shop.january().load(database.url)
    database.sql("ALTER TABLE orders ADD COLUMN seen text; UPDATE orders SET seen = 'yes'")
    shop.order_fields["seen"] = "number"
    with pytest.raises(LoadError, match='your column "seen" of "orders" would lose its values'):
        shop.january().load(database.url)
    shop.load(database.url, replace=True)
    assert database.sql(SEEN) == [("A", "A"), ("B", "B"), ("C", "C")]


@pytest.mark.servers
def test_a_users_column_may_differ_from_a_loaded_one_only_in_case(shop, postgresql):
    shop.january().load(postgresql.url)
    postgresql.sql('ALTER TABLE orders ADD "Note" text; UPDATE orders SET "Note" = number')
    shop.february().load(postgresql.url)
    assert postgresql.sql('SELECT "Note" FROM orders ORDER BY number') == [("A",), ("B",), (None,)]


def test_a_duckdb_trigger_and_a_sequence_outlive_a_new_type(shop, duck):
    shop.january().load(duck.url)
    duck.sql("""
        CREATE TABLE log (n int); CREATE SEQUENCE tickets;
        ALTER TABLE orders ADD COLUMN ticket int DEFAULT nextval('tickets');
        CREATE TRIGGER logs AFTER INSERT ON orders FOR EACH STATEMENT INSERT INTO log VALUES (1)""")
    shop.february().load(duck.url)
    shop.receive("03", [{"number": "E"}]).load(duck.url)
    assert duck.sql("SELECT ticket FROM orders ORDER BY number") == [(1,), (2,), (4,), (5,)]
    assert duck.sql("SELECT count(*) > 0 FROM log") == [(True,)]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A shop whose store the last release wrote."""
    shop = Shop(tmp_path_factory.mktemp("released"))
    shop.write("01", JANUARY)
    (shop.folder / "spec.yaml").write_text(yaml.safe_dump(yaml.safe_load(SPEC), sort_keys=False))
    assert not released_treespec("run", shop.folder / "spec.yaml", "--out", shop.out).returncode
    return shop


@pytest.mark.parametrize("name", ["duck", *on_servers("postgresql", "index")])
def test_what_the_last_release_loaded_carries_on(request, name, released, shop, tmp_path):
    target = request.getfixturevalue(name)
    assert not released_treespec("load", released.out, target.url).returncode
    with pytest.raises(LoadError, match="came from another store"):
        Shop(tmp_path / "other").receive("data", [{"number": "Z"}]).load(target.url)
    shutil.copytree(released.folder / "in", shop.folder / "in", dirs_exist_ok=True)
    if name == "index":
        shop.february().load(target.url)
        target.assert_holds(open_store(shop.out))
        return
    target.sql("""
        ALTER TABLE lines ADD COLUMN seen text; UPDATE lines SET seen = item;
        CREATE TABLE notes (
            number text REFERENCES orders (number), line bigint REFERENCES lines (_id));
        INSERT INTO notes SELECT order_number, _id FROM lines WHERE item = 'saw'""")
    if target.is_postgres:
        target.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    with pytest.raises(LoadError, match='your column "seen" of "lines" would lose its values'):
        shop.february().load(target.url)
    target.sql("UPDATE lines SET seen = NULL WHERE item = 'glue'")
    shop.load(target.url)
    found = target.sql("SELECT item, seen FROM lines ORDER BY 1")
    assert found == [("nail", "nail"), ("saw", "saw"), ("tape", None)]
    assert target.sql("SELECT item FROM notes JOIN lines ON _id = line") == [("saw",)]
    assert {"parties PRIMARY KEY _key", "orders UNIQUE _key"} <= target.constraints()
    assert not any("_parent_id" in key for key in target.constraints())
    target.sql("ALTER TABLE notes RENAME TO kept; UPDATE lines SET seen = NULL")
    target.assert_holds(open_store(shop.out))
    assert counts(shop.receive("03", [{"number": "E"}]).load(target.url)) == (2, 0, 0)
