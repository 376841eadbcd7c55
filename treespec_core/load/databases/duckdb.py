"""Loads DuckDB through Arrow.

The tables get no foreign keys: with one, DuckDB can neither delete a child and its parent in one
transaction, nor give a parent to another row. It cannot change a table's keys either, so a table
that needs other keys is merged as a temporary copy, and then made anew.
"""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import duckdb
import polars as pl

from treespec_core.load.address import Address, LoadError
from treespec_core.load.alterations import to_microseconds
from treespec_core.load.databases.constraints import Key, KeyChoice, Kind
from treespec_core.load.databases.database import STAND_IN_KEY, Database, StagedTable
from treespec_core.load.databases.duckdb_copies import IN_SCHEMA, WorkingCopies
from treespec_core.load.databases.merge import Merge
from treespec_core.load.delivery import Delivery
from treespec_core.load.identifiers import Naming, quote
from treespec_core.load.table_destination import HeldTable, TableLoad
from treespec_core.load.target_tables import TargetTable
from treespec_core.spec.columns import KEY

_STAND_INS: Mapping[Any, Any] = {pl.Null: pl.String, pl.Int128: pl.Decimal(38, 0)}

_HAS_ZONED_NANOSECONDS = not duckdb.__version__.startswith("1.")
_SECONDS_FOR_LOCK = 2

_RELATIONS = f"""
    SELECT table_name, any_value(tables.comment),
        list(column_name ORDER BY column_index), list(data_type ORDER BY column_index)
    FROM duckdb_columns()
        LEFT JOIN duckdb_tables() tables USING (database_name, schema_name, table_name)
    WHERE {IN_SCHEMA} GROUP BY table_name"""
_DEFAULT = f"""
    SELECT column_default FROM duckdb_columns()
    WHERE {IN_SCHEMA} AND table_name = $2 AND column_name = $3"""


@contextmanager
def connect(address: Address, delivery: Delivery) -> Iterator[Database]:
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
        with _open(path, delivery.only_looking) as connection:
            connection.begin()
            yield DuckDB(delivery, connection, address.options.get("schema", "main"))
            connection.commit()
    except duckdb.Error as error:
        advice = "\nRemove the rows that refer to it: DuckDB has no ON DELETE CASCADE"
        raise LoadError(f"{error}{advice * ('Violates foreign key' in str(error))}") from None


