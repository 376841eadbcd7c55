"""Loads PostgreSQL through COPY.

A new table is copied into directly. For any other, the rows are staged and then merged.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

import polars as pl
import psycopg
from psycopg import errors, sql

from treespec_core.load.address import Address, LoadError
from treespec_core.load.databases.constraints import Key, KeyChoice
from treespec_core.load.databases.database import STAND_IN_KEY, Database, StagedTable
from treespec_core.load.databases.postgres_keys import PostgresKeys
from treespec_core.load.databases.postgres_parts import WideTables
from treespec_core.load.databases.postgres_types import (
    altered,
    column_type,
    doubtful,
    storable,
    to_csv,
)
from treespec_core.load.databases.unknown_codes import with_unknown_codes
from treespec_core.load.delivery import SECONDS_TO_LOOK, Delivery
from treespec_core.load.identifiers import Naming, quote, quote_all
from treespec_core.load.table_destination import HeldTable, TableLoad
from treespec_core.load.target_tables import TargetTable
from treespec_core.spec.columns import KEY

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


@contextmanager
def connect(address: Address, delivery: Delivery) -> Iterator[Database]:
    options = {"user": address.user, "password": address.password, **address.options}
    schema = options.pop("schema", None)
    if delivery.only_looking:
        options["connect_timeout"] = str(SECONDS_TO_LOOK)
    try:
        settings = psycopg.conninfo.make_conninfo(f"postgresql://{address.location}", **options)
        # No statement is prepared: one may be run again after its tables have changed.
        with psycopg.connect(
            settings, client_encoding="utf8", prepare_threshold=None
        ) as connection:
            connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
            if delivery.only_looking:
                connection.execute(f"SET LOCAL statement_timeout = '{SECONDS_TO_LOOK}s'")
            else:
                connection.execute("SELECT pg_advisory_xact_lock(hashtext('treespec load'))")
            # Compiling a statement that names every column takes longer than running it.
            connection.execute("SET LOCAL jit = off")
            [(default,)] = connection.execute("SELECT coalesce(current_schema(), 'public')")
            yield Postgres(delivery, connection, schema or default)
    except errors.ForeignKeyViolation as error:
        raise LoadError(
            f"{str(error).strip()}\nRemove the rows that refer to it, or give your foreign key"
            " ON DELETE CASCADE or SET NULL, and ON UPDATE CASCADE"
        ) from None
    except psycopg.Error as error:
        raise LoadError(str(error).strip()) from None


class Postgres(Database):
    naming = table_naming = Naming(
        reserved=frozenset({"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}), max_bytes=63
    )
    limits = "PostgreSQL has no NUL (it becomes U+FFFD), no nanoseconds, and no NaN in JSON"
    storable = staticmethod(storable)
    doubtful = staticmethod(doubtful)
    altered = staticmethod(altered)

    @cached_property
    def _wide(self) -> WideTables:
        return WideTables(self)

    def relations(self) -> list[tuple[object, ...]]:
        return self.query(_RELATIONS, self.schema)

    def target(self, table: str) -> str:
        return f"{quote(self.schema)}.{quote(table)}"

    def has_row_count(self, table: str, count: int) -> bool:
        if not self.delivery.only_looking:
            return super().has_row_count(table, count)
        # Counting reads the whole table, which is too much for each tick of a sensor.
        return self.finds(f"SELECT 1 FROM {self.target(table)} LIMIT 1") == bool(count)

    def parts_of(self, table: str) -> list[str]:
        return super().parts_of(table) or self._wide.parts_of(table)

    def rename_parts(self, old: str, new: str, columns: Mapping[str, str]) -> None:
        pairs = [(old, new)] if old in self.owned else self._wide.rename_view(old, new, columns)
        for pair in pairs:
            super().rename_parts(*pair, columns)

    def arrange(self, tables: list[TargetTable]) -> list[TargetTable]:
        return self._wide.split(with_unknown_codes(tables, self.delivery.snapshot.catalog))

    def write(self, loads: Sequence[TableLoad]) -> Mapping[str, int]:
        self._unlogged: list[str] = []
        statistics = super().write(loads)
        self._wide.renew_views()
        if self._unlogged:
            self.run(f"DROP TABLE {', '.join(self._unlogged)}")
        return statistics

    def begin(self, loads: Sequence[TableLoad]) -> None:
        if not self.query("SELECT 1 FROM pg_namespace WHERE nspname = %s", self.schema):
            self.run(f"CREATE SCHEMA {quote(self.schema)}")
        if any(load.changes is not None for load in loads):
            # Or a change to one row in a hundred is joined by reading the whole table.
            self.run("SET LOCAL random_page_cost = 1")
        privilege = "SELECT has_database_privilege(current_database(), 'TEMP')"
        [(self._may_use_temp,)] = self.query(privilege)
        self._keys = PostgresKeys(self, [load.table for load in loads])
        self.users_foreign_keys = self._keys.of_users

    def create(self, table: TargetTable) -> None:
        # With room in its page, a row whose keys stay the same is updated without its indexes.
        columns = _definitions(table.columns)
        self.run(f"CREATE TABLE {self.target(table.name)} ({columns}) WITH (fillfactor = 90)")

    def scratch(self, name: str, columns: Mapping[str, pl.DataType]) -> str:
        if self._may_use_temp:
            self.run(f"CREATE TEMP TABLE {name} ({_definitions(columns)}) ON COMMIT DROP")
            return f"pg_temp.{name}"
        self.run(f"CREATE UNLOGGED TABLE {self.target(name)} ({_definitions(columns)})")
        self._unlogged.append(self.target(name))
        return self.target(name)

    def copy(self, into: str, rows: pl.DataFrame) -> None:
        with self.connection.cursor().copy(f"COPY {into} FROM STDIN (FORMAT csv, FREEZE)") as copy:
            copy.write(to_csv(rows))

    def analyze(self, table: str, columns: Sequence[str] = ()) -> None:
        self.run(f"ANALYZE {table} ({quote_all(columns)})" if columns else f"ANALYZE {table}")

    def index(self, table: str, column: str) -> None:
        self.run(f"CREATE INDEX ON {table} ({column})")

    def alter_columns(self, table: TargetTable, held: HeldTable) -> None:
        alter = f"ALTER TABLE {self.target(table.name)}"
        for name, dtype in table.columns.items():
            column, wanted = quote(name), column_type(dtype)
            if name == KEY and name not in held.columns:
                self.run(f"{alter} ADD {KEY} text NOT NULL DEFAULT {STAND_IN_KEY}")
                self.run(f"{alter} ALTER {KEY} DROP DEFAULT")
                self.analyze(self.target(table.name), [KEY])
            elif name not in held.columns:
                self.run(f"{alter} ADD {column} {wanted}")
            elif held.columns[name] != wanted:
                self._keys.drop_using(table.name, name)
                self._wide.drop_view_of(table.name)
                retype = f"{alter} ALTER {column} TYPE {wanted} USING"
                try:
                    with self.connection.transaction():
                        self.run(f"{retype} {column}::text::{wanted}")
                except errors.DataError:
                    self.run(f"{retype} NULL")

    def unique_keys(self, table: str) -> Sequence[Key]:
        return [key for key in self._keys.present if key.table == table and key.is_unique]

    def comparable(self, column: str, dtype: pl.DataType) -> str:
        return f"trim_scale({quote(column)})" if column_type(dtype) == "numeric" else quote(column)

    def merge(self, staged: Sequence[StagedTable]) -> Mapping[str, int]:
        self._keys.make_way(staged)
        work = [(each.load, *pair) for each in staged for pair in self.statements(each)]
        if not work:
            return {}
        # In one statement, foreign keys are checked and cascade only when every table is done.
        parts = (f"w{n} AS ({statement} RETURNING 1)" for n, (*_, statement) in enumerate(work))
        counts = (f"(SELECT count(*) FROM w{n})" for n in range(len(work)))
        written = self._attempt(f"WITH {', '.join(parts)} SELECT ARRAY[{', '.join(counts)}]")
        totals: Counter[str] = Counter()
        by_table: Counter[str] = Counter()
        for (load, statistic, _), count in zip(work, written, strict=True):
            totals[statistic] += count
            by_table[load.name] += count
        for load in (each.load for each in staged):
            if by_table[load.name] * 10 > load.rows:
                self.analyze(self.target(load.name))
        return totals

    def settle_keys(self, tables: Sequence[TargetTable]) -> KeyChoice:
        return self._keys.settle()

    def comment(self, table: str, text: str, column: str | None = None) -> None:
        literal = sql.Literal(text).as_string(self.connection)
        self.run(f"COMMENT ON {self.commented(table, column)} IS {literal}")

    def default(self, table: str, column: str) -> str | None:
        [(default,)] = self.query(_DEFAULT, self.target(table), column)
        return str(default) if default else None

    def _attempt(self, statement: str) -> list[int]:
        """Runs the merge. If the rows break a foreign key that a load made, it runs without."""
        while True:
            try:
                with self.connection.transaction():
                    [(counts,)] = self.run(statement)
                    self.run("SET CONSTRAINTS ALL IMMEDIATE")
                    return list(counts)
            except errors.ForeignKeyViolation as error:
                if not self._keys.drop_named(error.diag.constraint_name):
                    raise


def _definitions(columns: Mapping[str, pl.DataType]) -> str:
    return ", ".join(
        f"{quote(name)} {column_type(dtype)}{' NOT NULL' * (name == KEY)}"
        for name, dtype in columns.items()
    )
