"""The earlier names of tables and columns, which a spec gives as `was`."""

from collections.abc import Iterable, Iterator

import polars as pl

from treespec_core.spec.columns import HISTORY_SUFFIX
from treespec_core.spec.schema import Schema, Table


class Renames:
    """Maps each earlier name to the present one. No earlier name is in use for anything else."""

    def __init__(self, schema: Schema) -> None:
        self.tables: dict[str, str] = {}
        self.columns: dict[str, dict[str, str]] = {}
        """By the table's present name."""
        for name, table in schema.tables.items():
            columns = dict(_earlier_columns(schema, table))
            for suffix in ["", *[HISTORY_SUFFIX] * (name + HISTORY_SUFFIX in schema.histories)]:
                self.tables |= {old + suffix: name + suffix for old in table.was if old != name}
                self.columns |= {name + suffix: columns} if columns else {}

    def __bool__(self) -> bool:
        return bool(self.tables or self.columns)

    def table(self, earlier: str) -> str:
        return self.tables.get(earlier, earlier)

    def column(self, table: str, earlier: str) -> str:
        return self.columns.get(table, {}).get(earlier, earlier)

    def place(self, table: str, column: str) -> tuple[str, str]:
        """Returns the present names of a column and its table."""
        return self.table(table), self.column(self.table(table), column)

    def among(self, earlier: Iterable[str], table: str) -> str | None:
        """Returns the name that a table has among those of an earlier version."""
        return next((name for name in earlier if self.table(name) == table), None)

    def applied(self, table: str, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Returns earlier rows of a table with the present names of its columns."""
        if not (columns := self.columns.get(table)):
            return rows
        present = rows.collect_schema()
        names = {new: old for old, new in columns.items() if old in present}
        return rows.drop(names, strict=False).rename({old: new for new, old in names.items()})


def _earlier_columns(schema: Schema, table: Table) -> Iterator[tuple[str, str]]:
    """A copied key is renamed with its field, if it has that field's name."""
    known = schema.known_columns(table)
    for name in known:
        if was := schema.field_behind(table, name).was:
            fields = (each.declared.get(name) for each in (table, *schema.above(table)))
            if any(field and field.was == was for field in fields):
                yield from ((old, name) for old in was if old not in known)
