"""Changes DuckDB's tables as temporary copies, and makes them anew with all that users added."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from graphlib import TopologicalSorter

import duckdb

from treespec_core.load.databases.constraints import Key, Kind
from treespec_core.load.databases.database import Database, UsersForeignKey
from treespec_core.load.databases.duckdb_names import with_new_names
from treespec_core.load.identifiers import digest, quote, quote_all
from treespec_core.spec.columns import KEY

IN_SCHEMA = "database_name = current_database() AND lower(schema_name) = lower($1)"

_OF_TABLE = f"WHERE {IN_SCHEMA} AND table_name = $2"
_KEYS = f"""
    SELECT table_name, lower(constraint_type), constraint_column_names,
        referenced_table, referenced_column_names
    FROM duckdb_constraints()
    WHERE {IN_SCHEMA} AND constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY')"""
_COLUMNS = f"""
    SELECT column_name, data_type, column_default, is_nullable, comment FROM duckdb_columns()
    {_OF_TABLE} ORDER BY column_index"""
_INDEXES = f"SELECT index_name, sql, comment, expressions FROM duckdb_indexes() {_OF_TABLE}"
_USERS_INDEXES = _INDEXES + " AND NOT regexp_full_match(index_name, 'treespec_[0-9a-f]{16}')"
_STORED_COLUMNS = """
    SELECT column_name FROM information_schema.columns
    WHERE table_catalog = current_database() AND lower(table_schema) = lower($1)
        AND table_name = $2 AND is_generated IS DISTINCT FROM 'ALWAYS'"""
_HAS_TRIGGERS = not duckdb.__version__.startswith("1.")


