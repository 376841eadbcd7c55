"""Loads DuckDB through Arrow.

DuckDB cannot add a foreign key to a table, nor delete a child and its parent in one transaction.
So rows are staged in temporary tables, and each load recreates the tables with the keys that hold.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb
import polars as pl

from treespec_core.load.address import Address, LoadError
from treespec_core.load.constraints import Key, KeyChoice, Kind
from treespec_core.load.database import Database, Existing, to_microseconds
from treespec_core.load.identifiers import Naming, digest, quote, quote_all
from treespec_core.load.sql_tables import SqlTable

_STAND_INS: Mapping[Any, Any] = {pl.Null: pl.String, pl.Int128: pl.Decimal(38, 0)}

_HAS_ZONED_NANOSECONDS = not duckdb.__version__.startswith("1.")

_IN_SCHEMA = "database_name = current_database() AND lower(schema_name) = lower($1)"
_RELATIONS = f"""
    SELECT table_name, any_value(tables.comment),
        list(column_name ORDER BY column_index), list(data_type ORDER BY column_index)
    FROM duckdb_columns()
        LEFT JOIN duckdb_tables() tables USING (database_name, schema_name, table_name)
    WHERE {_IN_SCHEMA} GROUP BY table_name"""
_COLUMN_SETTINGS = f"""
    SELECT table_name, column_name, column_default, comment FROM duckdb_columns()
    WHERE {_IN_SCHEMA}"""
_FOREIGN_KEYS = f"""
    SELECT table_name, referenced_table FROM duckdb_constraints()
    WHERE {_IN_SCHEMA} AND constraint_type = 'FOREIGN KEY' AND table_name != referenced_table"""
_USERS_INDEXES = f"""
    SELECT table_name, sql FROM duckdb_indexes()
    WHERE {_IN_SCHEMA} AND NOT regexp_full_match(index_name, 'treespec_[0-9a-f]{{16}}')"""


@contextmanager
def transaction(address: Address, spec: str) -> Iterator[Database]:
    address.allow_options("schema")
    host, _, file = address.location.partition("/")
    forms = "write duckdb:///relative/file or duckdb:////absolute/file"
    if host or not file:
        raise LoadError(f"a DuckDB URL names a file and no host; {forms}")
    path = Path(unquote(file)).absolute()
    if not path.parent.is_dir():
        raise LoadError(f"there is no folder {path.parent}; {forms}")
    if path.exists() and not _is_database(path):
        raise LoadError(f"{path} is not a DuckDB database; name one, or a file that is not there")
    try:
        with duckdb.connect(path) as connection:
            connection.begin()
            yield DuckDB(connection, spec, address.options.get("schema", "main"))
            connection.commit()
    except duckdb.Error as error:
        raise LoadError(str(error)) from None


def _is_database(path: Path) -> bool:
    """Checks the magic bytes, since DuckDB would open a Parquet or CSV file as a view in memory."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"


