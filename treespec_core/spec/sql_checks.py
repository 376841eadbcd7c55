"""The spec's `checks`: SQL queries that pass when they give no row."""

import re
from collections.abc import Callable, Collection, Iterable

import polars as pl
from polars.exceptions import ColumnNotFoundError, PanicException, PolarsError

from treespec_core.errors import suggest
from treespec_core.spec import columns
from treespec_core.spec.catalog import FailedCheck
from treespec_core.spec.formulas import empty_frame
from treespec_core.spec.schema import Schema, Table

_ROWS_KEPT, _LONGEST_CELL = 10, 200
_COMMENT_OR_TEXT = re.compile(r"--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'", re.DOTALL)
_NO_TABLE = re.compile("relation '(.*)' was not found")
_NO_COLUMN = re.compile("no column named|unable to find column")
_IDENTITY = {
    columns.KEY: pl.String(),
    columns.PARENT_KEY: pl.String(),
    columns.POSITION: pl.Int64(),
}


def tables_in(sql: str, tables: Iterable[str]) -> list[str]:
    """Returns the tables that the query may name, those after FROM or JOIN first."""
    code, places = _COMMENT_OR_TEXT.sub(" ", sql), {}
    for name in tables:
        word = rf"(?<!\w){re.escape(name)}(?!\w)"
        source = re.search(rf"(?i:from|join)\s+[\"`]?{word}", code)
        if found := source or re.search(word, code):
            places[name] = (not source, found.start())
    return sorted(places, key=places.__getitem__)


def describe_sql_error(error: BaseException, tables: Iterable[str]) -> str:
    cause = str(error).strip().partition("\n")[0]
    if found := _NO_TABLE.fullmatch(cause):
        return f"there is no table {found[1]!r}{suggest(found[1], tables)}"
    return cause


def run_check(
    name: str, sql: str, tables: Collection[str], read: Callable[[str], pl.LazyFrame]
) -> FailedCheck | None:
    """Returns None if the check passes. One that cannot be run fails."""
    frames = {table: read(table) for table in tables_in(sql, tables)}
    try:
        rows = pl.SQLContext(frames).execute(sql)
        if (first := rows.head(_ROWS_KEPT).collect()).is_empty():
            return None
        count = rows.select(pl.len()).collect().item() if len(first) == _ROWS_KEPT else len(first)
    except (PolarsError, PanicException) as error:
        return FailedCheck(name, 0, [], describe_sql_error(error, tables))
    own = [each for each in first.columns if each[:1] != "_"]
    places = [each for each in (columns.FILE, columns.LINE) if each in first]
    shown = [
        {key: None if value is None else str(value)[:_LONGEST_CELL] for key, value in row.items()}
        for row in first[[*places, *own] or first.columns].to_dicts()
    ]
    return FailedCheck(name, count, shown)


def problem_of_check(schema: Schema, sql: str) -> str | None:
    """Tries the query on empty tables, and says what is wrong as far as the spec alone tells."""
    if not re.match(r"[\s(]*(select|with)\b", _COMMENT_OR_TEXT.sub(" ", sql), re.IGNORECASE):
        return "a check is a query that starts with SELECT or WITH, and gives the rows that are bad"
    names = [*schema.published_tables, *schema.reports]
    used = tables_in(sql, names)
    try:
        pl.SQLContext({name: _empty(schema, name) for name in used}).execute(sql).collect()
    except (PolarsError, PanicException) as error:
        nodes = [node for name in used if (node := _node_table(schema, name))]
        has_lists = not schema.spec.code_lists.keys().isdisjoint(used)
        knows_columns = not (has_lists or any(map(schema.has_unknown_columns, nodes)))
        is_derived = any(each.computed for node in nodes for each in (node, *schema.above(node)))
        knows_types = knows_columns and not is_derived and schema.histories.keys().isdisjoint(used)
        is_of_column = isinstance(error, ColumnNotFoundError) or _NO_COLUMN.search(str(error))
        is_of_text = "sql parser error" in str(error) or _NO_TABLE.search(str(error))
        if knows_types or is_of_text or (knows_columns and is_of_column):
            return describe_sql_error(error, names)
    return None


def _node_table(schema: Schema, name: str) -> Table | None:
    return schema.tables.get(schema.histories.get(name, name))


def _empty(schema: Schema, name: str) -> pl.LazyFrame:
    if name in columns.REPORT_SCHEMAS:
        return pl.LazyFrame(schema={**columns.REPORT_SCHEMAS[name], columns.KEY: pl.String()})
    if not (table := _node_table(schema, name)):
        return pl.LazyFrame(schema={schema.spec.code_lists[name].key: pl.String()})
    fields = {column: schema.field_behind(table, column) for column in schema.known_columns(table)}
    dtypes = {**empty_frame(fields).schema, **_IDENTITY}
    dtypes |= {n: columns.DTYPES[n] for n in table.bookkeeping if n not in columns.FOR_REBUILDING}
    if name != table.name:
        dtypes |= dict.fromkeys([columns.VALID_FROM, columns.VALID_TO], pl.String())
    return pl.LazyFrame(schema=dtypes)
