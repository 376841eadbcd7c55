"""Columns of Python values, as hooks, parsers and trees give them."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any

import polars as pl

from treespec_core.errors import TreespecError
from treespec_core.flatten.results import ColumnTypes, common_type
from treespec_core.spec.classes import type_name
from treespec_core.spec.discovered import is_discovered
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.schema import Table
from treespec_core.spec.value_types import is_typed, value_type


def as_text(value: Any) -> str | None:
    """XML Schema's spelling. A list or an object that is no child becomes JSON."""
    match value:
        case Enum():
            return as_text(value.value)
        case None | str():
            return value
        case bool():
            return "true" if value else "false"
        case float():
            return repr(value).replace("inf", "INF").replace("nan", "NaN")
        case Decimal():
            return format(value, "f")
        case date() | time():
            return value.isoformat()
        case list() | tuple() | Mapping():
            return json.dumps(value, default=_for_json, ensure_ascii=False)
    return as_text(vars(value)) if dataclasses.is_dataclass(value) else str(value)


def _for_json(value: Any) -> Any:
    return vars(value) if dataclasses.is_dataclass(value) else as_text(value)


def staged_series(values: Sequence[Any], field: FieldSpec, timezone: str) -> pl.Series:
    """Text is read in the field's own format. What does not fit is null."""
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
    """The columns of the rows, and the types of those that the spec does not list."""
    series, extra = [], {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        if name not in table.fields:
            _check_name(name, table)
            kinds = {type(v.value if isinstance(v, Enum) else v) for v in values if v is not None}
            extra[name] = common_type(map(type_name, kinds))
        series.append(
            staged_series(values, table.fields.get(name, FieldSpec()), timezone).alias(name)
        )
    return series, extra


def _check_name(name: object, table: Table) -> None:
    if not isinstance(name, str) or not (is_discovered(name) or name[:1] not in "_*^."):
        raise TreespecError(
            f"{name!r} cannot name a column of {table.name}; start it with a letter"
        )