def _open(path: Path, only_looking: bool) -> duckdb.DuckDBPyConnection:
    if only_looking:
        return duckdb.connect(path, read_only=True) if path.exists() else duckdb.connect()
    # A sensor that is looking at the file has its lock for a moment.
    deadline = time.monotonic() + _SECONDS_FOR_LOCK
    while True:
        try:
            return duckdb.connect(path)
        except duckdb.IOException:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def _is_database(path: Path) -> bool:
    """Checks the magic bytes, since DuckDB would open a Parquet or CSV file as a view in memory."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"


class DuckDB(Database):
    naming = table_naming = Naming(fold=str.lower)
    limits = "DuckDB has no nanoseconds in this type"

    def __init__(self, delivery: Delivery, connection: Any, schema: str) -> None:
        super().__init__(delivery, connection, schema)
        self._copies = WorkingCopies(self)

    def relations(self) -> list[Any]:
        return self.query(_RELATIONS, self.schema)

    def target(self, table: str) -> str:
        return self._copies.locate(table)

    def arrange(self, tables: list[TargetTable]) -> list[TargetTable]:
        return [replace(table, joins=()) for table in tables]

    def begin(self, loads: Sequence[TableLoad]) -> None:
        self.run(f"CREATE SCHEMA IF NOT EXISTS {self._copies.schema}")
        self.users_foreign_keys = self._copies.read_keys()

    def create(self, table: TargetTable) -> None:
        self._copies.add(table.name, self._types(table.columns))

    def scratch(self, name: str, columns: Mapping[str, pl.DataType]) -> str:
        self._register(pl.DataFrame(schema=columns))
        self.run(f"CREATE TEMPORARY TABLE {name} AS FROM treespec_batch")
        return name

    def copy(self, into: str, rows: pl.DataFrame) -> None:
        self._register(rows)
        self.run(f"INSERT INTO {into} FROM treespec_batch")

    def alter_columns(self, table: TargetTable, held: HeldTable) -> None:
        for name, kind in self._types(table.columns).items():
            column = quote(name)
            if name == KEY and name not in held.columns:
                change = f"ADD {KEY} VARCHAR DEFAULT {STAND_IN_KEY}"
            elif name not in held.columns:
                self.run(f"ALTER TABLE {self.target(table.name)} ADD {column} {kind}")
                continue
            elif held.columns[name] != kind:
                change = f"ALTER {column} TYPE {kind} USING TRY_CAST({column}::VARCHAR AS {kind})"
            else:
                continue
            self._copies.detach(table.name)
            self.run(f"ALTER TABLE {self.target(table.name)} {change}")

    def alter_names(self, old: str, new: str, columns: Mapping[str, str]) -> None:
        with self._copies.renaming(old, new, columns):
            super().alter_names(old, new, columns)

    def unique_keys(self, table: str) -> Sequence[Key]:
        return self._copies.keys[table]

    def differing(self, sql: Merge) -> list[str]:
        """Finds exactly which, since setting an indexed column replaces the whole row."""
        [differs] = self.run(sql.differences()).fetchall()
        return [name for name, does in zip(sql.written, differs, strict=True) if does]

    def merge(self, staged: Sequence[StagedTable]) -> Mapping[str, int]:
        totals: Counter[str] = Counter()
        for each in staged:
            if each.endangered or self._would_replace_referenced_rows(each):
                self._copies.detach(each.load.name)
            for statistic, statement in self.statements(each):
                totals[statistic] += self.run(statement).fetchall()[0][0]
        return totals

    def settle_keys(self, tables: Sequence[TargetTable]) -> KeyChoice:
        copies = self._copies

        def fault(key: Key) -> str | None:
            is_enforced = key in copies.keys[key.table] and key.table not in copies
            return None if is_enforced else self.breach(key)

        choice, wanted = KeyChoice(tables, fault), {}
        for name in (table.name for table in tables):
            keys = {key.columns: key for key in choice.kept if key.table == name}
            for key in filter(self.is_relied_on, copies.keys[name]):
                keys.setdefault(key.columns, replace(key, kind=Kind.UNIQUE))
            wanted[name] = list(keys.values())
            if set(wanted[name]) != set(copies.keys[name]):
                copies.detach(name)
        copies.publish(wanted)
        return choice

    def comment(self, table: str, text: str, column: str | None = None) -> None:
        literal = duckdb.ConstantExpression(text) if text else "NULL"
        self.run(f"COMMENT ON {self.commented(table, column)} IS {literal}")

    def storable(self, column: pl.Series) -> pl.Series:
        dtype = column.dtype
        is_zoned = isinstance(dtype, pl.Datetime) and dtype.time_zone
        is_cut = dtype == pl.Duration or (is_zoned and not _HAS_ZONED_NANOSECONDS)
        return to_microseconds(column) if is_cut else column

    def default(self, table: str, column: str) -> str | None:
        [(default,)] = self.query(_DEFAULT, self.schema, table, column)
        return str(default) if default else None

    def _register(self, rows: pl.DataFrame) -> None:
        self.connection.register("treespec_batch", rows.cast(_STAND_INS).to_arrow())

    def _types(self, columns: Mapping[str, pl.DataType]) -> dict[str, str]:
        self._register(pl.DataFrame(schema=columns))
        return {name: kind for name, kind, *_ in self.query("DESCRIBE treespec_batch")}

    def _would_replace_referenced_rows(self, staged: StagedTable) -> bool:
        """DuckDB updates an indexed or nested column by deleting the row and inserting it."""
        table = staged.load.table
        if all(each.parent != table.name for each in self.users_foreign_keys):
            return False
        return staged.has_successors or any(
            self._copies.is_indexed(table.name, name)
            or table.columns.get(name, pl.Null).is_nested()
            for name in staged.differing
        )
