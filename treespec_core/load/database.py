"""Loading a SQL database: all that PostgreSQL and DuckDB have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any, ClassVar

import polars as pl

from treespec_core.load.address import LoadError
from treespec_core.load.keys import FAULTS, Key, KeyChoice, Kind
from treespec_core.load.naming import Naming, quote
from treespec_core.load.tables import Table, describe
from treespec_core.spec.columns import REPORT_SCHEMAS
from treespec_core.stream import Context, TableReader, Transformer, Writer
from treespec_core.stream.chain import Task

BATCH_SIZE = 50_000


@dataclass(frozen=True)
class Existing:
    """A table or view that the database had before this load."""

    comment: str | None
    columns: Mapping[str, str]


class Database(ABC):
    """One open transaction, in which rows are staged and then published."""

    naming: ClassVar[Naming]

    def __init__(self, connection: Any, spec: str, schema: str) -> None:
        self.connection = connection
        self.spec = spec
        self.schema = schema
        self.existing = self.inspect()
        self.owned = [
            name
            for name, found in self.existing.items()
            if (found.comment or "").startswith(self.mark(name))
        ]

    @abstractmethod
    def inspect(self) -> dict[str, Existing]: ...

    @abstractmethod
    def target(self, table: str) -> str:
        """The SQL name of a table where users find it."""

    @abstractmethod
    def staged(self, table: str) -> str:
        """The SQL name of the table that takes the new rows."""

    @abstractmethod
    def stage(self, table: Table) -> None: ...

    @abstractmethod
    def write(self, table: Table, rows: pl.DataFrame) -> Mapping[str, int]: ...

    @abstractmethod
    def publish(self, tables: Sequence[Table]) -> KeyChoice:
        """Gives `tables` the staged rows and their keys, and empties the other owned tables."""

    def query(self, sql: str, *parameters: object) -> list[Any]:
        return list(self.connection.execute(sql, parameters).fetchall())

    def mark(self, table: str) -> str:
        """The start of the comment by which a load knows its own tables."""
        return f"Treespec loads {quote(table)} from the spec {quote(self.spec)}."

    def staged_fault(self, key: Key) -> str | None:
        if key.kind is Kind.INDEX:
            return None
        query = f"SELECT count(*) FROM ({key.breaches(self.staged)}) breaches"
        return FAULTS[key.kind] if self.connection.execute(query).fetchone()[0] else None


def deliver(
    database: Database, context: Context, task: Task | None, batch_size: int | None
) -> dict[str, int]:
    """Streams each table of the context's snapshot into the database, and publishes them."""
    tables = describe(context.snapshot)
    names = _table_names(database, tables)
    columns = {table.name: database.naming.fit(table.columns) for table in tables}
    targets = [table.renamed(names, columns) for table in tables]
    totals: Counter[str] = Counter(tables=len(tables), rows_read=0, rows_written=0)
    for table, target in zip(tables, targets, strict=True):
        renames = columns[table.name]
        for old, new in [(table.name, target.name), *renames.items()]:
            if old != new:
                context.warn(f"table {table.name!r}: the name {old!r} is loaded as {new!r}")
        database.stage(target)
        reader = TableReader(context, table=table.name, columns=list(table.columns))
        renamer = Transformer(context, None, reader, transform=methodcaller("rename", renames))
        writer = Writer(context, task, renamer, write=partial(database.write, target))
        counts = writer.run(batch_size or BATCH_SIZE)
        if altered := counts.get("cells_altered"):
            context.warn(
                f"table {table.name!r}: altered {altered} cell(s), since the database has no NUL"
                " character (it became U+FFFD) and no time finer than a microsecond"
            )
        totals.update(counts)
    keys = database.publish(targets)
    for key, fault in keys.left_out.items():
        context.warn(f"left out the {key}: {fault}")
    indexes = sum(key.kind is Kind.INDEX for key in keys.kept)
    totals.update(keys=len(keys.kept) - indexes, indexes=indexes, keys_left_out=len(keys.left_out))
    return dict(totals)


def _table_names(database: Database, tables: Sequence[Table]) -> dict[str, str]:
    """Each table's name in the database, where it must not be that of someone else's."""
    fold = database.naming.fold
    foreign = {fold(name) for name in database.existing if name not in database.owned}
    wanted = {table.name: table.name for table in tables}
    # Any spec may have these tables, and several specs may share a schema.
    for name in wanted.keys() & REPORT_SCHEMAS.keys():
        if name in foreign or f"{name}_{database.spec}" in database.owned:
            wanted[name] = f"{name}_{database.spec}"
    fitted = database.naming.fit(wanted.values())
    for name in fitted.values():
        if fold(name) in foreign:
            raise LoadError(
                f"the schema {database.schema!r} already has {name!r}, which the spec"
                f" {database.spec!r} did not load; rename or drop it, or add ?schema=NAME to the"
                " URL to load somewhere else. If only its comment was changed, start that with:"
                f" {database.mark(name)}"
            )
    owned = {fold(name): name for name in database.owned}
    return {name: owned.get(fold(fitted[form]), fitted[form]) for name, form in wanted.items()}
