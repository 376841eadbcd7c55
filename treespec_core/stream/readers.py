"""Links that start a chain, by reading the context's snapshot."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any, Protocol

import polars as pl

from treespec_core.errors import TreespecError, suggest
from treespec_core.spec import columns as own
from treespec_core.spec.schema import Link, Schema, Table
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.stream.chain import BatchProcessor, BatchResults, Context, Task

Record = dict[str, Any]

# Each read decodes whole row groups, so very small reads would decode each many times over.
_SMALLEST_READ = 50_000


class Snapshot(Protocol):
    """What `open_store` gives."""

    @property
    def spec(self) -> TreeSpec: ...

    def tables(self) -> Mapping[str, pl.LazyFrame]: ...

    def derived_tables(self) -> Mapping[str, pl.LazyFrame]: ...


def all_tables(snapshot: Snapshot) -> dict[str, pl.LazyFrame]:
    return {**snapshot.tables(), **snapshot.derived_tables()}


def record_table(schema: Schema, name: str | None = None) -> Table:
    """The table whose rows are records: the one named, else the deduplicated one, else the root."""
    if name is not None:
        if name not in schema.tables:
            raise TreespecError(f"the spec has no table {name!r}{suggest(name, schema.tables)}")
        return schema.tables[name]
    tables = [schema.table_of(rule) for rule in schema.spec.batching.rules] or [schema.root]
    if len(tables) > 1:
        names = " or ".join(f"table={table.name}" for table in tables)
        raise TreespecError(f"the spec has several kinds of record; choose with {names}")
    return tables[0]


def in_batches(rows: pl.LazyFrame, size: int) -> Iterator[pl.DataFrame]:
    """Reads one slice at a time: Polars' own batches read hundreds of megabytes ahead."""
    read = size * -(-_SMALLEST_READ // size)
    for offset in range(0, rows.select(pl.len()).collect().item(), read):
        yield from rows.slice(offset, read).collect().iter_slices(size)


class TableReader(BatchProcessor):
    """Yields one table's rows as Polars `DataFrame`s, by default with all but what rebuilds."""

    def __init__(
        self,
        context: Context,
        task: Task | None = None,
        *,
        table: str,
        columns: Sequence[str] | None = None,
    ) -> None:
        super().__init__(context, task)
        tables = all_tables(context.snapshot)
        if table not in tables:
            raise TreespecError(f"the store has no table {table!r}{suggest(table, tables)}")
        names = tables[table].collect_schema().names()
        wanted = columns or [name for name in names if name not in own.FOR_REBUILDING]
        for name in set(wanted) - set(names):
            raise TreespecError(f"table {table!r} has no column {name!r}{suggest(name, names)}")
        # By place, since Polars takes some names for patterns.
        self._rows = tables[table].select(pl.nth([names.index(name) for name in wanted]))

    def get_batch(self, max_batch_size: int) -> Generator[BatchResults, None, None]:
        for rows in in_batches(self._rows, max_batch_size):
            yield self.report(BatchResults(rows, {"rows_read": len(rows)}, len(rows)))


class RecordReader(BatchProcessor):
    """Yields lists of whole records: dicts with their children nested under each member's name.

    The record itself also has its `_id`, `_file` and `_line`.
    """

    def __init__(
        self, context: Context, task: Task | None = None, *, table: str | None = None
    ) -> None:
        super().__init__(context, task)
        snapshot: Snapshot = context.snapshot
        self._schema = Schema(snapshot.spec)
        self._tables = snapshot.tables()
        self._top = record_table(self._schema, table)

    def get_batch(self, max_batch_size: int) -> Generator[BatchResults, None, None]:
        top = self._cells(self._tables[self._top.name], own.ID, own.FILE, own.LINE)
        for rows in in_batches(top, max_batch_size):
            records = rows.to_dicts()
            self._add_children(self._top, dict(zip(rows[own.ID], records, strict=True)))
            yield self.report(BatchResults(records, {"records_read": len(rows)}, len(rows)))

    def _cells(self, rows: pl.LazyFrame, *bookkeeping: str) -> pl.LazyFrame:
        unwanted = (name for name in (*own.DTYPES, *own.FOR_REBUILDING) if name not in bookkeeping)
        return rows.drop(unwanted, strict=False)

    def _add_children(self, table: Table, parents: Mapping[int, Record]) -> None:
        for link in table.down:
            children: dict[int, Record] = {}
            families: defaultdict[int, list[Record]] = defaultdict(list)
            for child in self._children(link, list(parents)).iter_rows(named=True):
                children[child.pop(own.ID)] = child
                families[child.pop(own.PARENT_ID)].append(child)
            for parent_id, parent in parents.items():
                family = families[parent_id]
                fits_one = not link.many and len(family) <= 1
                parent[link.member] = next(iter(family), None) if fits_one else family
            if children:
                self._add_children(self._schema.tables[link.table], children)

    def _children(self, link: Link, parent_ids: list[int]) -> pl.DataFrame:
        rows = self._tables[link.table].filter(pl.col(own.PARENT_ID).is_in(parent_ids))
        for column, value in [(own.PARENT_TABLE, link.parent), (own.MEMBER, link.member)]:
            if column in self._schema.tables[link.table].bookkeeping:
                rows = rows.filter(pl.col(column) == value)
        return self._cells(rows, own.ID, own.PARENT_ID).collect()
