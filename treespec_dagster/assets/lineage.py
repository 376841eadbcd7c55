"""Column lineage: from a path in the source files to a table, a step and a destination."""

import re
from collections.abc import Iterable, Iterator, Mapping

import dagster as dg
import polars as pl

from treespec_core import ColumnInfo, Snapshot, Table
from treespec_dagster.assets.data_versions import latest_event
from treespec_dagster.assets.metadata import Metadata

LINEAGE = "dagster/column_lineage"

Keys = Mapping[str, dg.AssetKey]

_MARK = re.compile(r"<input (\d+), column (\d+)>")


def declared_lineage(table: Table, source: dg.AssetKey) -> Metadata:
    """Returns what the spec alone says. A source's column is a path in its documents."""
    return _lineage({name: [(source, table.path_of(name))] for name in table.fields})


def table_lineage(snapshot: Snapshot, name: str, source: dg.AssetKey, tables: Keys) -> Metadata:
    catalog, info = snapshot.catalog, snapshot.catalog[name]
    nodes = (node for node in snapshot.spec.nodes.values() if node.table == name)
    formulas = {n: f.compute for node in nodes for n, f in (node.fields or {}).items() if f.compute}

    def origins(column: ColumnInfo) -> Iterator[tuple[dg.AssetKey, str]]:
        if column.origin == "copied":
            for link in info.links:
                above = link.join_key.get(column.name, column.name)
                has_it = any(each.name == above for each in catalog[link.parent].columns)
                if has_it and link.parent in tables:
                    yield tables[link.parent], above
        elif column.name in formulas:
            for used in pl.sql_expr(formulas[column.name]).meta.root_names():
                yield tables[name], used
        elif column.path:
            yield source, column.path
        if (reference := info.references.get(column.name)) and reference.table in tables:
            yield tables[reference.table], reference.column

    return _lineage({column.name: origins(column) for column in info.columns})


def delivered_lineage(columns: Mapping[str, Iterable[str]], keys: Keys) -> Metadata:
    """A destination has many tables, so its columns are named `<table>.<column>`."""
    return _lineage(
        {
            f"{table}.{name}": [(keys[table], name)]
            for table, names in columns.items()
            for name in names
            if table in keys
        }
    )


def snapshot_lineage(snapshot: Snapshot, keys: Keys) -> Metadata:
    tables = {name: [each.name for each in info.columns] for name, info in snapshot.catalog.items()}
    steps = {name: rows.collect_schema() for name, rows in snapshot.derived_tables().items()}
    return delivered_lineage({**tables, **steps}, keys)


class TracedInputs:
    """A step's inputs, with each column passed through a name that marks it.

    Polars' plan for one column of the result keeps only the marks of the columns that it needs.
    """

    def __init__(self, frames: Mapping[str, pl.LazyFrame]) -> None:
        self._columns = {name: frame.collect_schema().names() for name, frame in frames.items()}
        self.frames = {}
        for place, (name, frame) in enumerate(frames.items()):
            columns = list(enumerate(self._columns[name]))
            marked = frame.select(
                pl.nth(at).alias(f"<input {place}, column {at}>") for at, _ in columns
            )
            self.frames[name] = marked.select(pl.nth(at).alias(column) for at, column in columns)

    def lineage(self, query: pl.LazyFrame, keys: Keys) -> Metadata:
        """A step that collects its inputs leaves no plan, and so has no lineage."""
        inputs = list(self._columns.items())

        def origins(place: int) -> Iterator[tuple[dg.AssetKey, str]]:
            for found in _MARK.finditer(query.select(pl.nth(place)).explain()):
                name, columns = inputs[int(found[1])]
                yield keys[name], columns[int(found[2])]

        return _lineage({name: origins(at) for at, name in enumerate(query.collect_schema())})


def last_lineage(context: dg.AssetExecutionContext) -> Metadata:
    event = latest_event(context.instance, context.asset_key)
    return {LINEAGE: event.metadata[LINEAGE]} if event and LINEAGE in event.metadata else {}


def _lineage(origins: Mapping[str, Iterable[tuple[dg.AssetKey, str]]]) -> Metadata:
    deps = {
        column: [dg.TableColumnDep(key, name) for key, name in dict.fromkeys(found)]
        for column, found in origins.items()
    }
    known = {column: found for column, found in deps.items() if found}
    return {LINEAGE: dg.TableColumnLineage(known)} if known else {}
