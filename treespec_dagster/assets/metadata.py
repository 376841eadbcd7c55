"""What the UI shows about a table."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg
import polars as pl

from treespec_core import Table, TableInfo

Metadata = dict[str, Any]

_LONGEST_CELL = 200


def declared_columns(table: Table) -> dg.TableSchema:
    """Returns the columns that the spec lists. Documents may add more to an open node."""
    return dg.TableSchema(
        [
            dg.TableColumn(name, field.type, field.description or as_code(table.path_of(name)))
            for name, field in table.fields.items()
        ]
        + [
            dg.TableColumn(name, type, as_code(table.computed[name].compute))
            for name, type in table.computed_types.items()
        ]
    )


def table_metadata(info: TableInfo) -> Metadata:
    origins = {
        "copied": "Copied from a row above",
        "source": "From the source file",
        "formula": "Computed from other columns",
    }
    columns = [
        dg.TableColumn(
            column.name,
            column.type,
            column.description or as_code(column.path) or origins.get(column.origin),
        )
        for column in info.columns
    ]
    metadata: Metadata = {
        "dagster/row_count": info.rows,
        "dagster/column_schema": dg.TableSchema(columns),
    }
    if info.kind == "node":
        metadata["duplicates dropped"] = info.dropped - info.deleted
    counts = {
        "deleted": info.deleted,
        "rows in quarantine": info.quarantined,
        "rows without a key": info.keyless,
        "rows with unknown codes": sum(each.unknown_rows for each in info.references.values()),
    }
    return metadata | {label: count for label, count in counts.items() if count}


def frame_metadata(frame: pl.LazyFrame) -> Metadata:
    columns = [dg.TableColumn(name, str(dtype)) for name, dtype in frame.collect_schema().items()]
    return {
        "dagster/row_count": frame.select(pl.len()).collect().item(),
        "dagster/column_schema": dg.TableSchema(columns),
    }


def preview(frame: pl.LazyFrame, rows: int) -> Metadata:
    if not rows:
        return {}
    head = frame.select(~pl.selectors.starts_with("_")).head(rows).collect()
    return {"preview": as_table(head.to_dicts())}


def as_code(text: str | None) -> str:
    """Returns Markdown that shows the text as it is. Dagster reads descriptions as Markdown."""
    if not text:
        return ""
    fence = "`" + max(re.findall("`+", text), key=len, default="")
    space = " " * (fence != "`")
    return f"{fence}{space}{' '.join(text.splitlines())}{space}{fence}"


def as_table(rows: Sequence[Mapping[str, Any]]) -> dg.MetadataValue[Any]:
    """Returns the rows as a table. In Markdown, a document's text could become a link."""
    columns = [dg.TableColumn(name) for name in (rows[0] if rows else ())]
    records = [
        dg.TableRecord(
            {name: "" if v is None else str(v)[:_LONGEST_CELL] for name, v in row.items()}
        )
        for row in rows
    ]
    return dg.MetadataValue.table(records, dg.TableSchema(columns))
