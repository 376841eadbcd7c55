"""Whole numbers, floats and decimals."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from treespec_core.spec.value_types.base import ValueType, escaped, matching

DECIMAL_DIGITS = 38
# The digits that a decimal with no `scale` holds. Any such values fit in one column together.
DECIMAL_PLACES = 18
WHOLE_DIGITS = DECIMAL_DIGITS - DECIMAL_PLACES

_PLAIN_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_EXPONENT = "[eE][+-]?[0-9]+"


class _Number(ValueType):
    def _check_format(self) -> None:
        if self.format is None:
            return
        group = self._marks()[0]
        if group in (".", ",") and not re.search(rf"[{group}][0-9#]{{3}}(?![0-9#])", self.format):
            raise ValueError(
                f"{self.format!r} does not show {group!r} before a group of three digits; "
                f"write it like {'1.234' if self.field.type == 'int' else '1.234,56 or 0,5'}"
            )

    def _marks(self) -> tuple[str, str]:
        """Returns the grouping mark and the decimal mark of an example such as 1.234,56."""
        example = self.format or ""
        marks = list(dict.fromkeys(re.sub(r"[0-9#]", "", example)))
        if len(marks) == 2:
            return marks[0], marks[1]
        if len(marks) == 1 and self.field.type == "int":
            return marks[0], "," if marks[0] == "." else "."
        if len(marks) == 1 and not re.search(r"[^0-9#][0-9#]{3}$", example):
            return "", marks[0]
        raise ValueError(f"{example!r} does not show a decimal mark; write it like 1.234,56 or 0,5")

    def _plain(self, text: pl.Expr, ending: str = "") -> pl.Expr:
        if self.format is None:
            return text
        group, point = self._marks()
        # In 0.125 the mark cannot be one of grouping.
        grouped = rf"|[1-9][0-9]{{0,2}}(?:[{escaped(group)}][0-9]{{3}})+" if group else ""
        text = matching(text, rf"[+-]?(?:[0-9]*{grouped})(?:[{escaped(point)}][0-9]*)?{ending}")
        ungrouped = text.str.replace_all(group, "", literal=True) if group else text
        return ungrouped.str.replace(point, ".", literal=True)

    def _formatted(self, text: pl.Expr) -> pl.Expr:
        if self.format is None:
            return text
        return text.str.replace(".", self._marks()[1], literal=True)


class IntType(_Number):
    staged_dtype = pl.Int64()

    def _parse(self, text: pl.Expr) -> pl.Expr:
        return self._plain(text).cast(pl.Int64, strict=False)


class FloatType(_Number):
    staged_dtype = pl.Float64()

    def _parse(self, text: pl.Expr) -> pl.Expr:
        text = self._plain(text, f"(?:{_EXPONENT}|INF|NaN)?")
        number = matching(text, rf"{_PLAIN_NUMBER}(?:{_EXPONENT})?|[+-]?(?:INF|Infinity)|NaN")
        value = number.cast(pl.Float64, strict=False)
        is_at_limit = value.is_infinite() | (value == 0)
        is_out_of_range = pl.when(is_at_limit).then(number).str.contains("^[^eE]*[1-9]")
        return pl.when(~is_out_of_range.fill_null(False)).then(value)

    def show(self, value: pl.Expr) -> pl.Expr:
        return self._formatted(value.cast(pl.String).str.replace("inf", "INF", literal=True))


class DecimalType(_Number):
    """A decimal. It is staged as validated text, since its scale is known only after combining."""

    def _parse(self, text: pl.Expr) -> pl.Expr:
        digits = matching(self._plain(text), _PLAIN_NUMBER)
        whole, needed = _whole_digits(digits), _needed_scale(digits)
        scale = self.field.scale
        room = (WHOLE_DIGITS, DECIMAL_PLACES) if scale is None else (DECIMAL_DIGITS - scale, scale)
        return pl.when(whole <= room[0], needed <= room[1]).then(digits)

    def show(self, value: pl.Expr) -> pl.Expr:
        text = value.cast(pl.String)
        if self.field.scale is None:
            text = text.str.replace(r"(\.[0-9]*[1-9])0+$|\.0*$", "${1}")
        return self._formatted(text)

    def needs_spelling(self, text: pl.Expr, value: pl.Expr) -> pl.Expr:
        scale = self.field.scale
        fraction = {None: r"(?:\.[0-9]*[1-9])?", 0: ""}.get(scale, rf"\.[0-9]{{{scale}}}")
        is_plain = value.str.contains(rf"^-?(?:0|[1-9][0-9]*){fraction}$")
        is_negative_zero = value.str.contains(r"^-[0.]*$")
        same = is_plain & ~is_negative_zero & (self._formatted(value) == text)
        return text.is_not_null() & ~same.fill_null(False)


def _whole_digits(digits: pl.Expr) -> pl.Expr:
    significant = digits.str.strip_chars_start("+-0")
    return pl.coalesce(significant.str.find(".", literal=True), significant.str.len_bytes())


class Digits(NamedTuple):
    """The most digits that some decimals have before the point, and after it."""

    whole: int = 0
    needed: int = 0
    written: int = 0

    @staticmethod
    def of(digits: pl.Expr) -> list[pl.Expr]:
        sizes = _whole_digits(digits), _needed_scale(digits), _places(digits)
        return [size.alias(name) for name, size in zip(Digits._fields, sizes, strict=True)]

    @staticmethod
    def most(some: Iterable["Digits"]) -> "Digits":
        return Digits(*map(max, zip(Digits(), *some, strict=True)))

    @property
    def scale(self) -> int:
        """The column's scale: the places as written, with trailing zeros to DECIMAL_PLACES."""
        return max(self.needed, min(self.written, DECIMAL_PLACES, DECIMAL_DIGITS - self.whole))


def _places(digits: pl.Expr) -> pl.Expr:
    point, size = digits.str.find(".", literal=True), digits.str.len_bytes()
    return size - (point + 1).fill_null(size)


def _needed_scale(digits: pl.Expr) -> pl.Expr:
    return _places(digits.str.strip_chars_end("0"))
