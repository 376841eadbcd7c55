"""Each type's parsing and printing, as expressions over whole columns."""

from dataclasses import dataclass
from decimal import Decimal
from functools import partial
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

    def check_format(self) -> None:
        self._words()

    def _words(self) -> list[str]:
        words = (self.format or "true/false").split("/")
        if len(words) != 2 or words[0] == words[1]:
            raise ValueError("write a bool's format as its two words, true first: Y/N")
        return words

    def parse(self, text: pl.Expr) -> pl.Expr:
        yes, no = self._words()
        digits = {} if self.format else {"1": True, "0": False}
        words = {yes: True, no: False} | digits
        return text.replace_strict(words, default=None, return_dtype=pl.Boolean)

    def show(self, value: pl.Expr) -> pl.Expr:
        yes, no = self._words()
        return pl.when(value).then(pl.lit(yes)).when(~value).then(pl.lit(no))


@dataclass(frozen=True)
class _InSeveralFormats(ValueType):
    """A type with a list of formats. It parses with the first that fits, and prints the first."""

    kinds: tuple[ValueType, ...] = ()

    @property
    def staged_dtype(self) -> pl.DataType:
        return self.kinds[0].staged_dtype

    def parse(self, text: pl.Expr) -> pl.Expr:
        return pl.coalesce(kind.parse(text) for kind in self.kinds)

    def show(self, value: pl.Expr) -> pl.Expr:
        return self.kinds[0].show(value)

    def show_as_read(self, value: pl.Expr) -> pl.Expr:
        return self.kinds[0].show_as_read(value)

    def needs_spelling(self, text: pl.Expr, value: pl.Expr) -> pl.Expr:
        return self.kinds[0].needs_spelling(text, value)

    def check_format(self) -> None:
        for kind in self.kinds:
            kind.check_format()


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
    kind = partial(_TYPES[field.type], field, timezone)
    if isinstance(field.format, list):
        return _InSeveralFormats(field, timezone, kinds=tuple(map(kind, field.format)))
    return kind(field.format)


def is_typed(field: FieldSpec) -> bool:
    return _TYPES[field.type] is not ValueType


def python_values(staged: pl.Series, field: FieldSpec) -> list[Any]:
    values = staged.to_list()
    return [text and Decimal(text) for text in values] if field.type == "decimal" else values
