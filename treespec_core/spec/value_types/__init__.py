"""Each type's parsing and printing, as expressions over whole columns."""

from decimal import Decimal
from typing import Any

import polars as pl

from treespec_core.spec.models import FieldSpec, TypeName
from treespec_core.spec.value_types.base import ValueType
from treespec_core.spec.value_types.numbers import (
    DECIMAL_DIGITS,
    DECIMAL_PLACES,
    WHOLE_DIGITS,
    DecimalType,
    Digits,
    FloatType,
    IntType,
)
from treespec_core.spec.value_types.times import DatetimeType, DateType, TimeType

__all__ = [
    "DECIMAL_DIGITS",
    "DECIMAL_PLACES",
    "WHOLE_DIGITS",
    "Digits",
    "ValueType",
    "is_typed",
    "python_values",
    "value_type",
]


class _Bool(ValueType):
    staged_dtype = pl.Boolean()

    def _check_format(self) -> None:
        self._words()

    def _words(self) -> list[str]:
        words = (self.format or "true/false").split("/")
        if len(words) != 2 or words[0] == words[1]:
            raise ValueError("write a bool's format as its two words, true first: Y/N")
        return words

    def _parse(self, text: pl.Expr) -> pl.Expr:
        yes, no = self._words()
        digits = {} if self.format else {"1": True, "0": False}
        words = {yes: True, no: False} | digits
        return text.replace_strict(words, default=None, return_dtype=pl.Boolean)

    def show(self, value: pl.Expr) -> pl.Expr:
        yes, no = self._words()
        return pl.when(value).then(pl.lit(yes)).when(~value).then(pl.lit(no))


_TYPES: dict[TypeName, type[ValueType]] = {
    "string": ValueType,
    "xml": ValueType,
    "int": IntType,
    "float": FloatType,
    "decimal": DecimalType,
    "bool": _Bool,
    "date": DateType,
    "time": TimeType,
    "datetime": DatetimeType,
}


def value_type(field: FieldSpec, timezone: str = "UTC") -> ValueType:
    first = field.format[0] if isinstance(field.format, list) else field.format
    return _TYPES[field.type](field, timezone, first)


def is_typed(field: FieldSpec) -> bool:
    return _TYPES[field.type] is not ValueType


def python_values(staged: pl.Series, field: FieldSpec) -> list[Any]:
    values = staged.to_list()
    return [text and Decimal(text) for text in values] if field.type == "decimal" else values
