"""Keeps the keys and indexes that loads make in PostgreSQL in step with the rows."""

import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl
from psycopg import errors

from treespec_core.load.databases.constraints import FAULTS, Key, KeyChoice, Kind
from treespec_core.load.databases.database import Database, StagedTable, UsersForeignKey
from treespec_core.load.identifiers import digest, quote, quote_all
from treespec_core.load.target_tables import TargetTable
from treespec_core.spec.columns import KEY

_MAX_INDEXED_BYTES = 2600
_TOO_LONG = "some values are too long for an index"
_OWN_NAME = re.compile("_ts[0-9a-f]{12}_[0-9a-f]{8}$")
_KINDS = {"p": Kind.PRIMARY, "u": Kind.UNIQUE, "f": Kind.FOREIGN, "i": Kind.INDEX}

_NAMES = """ARRAY(
    SELECT attname::text FROM unnest({numbers}) WITH ORDINALITY listed (number, place)
        JOIN pg_attribute ON (attrelid, attnum) = ({table}, number) ORDER BY place)"""
_KEYS = f"""
    WITH loaded AS (SELECT oid, relname FROM pg_class WHERE oid = ANY(%s::regclass[]))
    SELECT conname, contype::text, conrelid::regclass::text,
        child.relname, {_NAMES.format(numbers="conkey", table="conrelid")},
        parent.relname, {_NAMES.format(numbers="confkey", table="confrelid")}, confupdtype = 'c'
    FROM pg_constraint LEFT JOIN loaded child ON child.oid = conrelid
        LEFT JOIN loaded parent ON parent.oid = confrelid
    WHERE contype IN ('p', 'u', 'f') AND (child.oid IS NOT NULL OR parent.oid IS NOT NULL)
    UNION ALL
    SELECT made.relname, 'i', '', loaded.relname,
        {_NAMES.format(numbers="indkey::int2[]", table="indrelid")}, NULL, '{{}}', false
    FROM pg_index JOIN loaded ON loaded.oid = indrelid JOIN pg_class made ON made.oid = indexrelid
    WHERE NOT indisunique"""

_HAS_NO_IDENTITY = """
    SELECT 1 FROM pg_class WHERE oid = %s::regclass AND relreplident = 'd'
        AND NOT EXISTS (SELECT 1 FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)"""


