"""Later loads of PostgreSQL work wherever the first did."""

import json
import uuid

import psycopg
import pytest

from tests.load.shop import JANUARY
from tests.load.test_every_destination import counts
from tests.servers.postgres import PASSWORD, USER
from treespec_core import open_store

pytestmark = pytest.mark.servers


def new_role(database):
    name = f"role_{uuid.uuid4().hex}"
    database.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    database.sql(f"GRANT CREATE ON SCHEMA public TO {name}")
    return name, database.url.replace(f"//{USER}:", f"//{name}:")


def test_with_a_plain_role_a_publication_and_another_roles_foreign_keys(shop, postgresql):
    (_, url), (analyst, analysts_url) = new_role(postgresql), new_role(postgresql)
    postgresql.sql(f"REVOKE TEMP ON DATABASE {url.rpartition('/')[2]} FROM PUBLIC")
    postgresql.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    shop.receive("01", [*JANUARY, {"number": "E", "total": "much"}]).load(url)
    postgresql.sql(f"""
        GRANT SELECT, REFERENCES ON orders, lines TO {analyst};
        CREATE TABLE log (what text); GRANT INSERT ON log TO PUBLIC;
        CREATE FUNCTION logs() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO log VALUES (TG_OP || ' ' || coalesce(NEW.number, OLD.number)); RETURN NULL;
        END $$;
        CREATE TRIGGER logs AFTER INSERT OR UPDATE OR DELETE ON orders
            FOR EACH ROW EXECUTE FUNCTION logs()""")
    with psycopg.connect(analysts_url, autocommit=True) as mine:
        mine.execute("""
            CREATE TABLE notes (number text PRIMARY KEY REFERENCES orders ON DELETE CASCADE);
            CREATE TABLE tags (
                item text PRIMARY KEY, line text REFERENCES lines ON DELETE SET NULL);
            INSERT INTO notes SELECT number FROM orders;
            INSERT INTO tags SELECT item, _key FROM lines""")
        shop.receive("01", JANUARY).february().load(url)
        assert mine.execute("SELECT * FROM notes ORDER BY 1").fetchall() == [("A",), ("B",)]
        assert mine.execute("SELECT item FROM tags WHERE line IS NULL").fetchall() == [("glue",)]
        assert mine.execute("SELECT count(*) FROM orders").fetchall() == [(3,)]
    logged = [what for (what,) in postgresql.sql("SELECT * FROM log ORDER BY 1")]
    assert logged == ["DELETE C", "DELETE E", "INSERT D", "UPDATE B"]
    assert postgresql.sql("SELECT count(*) FROM _rejects") == [(0,)]

    del shop.spec["batching"]["dedup"]
    postgresql.sql("DROP TABLE notes")
    shop.january().load(url)
    postgresql.assert_holds(open_store(shop.out))
    leftovers = "SELECT 1 FROM pg_class WHERE relpersistence = 'u' OR relreplident = 'f'"
    assert postgresql.sql(leftovers) == []


def test_a_cascade_spares_a_row_that_has_moved_to_another_parent(shop, postgresql):
    shop.january().load(postgresql.url)
    postgresql.sql("""
        ALTER TABLE orders ADD FOREIGN KEY (_parent_key) REFERENCES feeds ON DELETE CASCADE;
        CREATE TABLE notes AS SELECT number FROM orders;
        ALTER TABLE notes ADD FOREIGN KEY (number) REFERENCES orders ON DELETE CASCADE""")
    (shop.folder / "in/01.json").unlink()
    shop.receive("02", JANUARY[:2], prune=True).load(postgresql.url)
    assert postgresql.sql("SELECT * FROM notes ORDER BY 1") == [("A",), ("B",)]


def test_an_unknown_code_gets_a_marked_row_and_keeps_the_foreign_key(shop, postgresql):
    def listed(*codes):
        (shop.folder / "items.csv").write_text("code,name\n" + "".join(f"{c},It\n" for c in codes))
        shop.january().load(postgresql.url)
        assert "lines FOREIGN KEY item" in postgresql.constraints()
        return postgresql.sql("SELECT code, name FROM items WHERE _unknown ORDER BY 1")

    items = {"source": "items.csv", "key": "code", "columns": "lines.item"}
    shop.spec["code_lists"] = {"items": items}
    assert listed("nail") == [("glue", None), ("saw", None)]
    shop.february()
    assert listed("nail", "saw") == [("tape", None)]
    assert listed("saw", "tape") == [("nail", None)]


@pytest.mark.parametrize("was_narrow", [False, True])
def test_rows_too_wide_for_a_page_are_split_under_a_view(shop, postgresql, was_narrow):
    names = [f"c{n}" for n in range(420)]
    shop.order_fields.update({name: name for name in names})
    shop.order_fields["total"]["scale"] = 2
    full = {name: f"{name:-<22}" for name in names}
    first = {name: json.dumps(full) for name in names} if was_narrow else full
    shop.receive("01", [{"number": "A", "lines": [{"item": "x"}], **first}]).load(postgresql.url)
    assert ("orders PRIMARY KEY number" in postgresql.constraints()) == was_narrow
    role, _ = new_role(postgresql)
    postgresql.sql(f"CREATE VIEW mine AS SELECT c419 FROM orders; GRANT SELECT ON orders TO {role}")

    shop.order_fields["label"] = "number"
    shop.receive("02", [{"number": "A", **full}, {"number": "B", **full}]).load(postgresql.url)
    assert postgresql.sql("SELECT * FROM mine") == [(full["c419"],)] * 2
    postgresql.sql("DROP VIEW mine")
    shop.order_fields["c400"] = {"path": "c400", "type": "int"}
    shop.receive("03", [{"number": "C", "c400": 4}], cancel="B").load(postgresql.url)
    postgresql.assert_holds(open_store(shop.out))
    assert postgresql.sql(f"SET ROLE {role}; SELECT * FROM orders") is None
    assert "lines FOREIGN KEY order_number" in postgresql.constraints()
    assert counts(shop.load(postgresql.url, full=True)) == (0, 0, 0)
