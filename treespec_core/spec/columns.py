"""The bookkeeping columns and tables. Users' own names never start with an underscore."""

from collections.abc import Iterable

import polars as pl

ID = "_id"
PARENT_ID = "_parent_id"
KEY = "_key"
PARENT_KEY = "_parent_key"
POSITION = "_position"
PARENT_TABLE = "_parent_table"
MEMBER = "_member"
FILE = "_file"
LINE = "_line"
TREE = "_tree"
SLOT = "_slot"
SCOPE = "_scope"
LAYOUT = "_layout"
SPELLINGS = "_spellings"
VALID_FROM = "_valid_from"
VALID_TO = "_valid_to"
CHANGE = "_change"
OWNER = "_owner"
"""Stands for the record that a row is, or is below. Null for a row that is only its file's."""
MOVED = "_moved"
"""0 for a row in its own place, 1 for one in another tree, and 2 for one with another parent."""

FOR_COMBINING = (OWNER, MOVED)
FOR_REBUILDING = (TREE, SLOT, SCOPE, LAYOUT, SPELLINGS)

DTYPES: dict[str, pl.DataType] = {
    ID: pl.Int64(),
    PARENT_ID: pl.Int64(),
    PARENT_TABLE: pl.String(),
    MEMBER: pl.String(),
    FILE: pl.String(),
    LINE: pl.Int64(),
    SLOT: pl.Int32(),
    SCOPE: pl.String(),
    LAYOUT: pl.String(),
    SPELLINGS: pl.String(),
}

REJECTS = "_rejects"
UNMAPPED = "_unmapped"
QUARANTINE = "_quarantine"
BROKEN_RULES = "_broken_rules"
HISTORY_SUFFIX = "_history"

BREACH_SCHEMA = pl.Schema(
    {
        "file": pl.String,
        "line": pl.Int64,
        "path": pl.String,
        "rule": pl.String,
        "cause": pl.String,
        "text": pl.String,
        "table": pl.String,
        "column": pl.String,
        ID: pl.Int64,
    }
)
HELD_SCHEMA = pl.Schema({FILE: pl.String, ID: pl.Int64, PARENT_ID: pl.Int64})

REPORT_SCHEMAS = {
    REJECTS: pl.Schema(
        {
            "file": pl.String,
            "line": pl.Int64,
            "path": pl.String,
            "text": pl.String,
            "table": pl.String,
            "column": pl.String,
            ID: pl.Int64,
        }
    ),
    UNMAPPED: pl.Schema(
        {"file": pl.String, "line": pl.Int64, "path": pl.String, "count": pl.Int64}
    ),
    BROKEN_RULES: BREACH_SCHEMA,
    QUARANTINE: pl.Schema({**BREACH_SCHEMA, "record_table": pl.String(), "record": pl.String()}),
}


def held_rows_of(table: str) -> str:
    """Returns the name of the staged table that lists a table's rows in quarantine."""
    return f"_held rows of {table}"


def node_tables(staged: Iterable[str]) -> list[str]:
    """Returns those of some staged tables that are the spec's own."""
    return [name for name in staged if not name.startswith("_")]


def file_column(table: str) -> str:
    return "file" if table in REPORT_SCHEMAS else FILE
