"""The link that reads one table of the context's snapshot."""

import tempfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Protocol

import polars as pl

from treespec_core.errors import TreespecError, suggest
from treespec_core.spec import columns as own
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.stream.chain import BatchProcessor, BatchResults, Context, Task, check_batch_size

# Each read decodes whole row groups, so very small reads would decode each many times over.
_SMALLEST_READ = 50_000


class TableSource(Protocol):
    """The part of a snapshot that the readers use."""

    @property
    def spec(self) -> TreeSpec: ...

    def tables(self) -> Mapping[str, pl.LazyFrame]: ...

    def derived_tables(self) -> Mapping[str, pl.LazyFrame]: ...


def all_tables(snapshot: TableSource) -> dict[str, pl.LazyFrame]:
    tables, derived = snapshot.tables(), snapshot.derived_tables()
    for name in tables.keys() & derived.keys():
        raise TreespecError(f"your own asset {name!r} is named like a table; rename it")
    return {**tables, **derived}


def computed_once(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Keeps a query's rows in a file that has no name, so that not even a kill leaves it behind."""
    with tempfile.TemporaryFile() as file:
        rows.sink_parquet(file, compression="lz4", row_group_size=_SMALLEST_READ)
        file.seek(0)
        return pl.scan_parquet(file)


def in_pieces(rows: pl.LazyFrame, size: int = _SMALLEST_READ) -> list[pl.LazyFrame]:
    """Returns at least one slice of the rows. A slice of a query would run it from the start."""
    rows = computed_once(rows)
    count = rows.select(pl.len()).collect().item()
    return [rows.slice(offset, size) for offset in range(0, max(count, 1), size)]


def in_batches(rows: pl.LazyFrame, size: int) -> Iterator[pl.DataFrame]:
    """Reads one slice at a time: Polars' own batches read hundreds of megabytes ahead."""
    check_batch_size(size)
    for piece in in_pieces(rows, size * -(-_SMALLEST_READ // size)):
        yield from piece.collect().iter_slices(size)


class TableReader(BatchProcessor):
    """Yields one table's rows as `DataFrame`s, by default without the columns for rebuilding."""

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
        # By position, since Polars reads names such as `*` as patterns.
        self._rows = tables[table].select(pl.nth([names.index(name) for name in wanted]))

    def get_batch(self, max_batch_size: int) -> Generator[BatchResults, None, None]:
        for rows in in_batches(self._rows, max_batch_size):
            yield self.report(BatchResults(rows, {"rows_read": len(rows)}, len(rows)))
