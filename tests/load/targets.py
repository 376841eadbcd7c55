"""Each kind of destination, as its users read it. None reads through Treespec."""

import shutil
import uuid
import warnings
from contextlib import closing
from dataclasses import dataclass

import polars as pl
from deltalake import DeltaTable
from opensearchpy import OpenSearch
from opensearchpy.helpers import scan


class Tables:
    def numbers(self):
        return sorted(row["number"] for row in self.rows("orders"))

    def as_text(self, tables):
        return str([self.rows(name) for name in tables])

    def assert_holds(self, snapshot):
        """A column that the store no longer has must be null."""
        for name, table in {**snapshot.tables(), **snapshot.derived_tables()}.items():
            rows = self.rows(name)
            found = {row["_key"]: row for row in rows}
            assert len(found) == len(rows), name
            nulls = dict.fromkeys(next(iter(found.values()), ()))
            assert found == {row["_key"]: nulls | row for row in table.collect().to_dicts()}, name


@dataclass
class SqlDatabase(Tables):
    url: str
    connect: object

    def sql(self, statement):
        with closing(self.connect()) as connection:
            result = connection.execute(statement)
            return result.fetchall() if result.description else None

    def assert_holds(self, snapshot):
        # DuckDB opens the file once for all the connections that there are at a time.
        with closing(self.connect()):
            super().assert_holds(snapshot)

    def rows(self, table):
        with closing(self.connect()) as connection:
            result = connection.execute(f'SELECT * FROM "{table}"')
            names = [column[0] for column in result.description]
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def constraints(self):
        """Each key as its table, its kind and its columns."""
        found = self.sql("""
            SELECT c.table_name, constraint_type, string_agg(column_name, ',' ORDER BY column_name)
            FROM information_schema.table_constraints c
                JOIN information_schema.key_column_usage USING (constraint_name)
            WHERE c.table_schema = current_schema()
            GROUP BY c.table_name, constraint_type, constraint_name""")
        return {" ".join(row) for row in found}

    @property
    def is_postgres(self):
        return self.url.startswith("postgresql")

    def footprint(self):
        """Changes whenever a row is written."""
        if self.is_postgres:
            return self.sql("SELECT xmin::text FROM orders UNION SELECT xmin::text FROM lines")
        with open(self.url.removeprefix("duckdb:///"), "rb") as file:  # noqa: PTH123
            return file.read()

    def spoil(self, number):
        self.sql(f"UPDATE orders SET note = 'spoilt' WHERE number = '{number}'")

    def lose_some(self):
        self.sql("DROP TABLE lines")


@dataclass
class DeltaFolder(Tables):
    url: str
    root: str
    options: dict = None

    def table(self, name, version=None):
        return DeltaTable(f"{self.root}/{name}", version, self.options)

    def frame(self, table):
        return pl.scan_delta(f"{self.root}/{table}", storage_options=self.options).collect()

    def rows(self, table):
        return self.frame(table).to_dicts()

    def as_text(self, tables):
        """Reads the current data files themselves, so that a row which is only hidden shows."""
        return str([pl.read_parquet(f).rows() for n in tables for f in self.table(n).file_uris()])

    def footprint(self):
        return [self.table(name).version() for name in ("orders", "lines")]

    def spoil(self, number):
        self.table("orders").update({"note": "'spoilt'"}, predicate=f"number = '{number}'")

    def lose_some(self):
        shutil.rmtree(f"{self.root}/lines")

    def restore(self, footprint):
        for name, version in zip(("orders", "lines"), footprint, strict=True):
            self.table(name).restore(version)

    def add_seen(self, number):
        rows = pl.DataFrame({"number": [number], "seen": [True]})
        merger = self.table("orders").merge(rows, "s.number = t.number", "s", "t", True)
        merger.when_matched_update({"seen": "s.seen"}).execute()


@dataclass
class IcebergNamespace(Tables):
    url: str
    catalog: object

    def table(self, name):
        return self.catalog.load_table(("shop", name))

    def frame(self, table):
        with warnings.catch_warnings(action="ignore", category=pl.exceptions.PerformanceWarning):
            return pl.scan_iceberg(self.table(table), reader_override="native").collect()

    def rows(self, table):
        return self.frame(table).to_dicts()

    def as_text(self, tables):
        files = (task.file for name in tables for task in self.table(name).scan().plan_files())
        return str([pl.read_parquet(file.file_path).rows() for file in files])

    def footprint(self):
        return [self.table(name).current_snapshot().snapshot_id for name in ("orders", "lines")]

    def _set(self, number, column, value):
        changed = pl.when(number=number).then(pl.lit(value)).otherwise(column).alias(column)
        self.table("orders").overwrite(self.frame("orders").with_columns(changed).to_arrow())

    def spoil(self, number):
        self._set(number, "note", "spoilt")

    def lose_some(self):
        self.catalog.drop_table(("shop", "lines"))

    def restore(self, footprint):
        for name, snapshot in zip(("orders", "lines"), footprint, strict=True):
            self.table(name).manage_snapshots().rollback_to_snapshot(snapshot).commit()

    def add_seen(self, number):
        with self.table("orders").update_schema() as update:
            update.union_by_name(pl.DataFrame({"seen": [True]}).to_arrow().schema)
        self._set(number, "seen", True)


class Index:
    def __init__(self, server):
        self.server = server
        self.name = uuid.uuid4().hex
        self.url = f"opensearch+http://{server}/{self.name}"
        self.client = OpenSearch(f"http://{server}", timeout=60)

    def documents(self, query=None):
        self.client.indices.refresh(index=self.name)
        hits = scan(self.client, query and {"query": query}, index=self.name)
        return {hit["_id"]: hit["_source"] for hit in hits}

    def numbers(self):
        return sorted(self.documents())

    def as_text(self, tables):
        return str(self.documents())

    def assert_holds(self, snapshot):
        tables = {name: rows.collect().sort("_id") for name, rows in snapshot.tables().items()}

        def buyers(row):
            below = tables["parties"].filter(pl.col("_member") != "agents", _parent_key=row["_key"])
            return [name for each in below.to_dicts() for name in (each["name"], *buyers(each))]

        def names(party):
            return [party["name"], *names(party["owner"])] if party else []

        found = {
            each["_key"]: (
                [each["number"], each["note"], each["_file"]],
                [(line["item"], line["count"]) for line in each["lines"]],
                names(each["buyer"]),
            )
            for each in self.documents().values()
        }
        assert found == {
            row["_key"]: (
                [row["number"], row["note"], row["_file"]],
                tables["lines"].filter(_parent_key=row["_key"]).select("item", "count").rows(),
                buyers(row),
            )
            for row in tables["orders"].to_dicts()
        }

    def footprint(self):
        hits = scan(self.client, {"version": True}, index=self.name)
        return {hit["_id"]: hit["_version"] for hit in hits}

    def spoil(self, number):
        self.client.update(index=self.name, id=number, body={"doc": {"note": "spoilt"}})

    def lose_some(self):
        self.client.delete(index=self.name, id="A", refresh=True)
