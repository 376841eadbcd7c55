"""Staged frames from rows of Python values: a parser's, or a walker's after hooks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

import polars as pl

from treespec_core.errors import SourceError, TreespecError
from treespec_core.flatten.casting import reject_columns
from treespec_core.flatten.object_walker import ObjectRow
from treespec_core.flatten.python_values import as_text, staged_columns
from treespec_core.flatten.results import ColumnTypes
from treespec_core.flatten.rows import first_id
from treespec_core.flatten.stacking import labels
from treespec_core.spec import columns
from treespec_core.spec.discovered import is_discovered, name_columns
from treespec_core.spec.hooks import HookRegistry, Row, run_hooks
from treespec_core.spec.schema import Schema, Table


@dataclass
class StagedRows:
    """Rows of one table, ready for staging, and the texts in them that did not fit."""

    frame: pl.DataFrame
    extra_types: ColumnTypes = field(default_factory=dict)
    """The types of columns that the spec does not list. If set, all rows are of one file."""
    rejects: list[pl.DataFrame] = field(default_factory=list)


def stage_objects(rows: Sequence[ObjectRow], key: str, schema: Schema) -> dict[str, StagedRows]:
    """Returns the rows of one file as a frame for each table."""
    by_table: dict[Table, list[ObjectRow]] = {}
    for row in rows:
        by_table.setdefault(row.table, []).append(row)
    staged = {}
    for table, own in by_table.items():
        lineage = pl.DataFrame([lineage_of(row, first_id(key)) for row in own], columns.DTYPES)
        frame = lineage.select(table.bookkeeping).with_columns(pl.lit(key).alias(columns.FILE))
        staged[table.name] = _stage(frame, [row.values for row in own], table, schema)
    return staged


def lineage_of(row: ObjectRow, first: int) -> Row:
    """Returns the columns that link a row to its parent. Ids count from `first`."""
    return {
        columns.ID: first + row.place,
        columns.PARENT_ID: row.parent and first + row.parent.place,
        columns.PARENT_TABLE: row.link and row.link.parent,
        columns.MEMBER: row.link and row.link.member,
    }


def stage_hooked(
    frame: pl.DataFrame, table: Table, schema: Schema, hooks: HookRegistry
) -> StagedRows:
    """Runs the node's hooks on the staged rows of one file."""
    met = [each.name for each in frame if is_discovered(each.name) and each.count()]
    names = {name: name for name in table.fields} | name_columns(met)
    staged_names = {name: staged for staged, name in names.items()}
    decimals = {name for name, spec in table.fields.items() if spec.type == "decimal"}
    results = []
    for stored in frame.iter_rows(named=True):
        row = {name: stored.get(staged) for staged, name in names.items()}
        row |= {name: Decimal(text) for name in decimals if (text := row[name])}
        try:
            row = run_hooks(hooks, table.node, "on_flatten", row)
        except TreespecError as error:
            raise SourceError(str(error), stored[columns.LINE]) from error
        results.append({staged_names.get(name, name): value for name, value in row.items()})
    return _stage(frame.select(pl.selectors.starts_with("_")), results, table, schema)


def _stage(frame: pl.DataFrame, rows: list[Row], table: Table, schema: Schema) -> StagedRows:
    series, extra_types = staged_columns(rows, table, schema.spec.meta.timezone)
    staged = StagedRows(frame.hstack(series), extra_types)
    for column in series:
        given = pl.Series([as_text(row.get(column.name)) for row in rows], dtype=pl.String)
        if column.null_count() > given.null_count():
            text = pl.col("text")
            lost = frame.with_columns(text=given).filter(column.is_null(), text != "")
            line = pl.col(columns.LINE)
            names = labels([column.name], lost.height)
            staged.rejects.append(lost.select(reject_columns(table, names, text, line)))
    return staged
