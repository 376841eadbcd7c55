"""Polars columns as the types that both Delta Lake and Iceberg have."""

from collections.abc import Mapping

import polars as pl
import pyarrow as pa
from polars.datatypes import DataTypeClass

_WIDER: dict[DataTypeClass, pl.DataType] = {
    **dict.fromkeys([pl.Int8, pl.Int16, pl.UInt8, pl.UInt16], pl.Int32()),
    **dict.fromkeys([pl.UInt32, pl.Duration], pl.Int64()),
    **dict.fromkeys([pl.UInt64, pl.Int128], pl.Decimal(38, 0)),
    **dict.fromkeys([pl.Null, pl.Categorical, pl.Enum], pl.String()),
    pl.Float16: pl.Float32(),
}


def lake_type(dtype: pl.DataType | DataTypeClass, has_time: bool) -> pl.DataType:
    """Returns the type that a column is stored in. A duration is a count of microseconds."""
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: lake_type(field.dtype, has_time) for field in dtype.fields})
    if isinstance(dtype, pl.List | pl.Array):
        return pl.List(lake_type(dtype.inner, has_time))
    if isinstance(dtype, pl.Datetime):
        return pl.Datetime("us", dtype.time_zone and "UTC")
    if dtype == pl.Time and not has_time:
        return pl.String()
    return _WIDER.get(dtype.base_type(), dtype() if isinstance(dtype, DataTypeClass) else dtype)


def storable(values: pl.Expr, dtype: pl.DataType | DataTypeClass, has_time: bool) -> pl.Expr:
    if isinstance(dtype, pl.Struct):
        fields = enumerate(dtype.fields)
        parts = [storable(values.struct[n], f.dtype, has_time).alias(f.name) for n, f in fields]
        return pl.when(values.is_not_null()).then(pl.struct(parts))
    if isinstance(dtype, pl.List | pl.Array):
        items = values.cast(pl.List(dtype.inner))
        return items.list.eval(storable(pl.element(), dtype.inner, has_time))
    if dtype == pl.Duration:
        return values.dt.total_microseconds()
    if dtype == pl.Time and has_time:
        return (values.cast(pl.Int64) // 1000 * 1000).cast(pl.Time)
    if dtype == pl.Time:
        return values.dt.to_string("%H:%M:%S%.f")
    return values.cast(lake_type(dtype, has_time))


def is_cut(values: pl.Expr, dtype: pl.DataType | DataTypeClass, has_time: bool) -> pl.Expr | None:
    """Tells whether each cell loses nanoseconds. Returns None for a type in which none can."""
    if isinstance(dtype, pl.Struct):
        parts = (is_cut(values.struct[n], f.dtype, has_time) for n, f in enumerate(dtype.fields))
        found = [part for part in parts if part is not None]
        return pl.any_horizontal(found) if found else None
    if isinstance(dtype, pl.List | pl.Array):
        inner = is_cut(pl.element(), dtype.inner, has_time)
        return (
            None if inner is None else values.cast(pl.List(dtype.inner)).list.eval(inner).list.any()
        )
    is_fine = getattr(dtype, "time_unit", None) == "ns" or (dtype == pl.Time and has_time)
    return values.cast(pl.Int64) % 1000 != 0 if is_fine else None


def to_arrow(rows: pl.DataFrame) -> pa.Table:
    table = rows.to_arrow(compat_level=pl.CompatLevel.oldest())
    return table.cast(
        pa.schema(field.with_type(_in_microseconds(field.type)) for field in table.schema)
    )


def arrow_schema(types: Mapping[str, pl.DataType]) -> pa.Schema:
    return to_arrow(pl.DataFrame(schema=types)).schema


def _in_microseconds(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(_in_microseconds(field.type)) for field in kind)
    if pa.types.is_large_list(kind):
        return pa.large_list(_in_microseconds(kind.value_type))
    return pa.time64("us") if pa.types.is_time(kind) else kind
