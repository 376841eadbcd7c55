"""Loads PostgreSQL through COPY.

A first load copies straight into new tables and lets the server say which keys hold. A later one
stages its rows in temporary tables, then deletes and inserts. Unlike TRUNCATE, that neither makes
readers wait nor shows empty tables to a reader whose transaction began earlier.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl
import psycopg
from psycopg import errors, sql

from treespec_core.load.address import Address, LoadError
from treespec_core.load.constraints import FAULTS, Key, KeyChoice, Kind
from treespec_core.load.database import Database
from treespec_core.load.identifiers import Naming, digest, quote, quote_all
from treespec_core.load.postgres_types import altered, column_type, storable, to_csv
from treespec_core.load.sql_tables import SqlTable

_MAX_COLUMNS = 1600
_MAX_INDEXED_BYTES = 2600
_TOO_LONG = "some values are too long for an index"

_RELATIONS = """
    SELECT relname, obj_description(c.oid, 'pg_class'),
        array_agg(attname::text ORDER BY attnum),
        array_agg(format_type(atttypid, atttypmod) ORDER BY attnum)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    WHERE nspname = %s GROUP BY c.oid, relname"""

_DEFAULT = """
    SELECT CASE WHEN attidentity::text || attgenerated::text != '' THEN 'generated()'
        ELSE pg_get_expr(adbin, adrelid) END
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = %s::regclass AND attname = %s"""

# Each key that a load made, with the statement that drops it. Foreign keys come first.
_OWN_KEYS = """
    SELECT conname, contype = 'f', format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass,
        conname) || (
            SELECT coalesce(string_agg(format(', ALTER %%I DROP NOT NULL', attname), ''), '')
            FROM pg_attribute WHERE contype = 'p' AND attrelid = conrelid AND attnum = ANY(conkey))
    FROM pg_constraint WHERE conrelid = ANY(%(tables)s::regclass[]) AND conname ~ %(name)s
    UNION ALL
    SELECT relname, false, format('DROP INDEX %%s', indexrelid::regclass)
    FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid = ANY(%(tables)s::regclass[]) AND relname ~ %(name)s AND NOT indisunique
    ORDER BY 2 DESC"""
_OWN_NAME = "_ts[0-9a-f]{12}_[0-9a-f]{8}$"

_USERS_FOREIGN_KEYS = """
    SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid) FROM pg_constraint
    WHERE confrelid = ANY(%(tables)s::regclass[]) AND conparentid = 0
        AND NOT (conrelid = ANY(%(tables)s::regclass[]) AND conname ~ %(name)s)"""


@contextmanager
def transaction(address: Address, spec: str) -> Iterator[Database]:
    options = {"user": address.user, "password": address.password, **address.options}
    schema = options.pop("schema", None)
    try:
        settings = psycopg.conninfo.make_conninfo(f"postgresql://{address.location}", **options)
        with psycopg.connect(settings, client_encoding="utf8") as connection:
            connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
            connection.execute("SELECT pg_advisory_xact_lock(hashtext('treespec load'))")
            [(default,)] = connection.execute("SELECT coalesce(current_schema(), 'public')")
            yield Postgres(connection, spec, schema or default)
    except psycopg.Error as error:
        raise LoadError(str(error).strip()) from None


class Postgres(Database):
    naming = Naming(
        reserved=frozenset({"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}), max_bytes=63
    )
    limits = "PostgreSQL has no NUL (it becomes U+FFFD), no nanoseconds, and no NaN in JSON"
    storable = staticmethod(storable)
    altered = staticmethod(altered)

    def inspect(self) -> list[Any]:
        if not self.query("SELECT 1 FROM pg_namespace WHERE nspname = %s", self.schema):
            self.connection.execute(f"CREATE SCHEMA {quote(self.schema)}")
        return self.query(_RELATIONS, self.schema)

    def target(self, table: str) -> str:
        return f"{quote(self.schema)}.{quote(table)}"

    def staged(self, table: str) -> str:
        return f"pg_temp.staged_{digest(table, 16)}" if self.owned else self.target(table)

    def stage(self, table: SqlTable) -> None:
        if len(table.columns) > _MAX_COLUMNS:
            raise LoadError(
                f"table {table.name!r} has {len(table.columns)} columns, and PostgreSQL allows"
                f" {_MAX_COLUMNS}; list fewer fields in its node, or load DuckDB"
            )
        if table.name not in self.owned:
            self._create(self.target(table.name), table)
        if self.owned:
            self._create(self.staged(table.name), table)

    def write(self, table: SqlTable, rows: pl.DataFrame) -> Mapping[str, int]:
        text, count = to_csv(rows)
        statement = f"COPY {self.staged(table.name)} FROM STDIN (FORMAT csv, FREEZE)"
        with self.connection.cursor().copy(statement) as copy:
            copy.write(text)
        return {"rows_written": len(rows), "cells_altered": count}

    def publish(self, tables: Sequence[SqlTable]) -> KeyChoice:
        self._tables = {table.name: table for table in tables}
        if not self.owned:
            self._analyze([self.target(name) for name in self._tables])
            return KeyChoice(tables, self._attempt)
        self._analyze([self.staged(name) for name in self._tables])
        keys = KeyChoice(tables, lambda key: self._length_fault(key) or self.staged_fault(key))
        with self._users_foreign_keys_lifted():
            missing = self._drop_keys_except(keys.kept)
            self._replace_rows()
            for key in missing:
                self._add(key)
        self._analyze([self.target(name) for name in self._tables])
        return keys

    def comment(self, table: str, text: str) -> None:
        literal = sql.Literal(text).as_string(self.connection)
        self.connection.execute(f"COMMENT ON TABLE {self.target(table)} IS {literal}")

    def default(self, table: str, column: str) -> str | None:
        [(default,)] = self.query(_DEFAULT, self.target(table), column)
        return str(default) if default else None

    def _create(self, name: str, table: SqlTable) -> None:
        columns = (f"{quote(name)} {column_type(dtype)}" for name, dtype in table.columns.items())
        self.connection.execute(f"CREATE TABLE {name} ({', '.join(columns)})")

    def _analyze(self, tables: Sequence[str]) -> None:
        self.connection.execute(f"ANALYZE {', '.join(tables)}")

    def _identity(self, key: Key) -> str:
        """Returns the fixed start of a key's name. A random end avoids renamed tables' keys."""
        types = [column_type(self._tables[key.table].columns[name]) for name in key.columns]
        words = "_".join([key.table, *key.columns]).encode()[:39].decode(errors="ignore")
        return f"{words}_ts{digest(f'{key} {types}', 12)}"

    def _add(self, key: Key) -> None:
        name, table = quote(f"{self._identity(key)}_{secrets.token_hex(4)}"), self.target(key.table)
        if key.kind is Kind.INDEX:
            self.connection.execute(f"CREATE INDEX {name} ON {table} ({quote_all(key.columns)})")
        else:
            clause = key.clause(self.target) + " DEFERRABLE" * (key.kind is Kind.FOREIGN)
            self.connection.execute(f"ALTER TABLE {table} ADD CONSTRAINT {name} {clause}")

    def _attempt(self, key: Key) -> str | None:
        try:
            with self.connection.transaction():
                self._add(key)
        except errors.IntegrityError:
            return FAULTS[key.kind]
        except errors.ProgramLimitExceeded:
            return _TOO_LONG
        return None

    def _length_fault(self, key: Key) -> str | None:
        types = self._tables[key.table].columns
        lengths = [f"octet_length({quote(c)})" for c in key.columns if types[c] == pl.String]
        if key.kind is Kind.FOREIGN or not lengths:
            return None
        total = " + ".join(f"coalesce({length}, 0)" for length in lengths)
        query = f"SELECT 1 FROM {self.staged(key.table)} WHERE {total} > {_MAX_INDEXED_BYTES}"
        return _TOO_LONG if self.connection.execute(f"{query} LIMIT 1").fetchone() else None

    def _of_owned_tables(self, query: str) -> list[tuple[str, ...]]:
        tables = [self.target(name) for name in self.owned]
        return list(self.connection.execute(query, {"tables": tables, "name": _OWN_NAME}))

    @contextmanager
    def _users_foreign_keys_lifted(self) -> Iterator[None]:
        """Drops users' foreign keys for a while, since they would block or cascade the deletion."""
        theirs = self._of_owned_tables(_USERS_FOREIGN_KEYS)
        for table, name, _ in theirs:
            self.connection.execute(f"ALTER TABLE {table} DROP CONSTRAINT {quote(name)}")
        yield
        for table, name, clause in theirs:
            self.connection.execute(f"ALTER TABLE {table} ADD CONSTRAINT {quote(name)} {clause}")

    def _drop_keys_except(self, keys: Sequence[Key]) -> list[Key]:
        """Drops earlier loads' keys that are not in `keys`, and returns those still to be added."""
        missing = {self._identity(key): key for key in keys}
        present = [(n.rpartition("_")[0], *rest) for n, *rest in self._of_owned_tables(_OWN_KEYS)]
        # If a unique key is dropped, so are all foreign keys, since any may depend on it.
        unsettled = any(name not in missing and not foreign for name, foreign, _ in present)
        for name, foreign, drop in present:
            if name in missing and not (foreign and unsettled):
                del missing[name]
            else:
                self.connection.execute(drop)
        return list(missing.values())

    def _replace_rows(self) -> None:
        for name in self.owned:
            if name in self._tables:
                self._alter_columns(self._tables[name])
        self.connection.execute("SET CONSTRAINTS ALL DEFERRED")
        for name in self.owned:
            self.connection.execute(f"DELETE FROM {self.target(name)}")
        for name, table in self._tables.items():
            self.connection.execute(
                f"INSERT INTO {self.target(name)} ({quote_all(table.columns)})"
                f" SELECT * FROM {self.staged(name)}"
            )
        self.connection.execute("SET CONSTRAINTS ALL IMMEDIATE")

    def _alter_columns(self, table: SqlTable) -> None:
        present = self.existing[table.name].columns
        alter = f"ALTER TABLE {self.target(table.name)}"
        for name, dtype in table.columns.items():
            wanted = column_type(dtype)
            if name not in present:
                self.connection.execute(f"{alter} ADD {quote(name)} {wanted}")
            elif present[name] != wanted:
                self.connection.execute(f"{alter} ALTER {quote(name)} TYPE {wanted} USING NULL")