class DuckDB(Database):
    naming = Naming(fold=str.lower)
    limits = "DuckDB has no nanoseconds in this type"

    def inspect(self) -> list[Any]:
        # Without the catalog, a schema named like the file is ambiguous.
        [(self._catalog,)] = self.query("SELECT current_database()")
        self.query(f"CREATE SCHEMA IF NOT EXISTS {quote(self._catalog)}.{quote(self.schema)}")
        self._settings = {
            (table, column.lower()): (default, comment)
            for table, column, default, comment in self.query(_COLUMN_SETTINGS, self.schema)
        }
        return self.query(_RELATIONS, self.schema)

    def target(self, table: str) -> str:
        return ".".join(map(quote, [self._catalog, self.schema, table]))

    def staged(self, table: str) -> str:
        return f"staged_{digest(table, 16)}"

    def stage(self, table: SqlTable) -> None:
        self._register(pl.DataFrame(schema=table.columns))
        self.query(f"CREATE TEMPORARY TABLE {self.staged(table.name)} AS FROM treespec_batch")

    def write(self, table: SqlTable, rows: pl.DataFrame) -> Mapping[str, int]:
        self._register(rows)
        self.query(f"INSERT INTO {self.staged(table.name)} FROM treespec_batch")
        cut = (each for each in rows.get_columns() if self.storable(each) is not each)
        altered = sum(int(self.altered(each).sum()) for each in cut)
        return {"rows_written": len(rows)} | ({"cells_altered": altered} if altered else {})

    def publish(self, tables: Sequence[SqlTable]) -> KeyChoice:
        parents: dict[str, set[str]] = {table.name: set() for table in tables}
        keys = KeyChoice(tables, lambda key: self.staged_fault(key) or _cycle_fault(parents, key))
        users_indexes = self.query(_USERS_INDEXES, self.schema)
        self._drop_owned()
        for name in self.owned:
            if name not in parents:
                self._create(name, {}, [])
        for name in TopologicalSorter(parents).static_order():
            self._fill(name, [key for key in keys.kept if key.table == name])
        for name, statement in users_indexes:
            if name in self.owned:
                self.query(statement)
        return keys

    def comment(self, table: str, text: str) -> None:
        self._comment(f"TABLE {self.target(table)}", text)

    def storable(self, column: pl.Series) -> pl.Series:
        dtype = column.dtype
        is_zoned = isinstance(dtype, pl.Datetime) and dtype.time_zone
        is_cut = dtype == pl.Duration or (is_zoned and not _HAS_ZONED_NANOSECONDS)
        return to_microseconds(column) if is_cut else column

    def default(self, table: str, column: str) -> str | None:
        default, _ = self._settings.get((table, column.lower()), (None, None))
        return str(default) if default else None

    def _comment(self, subject: str, text: str) -> None:
        self.connection.execute(f"COMMENT ON {subject} IS {duckdb.ConstantExpression(text)}")

    def _register(self, rows: pl.DataFrame) -> None:
        self.connection.register("treespec_batch", rows.cast(_STAND_INS).to_arrow())

    def _drop_owned(self) -> None:
        children_first: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(self.owned, ()))
        for child, parent in self.query(_FOREIGN_KEYS, self.schema):
            children_first.add(parent, child)
        for name in children_first.static_order():
            if name in self.owned:
                self.query(f"DROP TABLE {self.target(name)}")

    def _create(self, name: str, columns: Mapping[str, str], constraints: Sequence[Key]) -> None:
        """Creates a table. Its old columns stay, in their order, since views may use them."""
        before = self.existing.get(name, Existing(self.mark(name), {}))
        united = {}
        for column, kind in [*before.columns.items(), *columns.items()]:
            default = self.default(name, column) if column not in columns else None
            clause = f" DEFAULT {default}" if default else ""
            united[column.lower()] = f"{quote(column)} {kind}{clause}"
        parts = [*united.values(), *(key.clause(self._in_schema) for key in constraints)]
        self.query(f"CREATE TABLE {self.target(name)} ({', '.join(parts)})")
        self.comment(name, str(before.comment))
        for column in before.columns:
            if comment := self._settings[name, column.lower()][1]:
                self._comment(f"COLUMN {self.target(name)}.{quote(column)}", comment)

    def _in_schema(self, table: str) -> str:
        return f"{quote(self.schema)}.{quote(table)}"

    def _fill(self, name: str, keys: Sequence[Key]) -> None:
        staged, target = self.staged(name), self.target(name)
        columns = {row[0]: row[1] for row in self.query(f"DESCRIBE {staged}")}
        self._create(name, columns, [key for key in keys if key.kind is not Kind.INDEX])
        self.query(f"INSERT INTO {target} ({quote_all(columns)}) FROM {staged}")
        self.query(f"DROP TABLE {staged}")
        for key in keys:
            if key.kind is Kind.INDEX:
                index = f"treespec_{secrets.token_hex(8)}"
                self.query(f"CREATE INDEX {index} ON {target} ({quote_all(key.columns)})")


def _cycle_fault(parents: dict[str, set[str]], key: Key) -> str | None:
    """Adds a foreign key to `parents`, or returns a fault if it would make a cycle."""
    if key.kind is not Kind.FOREIGN:
        return None
    try:
        TopologicalSorter({**parents, key.table: parents[key.table] | {key.parent}}).prepare()
    except CycleError:
        return "DuckDB cannot fill tables whose foreign keys lead back to themselves"
    parents[key.table].add(key.parent)
    return None