class WorkingCopies:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Without the catalog, a schema named like the file is ambiguous.
        [(catalog,)] = database.query("SELECT current_database()")
        self.schema = f"{quote(catalog)}.{quote(database.schema)}"
        self.keys: defaultdict[str, list[Key]] = defaultdict(list)
        """The unique keys that each table had when the load began."""
        self._copies: dict[str, str] = {}
        self._children: defaultdict[str, set[str]] = defaultdict(set)

    def __contains__(self, table: str) -> bool:
        return table in self._copies

    def locate(self, table: str) -> str:
        return self._copies.get(table) or self._published(table)

    def read_keys(self) -> list[UsersForeignKey]:
        """Returns users' foreign keys. Tables that version 0.1.0 tied together are detached."""
        database, of_users = self._database, []
        for table, parent, targets in self._read_constraints():
            if table in database.owned:
                self.detach(table)
                self.detach(parent)
            elif held := database.owned.get(parent):
                spelled = database.naming.fit(targets, held.columns).values()
                of_users.append(UsersForeignKey(table, parent, tuple(spelled)))
        return of_users

    def is_indexed(self, table: str, column: str) -> bool:
        word = re.compile(rf"(?<!\w){re.escape(column)}(?!\w)", re.IGNORECASE)
        return any(column in key.columns for key in self.keys[table]) or any(
            word.search(str(expressions)) for *_, expressions in self._about(_USERS_INDEXES, table)
        )

    def add(self, table: str, columns: Mapping[str, str]) -> None:
        """Starts the copy of a table, with no rows."""
        self._copies[table] = copy = f"treespec_copy_{digest(table, 16)}"
        parts = (f"{quote(name)} {definition}" for name, definition in columns.items())
        self._database.run(f"CREATE TEMPORARY TABLE {copy} ({', '.join(parts)})")

    def detach(self, table: str) -> None:
        """Sends all later work on a table to a copy that has no keys or indexes."""
        if table not in self:
            columns = self._about(_COLUMNS, table)
            self.add(table, {name: kind + _default(value) for name, kind, value, *_ in columns})
            self._database.run(f"INSERT INTO {self.locate(table)} FROM {self._published(table)}")

    def publish(self, keys: Mapping[str, Sequence[Key]]) -> None:
        """Replaces each table with its copy. Users' tables that refer to one are made anew too."""
        for statement in self._take_away(self._copies, keys):
            self._database.run(statement)
        self._copies.clear()

    @contextmanager
    def renaming(self, old: str, new: str, columns: Mapping[str, str]) -> Iterator[None]:
        """Lifts what forbids a new name: the indexes, and the tables that refer to this one."""
        database = self._database
        self._read_constraints()
        # DuckDB resolves an index's columns at the first search, even if it was dropped by then.
        database.finds(f"SELECT 1 FROM {self._published(old)} WHERE rowid = -1")
        statements = self._take_away(self._children[old], {})
        for name, statement, comment, _ in self._about(_INDEXES, old):
            database.run(f"DROP INDEX {self._published(name)}")
            statements += [statement, *_commenting({f"INDEX {self._published(name)}": comment})]
        yield
        for statement in statements:
            is_definition = statement.startswith("CREATE")
            database.run(
                with_new_names(statement, old, new, columns) if is_definition else statement
            )

    def _take_away(self, tables: Iterable[str], keys: Mapping[str, Sequence[Key]]) -> list[str]:
        """Drops tables with those that refer to them, and returns the SQL that brings all back."""
        order, reached = TopologicalSorter[str](), list(tables)
        for table in reached:
            order.add(table, *self._children[table])
            reached += self._children[table].difference(reached)
        children_first = list(order.static_order())
        statements = [
            statement
            for table in reversed(children_first)
            for statement in self._remaking(table, keys.get(table))
        ]
        for table in children_first:
            self._database.run(f"DROP TABLE IF EXISTS {self._published(table)}")
        return statements

    def _read_constraints(self) -> list[tuple[str, str, list[str]]]:
        """Returns the table, parent and parent's columns of each foreign key to another table."""
        database, foreign = self._database, []
        spelled = {name.lower(): name for name in database.comments}
        self.keys.clear()
        self._children.clear()
        for table, kind, columns, parent, targets in database.query(_KEYS, database.schema):
            if kind != Kind.FOREIGN:
                self.keys[table].append(Key(Kind(kind), table, tuple(columns)))
            elif (parent := spelled[parent.lower()]) != table:
                self._children[parent].add(table)
                foreign.append((table, parent, targets))
        return foreign

    def _remaking(self, table: str, keys: Sequence[Key] | None) -> Iterator[str]:
        """Yields the statements that make a table as it is, but with these keys if it has any."""
        database, published = self._database, self._published(table)
        if keys is None:
            copy, columns = (
                f"treespec_users_{digest(table, 16)}",
                self._about(_STORED_COLUMNS, table),
            )
            stored = quote_all(name for (name,) in columns)
            database.run(f"CREATE TEMPORARY TABLE {copy} AS SELECT {stored} FROM {published}")
            yield self._about(f"SELECT sql FROM duckdb_tables() {_OF_TABLE}", table)[0][0]
        else:
            copy = self._copies[table]
            parts = [*self._definitions(table), *(key.clause(self._published) for key in keys)]
            yield f"CREATE TABLE {published} ({', '.join(parts)})"
        yield f"INSERT INTO {published} BY NAME FROM {copy}"
        yield f"DROP TABLE {copy}"
        comments = {f"TABLE {published}": database.comments.get(table)}
        for name, *_, comment in self._about(_COLUMNS, table):
            comments[f"COLUMN {published}.{quote(name)}"] = comment
        for name, statement, comment, _ in self._about(_USERS_INDEXES, table):
            comments[f"INDEX {self._published(name)}"] = comment
            yield statement
        if _HAS_TRIGGERS:
            triggers = self._about(f"SELECT sql FROM duckdb_triggers() {_OF_TABLE}", table)
            yield from (statement for (statement,) in triggers)
        yield from _commenting(comments)

    def _definitions(self, table: str) -> Iterator[str]:
        keyed = {name for key in self.keys[table] for name in key.columns}
        columns = self._about(_COLUMNS, table)
        required = {name for name, _, _, is_nullable, _ in columns if not is_nullable} - keyed
        for name, kind, _, _, default, _ in self._database.query(f"DESCRIBE {self._copies[table]}"):
            if name == KEY:
                yield f"{KEY} {kind} NOT NULL"
            else:
                yield f"{quote(name)} {kind}{_default(default)}{' NOT NULL' * (name in required)}"

    def _published(self, name: str) -> str:
        return f"{self.schema}.{quote(name)}"

    def _about(self, query: str, table: str) -> list[tuple[str, ...]]:
        return self._database.query(query, self._database.schema, table)


def _commenting(comments: Mapping[str, str | None]) -> Iterator[str]:
    for subject, text in comments.items():
        if text:
            yield f"COMMENT ON {subject} IS {duckdb.ConstantExpression(text)}"


def _default(expression: str | None) -> str:
    return f" DEFAULT {expression}" if expression else ""
