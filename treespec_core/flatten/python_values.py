"""Columns of Python values, as hooks, parsers and trees give them."""

import dataclasses
import json
from collections.abc import Mapping, Sequence, Set
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

import polars as pl

from treespec_core.errors import TreespecError
from treespec_core.flatten.results import ColumnTypes, common_type
from treespec_core.spec.classes import holds_items, type_name
from treespec_core.spec.discovered import is_discovered
from treespec_core.spec.models import FieldSpec, TypeName
from treespec_core.spec.schema import Table
from treespec_core.spec.value_types import is_typed, value_type


def as_text(value: Any) -> str | None:
    """Returns a value as XML Schema spells it, or as JSON if it is a list or an object."""
    match value:
        case Enum():
            return as_text(value.value)
        case None | str():
            return value
        case bool():
            return "true" if value else "false"
        case float():
            return repr(float(value)).replace("inf", "INF").replace("nan", "NaN")
        case Decimal():
            return format(value, "f")
        case datetime() if (offset := value.utcoffset()) and offset % timedelta(minutes=1):
            # XML Schema's offsets have no seconds, which zones had before standard time.
            return value.astimezone(UTC).isoformat()
        case date() | time():
            return value.isoformat()
    if members_of(value) is None and not holds_items(type(value)):
        return str(value)
    return json.dumps(_for_json(value), ensure_ascii=False)


def members_of(item: Any) -> Mapping[str, Any] | None:
    """Returns the members of a dataclass or a dict, and None for any other value."""
    if dataclasses.is_dataclass(item):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    return item if isinstance(item, Mapping) else None


def _for_json(value: Any) -> Any:
    if (members := members_of(value)) is not None:
        return {as_text(name): _for_json(each) for name, each in members.items()}
    if holds_items(type(value)):
        return list(map(_for_json, sorted(value, key=repr) if isinstance(value, Set) else value))
    return value if isinstance(value, int | float) else as_text(value)


def staged_series(values: Sequence[Any], field: FieldSpec, timezone: str) -> pl.Series:
    """Returns the values as a staged column of the field, with null for any that does not fit.

    Only values that are text are read in the field's `format`.
    """
    texts = pl.Series([as_text(value) for value in values], dtype=pl.String)
    if not is_typed(field):
        return texts
    text = pl.col("text").str.strip_chars()
    written = value_type(field, timezone).parse(text)
    printed = value_type(field.model_copy(update={"format": None}), timezone).parse(text)
    frame = pl.DataFrame({"text": texts, "is_text": [isinstance(value, str) for value in values]})
    return frame.select(pl.when("is_text").then(written).otherwise(printed)).to_series()


def staged_columns(
    rows: Sequence[Mapping[str, Any]], table: Table, timezone: str
) -> tuple[list[pl.Series], ColumnTypes]:
    """Returns the rows' columns, and the types of those that the spec does not list."""
    series, extra = [], {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        staged = staged_series(values, table.fields.get(name, FieldSpec()), timezone)
        if name not in table.fields:
            _check_name(name, table)
            extra[name] = _type_that_holds(values, staged, timezone)
        series.append(staged.alias(name))
    return series, extra


def _type_of(value: Any) -> TypeName:
    value = value.value if isinstance(value, Enum) else value
    kind = type_name(type(value))
    return "decimal" if kind == "int" and not -(2**63) <= value < 2**63 else kind


def _type_that_holds(values: Sequence[Any], texts: pl.Series, timezone: str) -> TypeName | None:
    """Returns the values' common type, or string if that type would round or lose one."""
    kind = common_type(_type_of(value) for value in values if value is not None)
    if kind == "float" and any(isinstance(each, int) and abs(each) > 2**53 for each in values):
        return "string"
    if kind == "decimal" and texts.str.contains("[^0-9.-]").any():
        return "string"
    if kind not in ("time", "datetime"):
        return kind
    read = texts.to_frame().select(value_type(FieldSpec(type=kind), timezone).parse(pl.first()))
    return kind if read.to_series().count() == texts.count() else "string"


def _check_name(name: object, table: Table) -> None:
    if not isinstance(name, str) or not (is_discovered(name) or name[:1] not in "_*^."):
        raise TreespecError(
            f"{name!r} cannot name a column of {table.name}; start it with a letter"
        )
