"""Reports the cells that a database cannot hold as they are."""

import polars as pl

from treespec_core.load.address import LoadError
from treespec_core.load.database import Database
from treespec_core.load.sql_tables import SqlTable
from treespec_core.spec.columns import FILE, LINE
from treespec_core.stream import Context, TableReader

_BATCH_SIZE = 50_000


def report_alterations(database: Database, context: Context, table: SqlTable, count: int) -> None:
    """Warns of the first altered cell. Raises if two values of a key would become equal."""
    keys = {name for key in [*table.keys, *(j.columns for j in table.joins)] for name in key}
    given: dict[str, list[pl.Series]] = {name: [] for name in keys}
    first = ""
    for batch in TableReader(context, table=table.name).get_batch(_BATCH_SIZE):
        for column in batch.chunk.get_columns():
            if column.name in keys:
                given[column.name].append(column)
            if not first and (altered := database.altered(column)).any():
                row = batch.chunk.filter(altered).row(0, named=True)
                first = f"column {column.name!r}"
                first += f" ({row[FILE]}, line {row[LINE]})" if {FILE, LINE} <= row.keys() else ""
    for name, parts in given.items():
        values = pl.concat(parts).unique()
        if database.storable(values).n_unique() < len(values):
            raise LoadError(
                f"different values of the key {name!r} in table {table.name!r} would become one,"
                f" since {database.limits}; correct the source, or load another kind of database"
            )
    context.warn(
        f"table {table.name!r}: altered {count} cell(s), such as in {first},"
        f" since {database.limits}"
    )
