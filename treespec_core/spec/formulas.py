"""The SQL expressions of `compute`, each of which makes a column from others of the same row."""

import re
from collections.abc import Callable, Collection, Mapping

import polars as pl
from polars.exceptions import ColumnNotFoundError, PanicException, PolarsError

from treespec_core.errors import TreespecError, suggest
from treespec_core.spec.classes import type_name
from treespec_core.spec.models import FieldSpec, TypeName
from treespec_core.spec.value_types import DECIMAL_DIGITS, DECIMAL_PLACES, value_type

_VALUE, _ROW = "_value", "_row"
_TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|--|/\*|\w+|\S""")
_NOT_OF_THE_ROW = {
    *("select", "unnest", "explode", "columns", "random", "now"),
    *("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"),
}
_ROW_BY_ROW = "it must follow from its own row alone"


class FormulaError(TreespecError):
    """An expression is wrong, or fails for some value."""


def names_in(formula: str) -> set[str]:
    """Returns the words that may be names of columns."""
    return {_unquoted(token) for token in _TOKEN.findall(formula) if token[0] != "'"}


def with_names_replaced(formula: str, columns: Collection[str], new: Callable[[str], str]) -> str:
    """Returns the formula's tokens one space apart, with another text for each of the columns."""
    tokens = ((token, _unquoted(token)) for token in _TOKEN.findall(formula))
    return " ".join(new(name) if name in columns else token for token, name in tokens)


def _unquoted(token: str) -> str:
    return token[1:-1].replace('""', '"') if token[0] == '"' else token


def check_words(formula: str, columns: Collection[str]) -> None:
    """Refuses more than one expression, and words whose result changes with the day or the rows."""
    depth = 0
    for token in _TOKEN.findall(formula):
        depth += (token in "([") - (token in ")]")
        if depth < 0 or token in (";", "--", "/*") or (token == "," and not depth):
            raise FormulaError(f"write one expression, with no {token!r} there")
        is_column = token in columns and token.lower() != "select"
        if token.lower() in _NOT_OF_THE_ROW and not is_column:
            raise FormulaError(f"{_ROW_BY_ROW}, so it cannot use {token}; use a pipeline step")


def evaluated(rows: pl.DataFrame, field: FieldSpec, timezone: str) -> tuple[pl.Series, pl.Series]:
    """Returns each row's value, and the text of each result that does not fit the field's type."""
    try:
        results = _query(rows, field.compute or "").select(_VALUE).collect().to_series()
        values = _typed(results, field, timezone)
    except ColumnNotFoundError as error:
        name = "".join(re.findall(r'"(.*?)"', str(error))[:1])
        raise FormulaError(
            f"there is no column {name!r}{suggest(name, (c for c in rows.columns if c[0] != '_'))}"
        ) from None
    except (PolarsError, PanicException) as error:
        cause = str(error).splitlines()[0]
        raise FormulaError(_ROW_BY_ROW if "GROUP BY" in cause else cause) from None
    lost = pl.when(values.is_null()).then(results.cast(pl.String))
    return values, pl.select(lost.replace("", None)).to_series()


def result_types(
    fields: Mapping[str, FieldSpec], computed: Mapping[str, FieldSpec]
) -> dict[str, TypeName]:
    """Returns the types of computed columns that need only these fields. Raises if one is wrong."""
    rows = empty_frame(fields)
    for name, field in computed.items():
        rows = rows.with_columns(evaluated(rows, field, "UTC")[0].alias(name))
    return {name: type_name(rows.schema[name].to_python()) for name in computed}


def empty_frame(fields: Mapping[str, FieldSpec]) -> pl.DataFrame:
    return pl.DataFrame(schema={name: dtype_of(field) for name, field in fields.items()})


def _query(rows: pl.DataFrame, formula: str) -> pl.LazyFrame:
    numbered = rows.with_row_index(_ROW).lazy()
    query = numbered.sql(f"SELECT *, ({formula}) AS {_VALUE} FROM self")
    # Polars moves a filter below an expression only if that needs no other row.
    if query.filter(pl.col(_ROW) > 0).explain().startswith("FILTER"):
        raise FormulaError(
            f"{_ROW_BY_ROW}: use no window, and read a date from text with the field's type "
            "and format, since a cast guesses the format from other rows"
        )
    return query


def _typed(results: pl.Series, field: FieldSpec, timezone: str) -> pl.Series:
    """Converts to the field's type or, if it has none, to the type of column that is nearest."""
    dtype = results.dtype
    if isinstance(dtype, pl.Datetime):
        is_local = dtype.time_zone is None
        zoned = (
            results.dt.replace_time_zone(timezone, ambiguous="earliest") if is_local else results
        )
        results = zoned.dt.convert_time_zone("UTC").dt.cast_time_unit("us")
    elif dtype.is_integer() or dtype.is_float():
        results = results.cast(pl.Int64 if dtype.is_integer() else pl.Float64)
    elif dtype == pl.Null:
        results = results.cast(pl.String)
    elif dtype.base_type() not in (pl.String, pl.Boolean, pl.Date, pl.Time, pl.Decimal):
        raise FormulaError(f"it gives a {dtype.base_type()}, which no column can hold")
    is_wanted = type_name(results.dtype.to_python()) == field.type and field.scale is None
    if field.type == "string" or is_wanted:
        return results
    if results.dtype == pl.String:
        parsed = value_type(field, timezone).parse(pl.first().str.strip_chars())
        return results.to_frame().select(parsed.cast(dtype_of(field))).to_series()
    if field.type == "decimal" and field.scale is None and dtype.is_integer():
        return results.cast(pl.Decimal(DECIMAL_DIGITS, 0))
    if field.type in ("int", "decimal") and results.dtype.is_numeric():
        # As in a document, a number that would have to be rounded does not fit.
        values = results.cast(dtype_of(field), strict=False)
        is_exact = values.cast(results.dtype, strict=False) == results
        return pl.select(pl.when(is_exact).then(values)).to_series()
    return results.cast(dtype_of(field))


def dtype_of(field: FieldSpec) -> pl.DataType:
    if field.type != "decimal":
        return value_type(field).staged_dtype
    return pl.Decimal(DECIMAL_DIGITS, DECIMAL_PLACES if field.scale is None else field.scale)
