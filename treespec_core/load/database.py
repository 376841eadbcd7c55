"""The interface that each SQL destination implements."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from treespec_core.load.constraints import FAULTS, Key, KeyChoice, Kind
from treespec_core.load.identifiers import Naming, quote
from treespec_core.load.sql_tables import SqlTable

_COMPUTED = re.compile(r"^(?!CAST\()[^']*\(|^(current_|local)", re.IGNORECASE)
"""A default that is not a constant, such as `now()`."""


@dataclass(frozen=True)
class Existing:
    """A table or view that the database had before this load."""

    comment: str | None
    columns: Mapping[str, str]


class Database(ABC):
    """One open transaction, in which rows are staged and then published."""

    naming: ClassVar[Naming]
    limits: ClassVar[str]
    """The values that this database cannot hold, in words for a message."""

    def __init__(self, connection: Any, spec: str, schema: str) -> None:
        self.connection = connection
        self.spec = spec
        self.schema = schema
        self.existing = {
            name: Existing(comment, dict(zip(columns, types, strict=True)))
            for name, comment, columns, types in self.inspect()
        }
        self.owned = [
            name
            for name, found in self.existing.items()
            if (found.comment or "").startswith(self.mark(name))
        ]

    @abstractmethod
    def inspect(self) -> list[Any]:
        """Makes sure of the schema, and lists each relation's name, comment, columns and types."""

    @abstractmethod
    def target(self, table: str) -> str:
        """Returns the SQL name of the published table."""

    @abstractmethod
    def staged(self, table: str) -> str:
        """Returns the SQL name of the table that takes the new rows."""

    @abstractmethod
    def stage(self, table: SqlTable) -> None: ...

    @abstractmethod
    def write(self, table: SqlTable, rows: pl.DataFrame) -> Mapping[str, int]: ...

    @abstractmethod
    def publish(self, tables: Sequence[SqlTable]) -> KeyChoice:
        """Publishes the staged rows with their keys, and empties the spec's other tables."""

    @abstractmethod
    def comment(self, table: str, text: str) -> None: ...

    @abstractmethod
    def storable(self, column: pl.Series) -> pl.Series:
        """Returns the values as they will be stored, or `column` itself if none can change."""

    @abstractmethod
    def default(self, table: str, column: str) -> str | None:
        """Returns the SQL expression of a column's default."""

    def altered(self, column: pl.Series) -> pl.Series:
        return self.storable(column).ne_missing(column)

    def distinct(self, table: str, column: str) -> list[Any]:
        query = f"SELECT DISTINCT {quote(column)} FROM {self.target(table)}"
        return [value for (value,) in self.connection.execute(query).fetchall()]

    def has_entered_values(self, table: str, column: str) -> bool:
        """Tells whether a column holds any value other than its default."""
        default = self.default(table, column) or "NULL"
        if _COMPUTED.search(default):
            return False
        differs = f"CAST({quote(column)} AS text) IS DISTINCT FROM CAST(CAST({default} AS"
        differs += f" {self.existing[table].columns[column]}) AS text)"
        query = f"SELECT 1 FROM {self.target(table)} WHERE {differs} LIMIT 1"
        return bool(self.connection.execute(query).fetchall())

    def query(self, sql: str, *parameters: object) -> list[Any]:
        return list(self.connection.execute(sql, parameters).fetchall())

    def mark(self, table: str) -> str:
        """Returns the start of the comment that marks a table as loaded from this spec."""
        return f"Treespec loads {quote(table)} from the spec {quote(self.spec)}."

    def staged_fault(self, key: Key) -> str | None:
        if key.kind is Kind.INDEX:
            return None
        query = f"SELECT count(*) FROM ({key.breaches(self.staged)}) breaches"
        return FAULTS[key.kind] if self.connection.execute(query).fetchone()[0] else None


def to_microseconds(column: pl.Series) -> pl.Series:
    """Cuts times that are finer. Any other column is returned as it is."""
    if column.dtype != pl.Time and getattr(column.dtype, "time_unit", None) != "ns":
        return column
    return (column.cast(pl.Int64) // 1000 * 1000).cast(column.dtype)
