"""Adding the columns that rows get from their source file and from their ancestors.

They are added here, not when flattening, since a parent's key may come after its children in the
document, and since a row that is adopted gets new ancestors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from treespec_core.combine.align import Frames
from treespec_core.combine.computed_columns import with_computed_columns
from treespec_core.combine.descend import RowsByTable, stacked
from treespec_core.flatten.results import Flattened
from treespec_core.sources.source_columns import source_values
from treespec_core.spec.columns import FILE, ID, MEMBER, PARENT_ID
from treespec_core.spec.schema import Link, Schema, Table

_FROM_ABOVE = "_above:"


@dataclass(frozen=True)
class SourceColumns:
    schema: Schema
    values: pl.DataFrame
    """A row for each file, unless the spec has no source columns."""

    @staticmethod
    def of(schema: Schema, files: Sequence[Flattened]) -> "SourceColumns":
        specs = schema.spec.batching.source_columns
        rows = [source_values(file.file, specs, file.attributes) for file in files if specs]
        keys = pl.Series(FILE, [file.key for file in files if specs], pl.String)
        columns = (pl.Series(name, [row[name] for row in rows], strict=False) for name in specs)
        typed = (each.cast(pl.String) if each.dtype == pl.Null else each for each in columns)
        return SourceColumns(schema, pl.DataFrame([keys, *typed]))

    def only(self, keys: Sequence[str]) -> "SourceColumns":
        return replace(self, values=self.values.filter(pl.col(FILE).is_in(keys)))

    def added(self, table: str, rows: pl.LazyFrame) -> pl.LazyFrame:
        if not self.schema.source_columns(self.schema.tables[table]):
            return rows
        keys, *columns = self.values
        lookup = partial(pl.col(FILE).replace_strict, keys, default=None)
        return rows.with_columns(lookup(each).alias(each.name) for each in columns)


def with_copied_columns(schema: Schema, frames: Frames) -> Frames:
    """Adds join keys and propagated keys. An open node's row keeps a value that it has itself.

    `frames` may be only some of the tables.
    """
    copier = _Copier(schema, frames)
    return {name: copier.completed(schema.tables[name]) for name in frames}


class _Copier:
    def __init__(self, schema: Schema, frames: Frames) -> None:
        self._schema, self._frames = schema, frames
        self._has = {name: frame.collect_schema().names() for name, frame in frames.items()}
        self._copied = {name: schema.copied_columns(table) for name, table in schema.tables.items()}
        self._copies = schema.copied_keys
        self._passed: RowsByTable = {}
        """For each parent table, the columns that its children copy."""
        for level in schema.levels:
            self._collect([table for table in level if self._to_pass(table)])

    def _to_pass(self, table: Table) -> list[str]:
        links = (link for link in table.down if {link.parent, link.table} <= self._frames.keys())
        return list(dict.fromkeys(of for link in links for of in self._copies[link].values()))

    def _collect(self, level: list[Table]) -> None:
        """Collects what the level's tables pass down, repeating for recursive ones until stable."""
        recurs = any(table.name in self._schema.below[table.name] for table in level)
        while True:
            passed = {}
            for table in level:
                frame = self.completed(table)
                names = [name for name in self._to_pass(table) if name in frame.collect_schema()]
                passed[table.name] = frame.select(ID, *names).collect()
            is_settled = all(
                name in self._passed and rows.equals(self._passed[name])
                for name, rows in passed.items()
            )
            self._passed |= passed
            if is_settled or not recurs:
                return

    def completed(self, table: Table) -> pl.LazyFrame:
        """Computed columns come last, since they may use copies. Children may copy them in turn."""
        return with_computed_columns(self._with_copies(table), table, self._schema)

    def _with_copies(self, table: Table) -> pl.LazyFrame:
        frame = self._frames[table.name]
        on = [name for name in (PARENT_ID, MEMBER) if name in table.bookkeeping]
        parents = [self._parent_values(link) for link in table.up]
        names = [
            name
            for name in self._copied[table.name]
            if any(_FROM_ABOVE + name in each.columns for each in parents)
        ]
        if not names:
            return frame
        from_above = [_FROM_ABOVE + name for name in names]
        values_above = stacked(parents).select(*on, *from_above).lazy()
        values = [
            pl.coalesce(name, above) if name in self._has[table.name] else pl.col(above).alias(name)
            for name, above in zip(names, from_above, strict=True)
        ]
        joined = frame.join(values_above, on=on, how="left", maintain_order="left")
        return joined.with_columns(values).drop(from_above)

    def _parent_values(self, link: Link) -> pl.DataFrame:
        parent = self._passed.get(link.parent, pl.DataFrame(schema={ID: pl.Int64}))
        copies = {name: of for name, of in self._copies[link].items() if of in parent.columns}
        return parent.select(
            pl.col(ID).alias(PARENT_ID), **{_FROM_ABOVE + name: of for name, of in copies.items()}
        ).with_columns(pl.lit(link.member).alias(MEMBER))