class PostgresKeys:
    def __init__(self, database: Database, tables: Sequence[TargetTable]) -> None:
        self._database = database
        self._tables = {table.name: table for table in tables}
        self.present: dict[Key, str] = {}
        """The name of each key that a load made."""
        self.of_users: list[UsersForeignKey] = []
        self._users_primary: set[str] = set()
        self._without_identity: list[str] = []
        found = database.query(_KEYS, [database.target(name) for name in database.owned])
        for name, kind, shown, table, columns, parent, parent_columns, follows in found:
            if table and _OWN_NAME.search(name):
                key = Key(_KINDS[kind], table, tuple(columns), parent or "", tuple(parent_columns))
                self.present[key] = name
            elif parent:
                self.of_users.append(UsersForeignKey(shown, parent, tuple(parent_columns), follows))
            elif kind == "p":
                self._users_primary.add(table)

    def make_way(self, staged: Sequence[StagedTable]) -> None:
        """Drops the keys that no table asks for any more, and those that the merge may break."""
        database = self._database
        self._drop_where(lambda key: not self._is_wanted(key))
        for each in staged:
            rows = database.sql_for(each.load).staged
            for key in [key for key in self.present if key.table == each.load.name]:
                if key in each.endangered or self._is_too_long(key, rows):
                    self._drop_where(key.__eq__)
        # A published table takes no update or deletion unless its rows can be told apart.
        for table in (database.target(each.load.name) for each in staged):
            if database.query(_HAS_NO_IDENTITY, table):
                database.run(f"ALTER TABLE {table} REPLICA IDENTITY FULL")
                self._without_identity.append(table)

    def settle(self) -> KeyChoice:
        choice = KeyChoice(list(self._tables.values()), self._ensure)
        self._drop_where(
            lambda key: key not in choice.kept and not self._supports(key, choice.kept)
        )
        for table in self._without_identity:
            self._database.run(f"ALTER TABLE {table} REPLICA IDENTITY DEFAULT")
        return choice

    def drop_using(self, table: str, column: str) -> None:
        self._drop_where(lambda key: key.uses(table, column))

    def drop_named(self, name: str | None) -> bool:
        """Drops a key if a load made it, and tells whether one did."""
        is_own = name in self.present.values()
        self._drop_where(lambda key: self.present[key] == name)
        return is_own

    def _is_wanted(self, key: Key) -> bool:
        wanted = self._tables[key.table].key_columns
        joins = (join for table in self._tables.values() for join in table.joins)
        wanted |= {name for j in joins if j.parent == key.table for name in j.parent_columns}
        return wanted >= set(key.columns) and (key.kind is not Kind.FOREIGN or bool(key.parent))

    def _ensure(self, key: Key) -> str | None:
        """Adds a key that is missing, or says why it cannot be had."""
        database = self._database
        if key in self.present:
            return None
        if key.table in database.owned:
            # Trying would make readers wait, so a key that cannot hold is found by reading.
            if fault := database.breach(key):
                return fault
            if self._is_too_long(key, database.target(key.table)):
                return _TOO_LONG
        if key.kind is Kind.PRIMARY:
            if key.table in self._users_primary:
                return "the table has one of yours"
            for other in self.present:
                if (other.kind, other.table) == (key.kind, key.table):
                    if database.is_relied_on(other):
                        return f"a foreign key of yours needs the one on {quote_all(other.columns)}"
                    self._drop_where(other.__eq__)
                    break
            self._drop_where(replace(key, kind=Kind.UNIQUE).__eq__)
        try:
            with database.connection.transaction():
                self._add(key)
        except errors.IntegrityError:
            return FAULTS[key.kind]
        except errors.ProgramLimitExceeded:
            return _TOO_LONG
        return None

    def _add(self, key: Key) -> None:
        # The random end avoids the names of a renamed table's keys.
        words = "_".join([key.table, *key.columns]).encode()[:39].decode(errors="ignore")
        name = f"{words}_ts{digest(str(key), 12)}_{secrets.token_hex(4)}"
        database = self._database
        table = database.target(key.table)
        if key.kind is Kind.INDEX:
            database.run(f"CREATE INDEX {quote(name)} ON {table} ({quote_all(key.columns)})")
        else:
            clause = key.clause(database.target) + " DEFERRABLE" * (key.kind is Kind.FOREIGN)
            database.run(f"ALTER TABLE {table} ADD CONSTRAINT {quote(name)} {clause}")
        self.present[key] = name

    def _drop_where(self, condition: Callable[[Key], bool]) -> None:
        """Drops keys, with the foreign keys that rest on them. One that a user's rests on stays."""
        database = self._database
        for key in list(self.present):
            if key not in self.present or not condition(key) or database.is_relied_on(key):
                continue
            self._drop_where(lambda other, key=key: self._supports(key, [other]))  # type: ignore[misc]
            name, alter = self.present.pop(key), f"ALTER TABLE {database.target(key.table)}"
            if key.kind is Kind.INDEX:
                database.run(f"DROP INDEX {database.target(name)}")
                continue
            database.run(f"{alter} DROP CONSTRAINT {quote(name)}")
            for column in set(key.columns) - {KEY} if key.kind is Kind.PRIMARY else ():
                database.run(f"{alter} ALTER {quote(column)} DROP NOT NULL")

    @staticmethod
    def _supports(key: Key, others: Sequence[Key]) -> bool:
        ends = ((other.parent, set(other.parent_columns)) for other in others)
        return key.is_unique and (key.table, set(key.columns)) in ends

    def _is_too_long(self, key: Key, rows: str) -> bool:
        types = self._tables[key.table].columns
        texts = [c for c in key.columns if types.get(c) == pl.String and not c.startswith("_")]
        total = " + ".join(f"coalesce(octet_length({quote(name)}), 0)" for name in texts)
        query = f"SELECT 1 FROM {rows} WHERE {total} > {_MAX_INDEXED_BYTES}"
        return bool(texts) and key.kind is not Kind.FOREIGN and self._database.finds(query)
