"""Polars columns as PostgreSQL types, and as the text that COPY reads."""

import io

import polars as pl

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


def column_type(dtype: pl.DataType) -> str:
    """The type, as PostgreSQL itself spells it."""
    if isinstance(dtype, pl.Datetime):
        return f"timestamp {'with' if dtype.time_zone else 'without'} time zone"
    if dtype.is_nested():
        return "jsonb"
    # With no scale, since that can grow with any new file and a view would forbid the change.
    return _TYPES.get(type(dtype), "numeric" if dtype.is_numeric() else "text")


def storable(rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The rows without what PostgreSQL cannot hold, and how many cells that alters."""
    altered = 0
    for column in rows.select(pl.selectors.string() | pl.selectors.time()):
        if column.dtype == pl.Time:
            fitted = (column.cast(pl.Int64) // 1000 * 1000).cast(pl.Time)
        elif column.str.contains("\0", literal=True).any():
            fitted = column.str.replace_all("\0", "\ufffd", literal=True)
        else:
            continue
        altered += int((fitted != column).sum())
        rows = rows.with_columns(fitted)
    return rows, altered


def to_csv(rows: pl.DataFrame) -> bytes:
    """CSV in which all text is quoted, so that only a bare empty field is null."""
    buffer = io.BytesIO()
    rows.select(
        _printable(pl.nth(place), dtype).alias(str(place))
        for place, dtype in enumerate(rows.dtypes)
    ).write_csv(buffer, include_header=False, quote_style="non_numeric")
    return buffer.getvalue()


def _printable(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_nested():
        wrapped = pl.struct(v=column).struct.json_encode()
        text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
        return pl.when(column.is_not_null()).then(text)
    if dtype == pl.Binary:
        return "\\x" + column.bin.encode("hex")
    if dtype == pl.Duration:
        return column.dt.total_microseconds().cast(pl.String) + " microseconds"
    return column
