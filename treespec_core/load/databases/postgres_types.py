"""Polars columns as PostgreSQL types, and as the text that COPY reads."""

import io

import polars as pl
from polars.datatypes import DataTypeClass

from treespec_core.load.alterations import to_microseconds

_TYPES: dict[type[pl.DataType], str] = {
    pl.Boolean: "boolean",
    pl.Int8: "smallint",
    pl.Int16: "smallint",
    pl.Int32: "integer",
    pl.Int64: "bigint",
    pl.UInt8: "smallint",
    pl.UInt16: "integer",
    pl.UInt32: "bigint",
    pl.Float32: "real",
    pl.Float64: "double precision",
    pl.Date: "date",
    pl.Time: "time without time zone",
    pl.Duration: "interval",
    pl.Binary: "bytea",
}

_ROW_BYTES = 8_100
_HEADER_BYTES = 32
_POINTER_BYTES = 18
_LONGEST_INLINE = 24
"""The server moves no value of up to this many bytes out of its row."""
_FIXED_BYTES = {"boolean": 1, "smallint": 2, "integer": 4, "real": 4, "date": 4, "interval": 16}
_FIXED_BYTES |= dict.fromkeys(["bigint", "double precision", "time without time zone"], 8)
_FIXED_BYTES |= dict.fromkeys(["timestamp with time zone", "timestamp without time zone"], 8)

COLUMNS_THAT_FIT = 280
"""So many columns fit a page whatever they hold, with room for some of the user's."""


def column_type(dtype: pl.DataType) -> str:
    """Returns the type as PostgreSQL's catalog spells it."""
    if isinstance(dtype, pl.Datetime):
        return f"timestamp {'with' if dtype.time_zone else 'without'} time zone"
    if dtype.is_nested():
        return "jsonb"
    # `numeric` has no scale: a new file can raise it, and a view would block that change.
    return _TYPES.get(type(dtype), "numeric" if dtype.is_numeric() else "text")


def to_csv(rows: pl.DataFrame) -> bytes:
    """Returns CSV in which an unquoted empty field is null."""
    columns = [
        (each if each.dtype == pl.String else storable(each)).alias(str(place))
        for place, each in enumerate(rows.get_columns())
    ]
    printable = pl.DataFrame(columns).select(_printable(pl.col(c.name), c.dtype) for c in columns)
    buffer = io.BytesIO()
    printable.write_csv(buffer, include_header=False, quote_style="non_numeric")
    return buffer.getvalue().replace(b"\0", "\ufffd".encode())


def doubtful(rows: pl.DataFrame) -> list[pl.Series]:
    """Returns the columns that may have a cell to alter. All texts are searched in one query."""
    has_nul = rows.select(pl.selectors.string().str.contains("\0", literal=True).any())
    clean = {each.name for each in has_nul if not each.item()}
    return [each for each in rows if each.name not in clean and storable(each) is not each]


def rows_fit(rows: pl.DataFrame) -> bool:
    """Tells whether each row fits a page, once the server has moved its long values out."""
    end = pl.repeat(_HEADER_BYTES + rows.width // 8, len(rows), dtype=pl.Int64, eager=True)
    for column in rows.get_columns():
        if size := _FIXED_BYTES.get(column_type(column.dtype)):
            after = (end + size - 1) // size * size + size
        else:
            values = storable(column)
            values = values if values.dtype == pl.Binary else values.cast(pl.String).cast(pl.Binary)
            lengths = values.bin.size().cast(pl.Int64)
            lengths = lengths // 2 + 4 if column.dtype.is_numeric() else lengths
            after = end + (lengths + 1).set(lengths >= _LONGEST_INLINE, _POINTER_BYTES)
        end = after.zip_with(column.is_not_null(), end)
    return bool((end <= _ROW_BYTES).all())


def altered(column: pl.Series) -> pl.Series:
    """Tells whether each cell would differ in the database. JSON has null for NaN and infinity."""
    differs = storable(column).ne_missing(_as_text(column))
    if not column.dtype.is_nested():
        return differs
    return differs | column.to_frame().select(_has_non_finite(pl.first(), column.dtype)).to_series()


def _has_non_finite(values: pl.Expr, dtype: pl.DataType | DataTypeClass) -> pl.Expr:
    if isinstance(dtype, pl.Struct):
        parts = [_has_non_finite(values.struct[n], f.dtype) for n, f in enumerate(dtype.fields)]
        return pl.any_horizontal(False, *parts)
    if isinstance(dtype, pl.List | pl.Array):
        items = values.cast(pl.List(dtype.inner))
        found = items.list.eval(_has_non_finite(pl.element(), dtype.inner)).list.any()
    else:
        found = ~values.is_finite() if dtype.is_float() else values.is_null() & False
    return found.fill_null(False)


def _as_text(column: pl.Series) -> pl.Series:
    """Converts categories to text, and lists and structs to JSON."""
    if isinstance(column.dtype, pl.Categorical | pl.Enum):
        return column.cast(pl.String)
    if not column.dtype.is_nested():
        return column
    wrapped = pl.struct(v=pl.first()).struct.json_encode()
    text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
    return column.to_frame().select(pl.when(pl.first().is_not_null()).then(text)).to_series()


def storable(column: pl.Series) -> pl.Series:
    """Replaces NUL and cuts times to microseconds, since PostgreSQL holds no more."""
    return _without_nul(to_microseconds(_as_text(column)), column.dtype)


def _without_nul(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype.is_nested():
        # An escaped backslash is matched too, so that it is not taken for the start of an escape.
        return column.str.replace_many({r"\\": r"\\", r"\u0000": r"\ufffd"})
    if column.dtype == pl.String and column.str.contains("\0", literal=True).any():
        return column.str.replace_all("\0", "\ufffd", literal=True)
    return column


def _printable(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype == pl.Binary:
        return "\\x" + column.bin.encode("hex")
    if dtype == pl.Duration:
        return column.dt.total_microseconds().cast(pl.String) + " microseconds"
    return column
