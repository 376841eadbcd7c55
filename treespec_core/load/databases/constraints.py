"""Chooses the keys and indexes that the rows allow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from treespec_core.load.identifiers import quote, quote_all
from treespec_core.load.target_tables import BY_KEY, Columns, Join, TargetTable


class Kind(StrEnum):
    PRIMARY = "primary key"
    UNIQUE = "unique"
    FOREIGN = "foreign key"
    INDEX = "index"


FAULTS = {
    Kind.PRIMARY: "some values repeat or are null",
    Kind.UNIQUE: "some values repeat",
    Kind.FOREIGN: "some values match no row there",
}


@dataclass(frozen=True)
class Key:
    """A constraint or an index."""

    kind: Kind
    table: str
    columns: Columns
    parent: str = ""
    parent_columns: Columns = ()

    def __str__(self) -> str:
        target = f" to {quote(self.parent)} ({quote_all(self.parent_columns)})"
        target = target if self.parent else ""
        return f"{self.kind} on {quote(self.table)} ({quote_all(self.columns)}){target}"

    @property
    def is_unique(self) -> bool:
        return self.kind in (Kind.PRIMARY, Kind.UNIQUE)

    def uses(self, table: str, column: str) -> bool:
        ends = [(self.table, self.columns), (self.parent, self.parent_columns)]
        return any(name == table and column in columns for name, columns in ends)

    def clause(self, locate: Callable[[str], str]) -> str:
        """Returns the constraint in SQL. `locate` gives the SQL name of a table."""
        clause = f"{self.kind} ({quote_all(self.columns)})"
        if self.kind is Kind.FOREIGN:
            clause += f" REFERENCES {locate(self.parent)} ({quote_all(self.parent_columns)})"
        return clause

    def breaches(self, locate: Callable[[str], str]) -> str:
        """Returns a query that finds a row if the constraint does not hold."""
        columns = [f"child.{quote(name)}" for name in self.columns]
        rows = f"SELECT 1 FROM {locate(self.table)} child"
        filled = " AND ".join(f"{column} IS NOT NULL" for column in columns)
        repeats = f"GROUP BY {', '.join(columns)} HAVING count(*) > 1"
        if self.kind is Kind.PRIMARY:
            return f"{rows} {repeats} OR NOT ({filled})"
        if self.kind is Kind.UNIQUE:
            return f"{rows} WHERE {filled} {repeats}"
        pairs = zip(columns, self.parent_columns, strict=True)
        equal = " AND ".join(f"{column} = parent.{quote(name)}" for column, name in pairs)
        parents = f"SELECT 1 FROM {locate(self.parent)} parent WHERE {equal}"
        return f"{rows} WHERE {filled} AND NOT EXISTS ({parents})"


class KeyChoice:
    """Tries each key that the tables suggest, in an order in which they can be created.

    `fault(key)` says why the destination cannot have a key, or gives None to accept it.
    """

    def __init__(self, tables: Sequence[TargetTable], fault: Callable[[Key], str | None]) -> None:
        self.kept: list[Key] = []
        self.left_out: dict[Key, str] = {}
        self._fault = fault
        self._tables: Mapping[str, TargetTable] = {table.name: table for table in tables}
        joins = [(table, join) for table in tables for join in table.joins]
        for table in tables:
            any(self._try(Key(Kind.PRIMARY, table.name, columns)) for columns in table.keys)
            if Key(Kind.PRIMARY, table.name, BY_KEY) not in self.kept:
                self._try(Key(Kind.UNIQUE, table.name, BY_KEY))
        for table, join in joins:
            if join.always:
                self._add_foreign_key(table, join)
        for table, join in joins:
            self._add_index(table.name, join.columns)
            self._add_index(join.parent, join.parent_columns)

    def _try(self, key: Key) -> bool:
        if key not in self.kept and key not in self.left_out:
            if fault := self._fault(key):
                self.left_out[key] = fault
            else:
                self.kept.append(key)
        return key in self.kept

    def _add_foreign_key(self, table: TargetTable, join: Join) -> None:
        parent = self._tables[join.parent]
        column_for = dict(zip(join.parent_columns, join.columns, strict=True))
        target = next((k for k in parent.keys if set(k) == set(column_for)), join.parent_columns)
        columns = tuple(column_for[name] for name in target)
        key = Key(Kind.FOREIGN, table.name, columns, parent.name, target)
        if any(table.columns[a] != parent.columns[b] for b, a in column_for.items()):
            self.left_out[key] = "the types differ"
            return
        unique = Key(Kind.UNIQUE, parent.name, target)
        if Key(Kind.PRIMARY, parent.name, target) in self.kept or self._try(unique):
            self._try(key)
        else:
            self.left_out[key] = f"{self.left_out.pop(unique)} there"

    def _add_index(self, table: str, columns: Columns) -> None:
        indexed = (k.columns for k in self.kept if k.table == table and k.kind is not Kind.FOREIGN)
        if not any(set(index[: len(columns)]) == set(columns) for index in indexed):
            self._try(Key(Kind.INDEX, table, columns))
