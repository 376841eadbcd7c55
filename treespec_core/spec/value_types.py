"""Each type's parsing and printing, as expressions over whole columns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from treespec_core.spec.models import FieldSpec, TypeName

DECIMAL_DIGITS = 38
# What a decimal with no `scale` holds. Any such values fit in one column together.
DECIMAL_PLACES = 18
WHOLE_DIGITS = DECIMAL_DIGITS - DECIMAL_PLACES

_PLAIN_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"[0-9]{2}:[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?"
_OFFSET = r"(?:Z|[+-][0-9]{2}:[0-9]{2})"
_WITH_OFFSET = "%FT%T%.f%#z"


def _matching(text: pl.Expr, pattern: str) -> pl.Expr:
    return pl.when(text.str.contains(f"^(?:{pattern})$")).then(text)


@dataclass(frozen=True)
class ValueType:
    """Text, which is its own value. The other types override what differs."""

    field: FieldSpec
    timezone: str
    format: str | None = None

    @property
    def staged_dtype(self) -> pl.DataType:
        return pl.String()

    def parse(self, text: pl.Expr) -> pl.Expr:
        """The value, or null where the text does not fit."""
        return text

    def show(self, value: pl.Expr) -> pl.Expr:
        return value.cast(pl.String)

    def needs_spelling(self, text: pl.Expr, value: pl.Expr) -> pl.Expr:
        """Whether printing the value might not give the text back."""
        return self.show(value).ne_missing(text)

    def check_format(self) -> None:
        if self.format is None:
            return
        try:
            sample = pl.DataFrame({"text": ["0"]}).select(self.parse(pl.col("text")).alias("value"))
            sample.select(self.show(pl.col("value")))
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0]
            raise ValueError(f"cannot use the format {self.format!r}: {cause}") from None


class _Number(ValueType):
    def _marks(self) -> tuple[str, str]:
        """The grouping mark and the decimal mark, from an example such as 1.234,56."""
        example = self.format or ""
        marks = list(dict.fromkeys(re.sub(r"[0-9#]", "", example)))
        if len(marks) == 2:
            return marks[0], marks[1]
        if len(marks) == 1 and self.field.type == "int":
            return marks[0], "," if marks[0] == "." else "."
        if len(marks) == 1 and not re.search(r"[^0-9#][0-9#]{3}$", example):
            return "", marks[0]
        raise ValueError(f"{example!r} does not show a decimal mark; write it like 1.234,56 or 0,5")

    def _plain(self, text: pl.Expr) -> pl.Expr:
        if self.format is None:
            return text
        group, point = self._marks()
        grouped = rf"|[0-9]{{1,3}}(?:[{_escaped(group)}][0-9]{{3}})+" if group else ""
        text = _matching(text, rf"[+-]?(?:[0-9]*{grouped})(?:[{_escaped(point)}][0-9]*)?")
        ungrouped = text.str.replace_all(group, "", literal=True) if group else text
        return ungrouped.str.replace(point, ".", literal=True)

    def _formatted(self, text: pl.Expr) -> pl.Expr:
        if self.format is None:
            return text
        return text.str.replace(".", self._marks()[1], literal=True)


def _escaped(mark: str) -> str:
    return f"\\x{{{ord(mark):x}}}"


class _Int(_Number):
    @property
    def staged_dtype(self) -> pl.DataType:
        return pl.Int64()

    def parse(self, text: pl.Expr) -> pl.Expr:
        return self._plain(text).cast(pl.Int64, strict=False)


class _Float(_Number):
    @property
    def staged_dtype(self) -> pl.DataType:
        return pl.Float64()

    def parse(self, text: pl.Expr) -> pl.Expr:
        text = self._plain(text)
        number = _matching(text, rf"{_PLAIN_NUMBER}(?:[eE][+-]?[0-9]+)?|[+-]?INF|NaN")
        value = number.cast(pl.Float64, strict=False)
        return pl.when(~value.is_infinite() | text.str.ends_with("INF")).then(value)

    def show(self, value: pl.Expr) -> pl.Expr:
        return self._formatted(value.cast(pl.String).str.replace("inf", "INF", literal=True))


class _Decimal(_Number):
    """Staged as checked digits, since the column's scale is known only when files are combined."""

    def parse(self, text: pl.Expr) -> pl.Expr:
        digits = _matching(self._plain(text), _PLAIN_NUMBER)
        whole, needed = whole_digits(digits), _needed_scale(digits)
        scale = DECIMAL_PLACES if self.field.scale is None else self.field.scale
        return pl.when((needed <= scale) & (whole <= DECIMAL_DIGITS - scale)).then(digits)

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


def whole_digits(digits: pl.Expr) -> pl.Expr:
    significant = digits.str.strip_chars_start("+-0")
    return pl.coalesce(significant.str.find(".", literal=True), significant.str.len_bytes())


class Digits(NamedTuple):
    """The most that some decimals have before the point, and after it."""

    whole: int = 0
    needed: int = 0
    written: int = 0

    @staticmethod
    def of(digits: pl.Expr) -> list[pl.Expr]:
        sizes = whole_digits(digits), _needed_scale(digits), _fraction(digits).str.len_bytes()
        return [size.alias(name) for name, size in zip(Digits._fields, sizes, strict=True)]

    @staticmethod
    def most(some: Iterable["Digits"]) -> "Digits":
        return Digits(*map(max, zip(Digits(), *some, strict=True)))

    @property
    def scale(self) -> int:
        """The places as written, without trailing zeros that could crowd out a large value."""
        return max(self.needed, min(self.written, DECIMAL_PLACES))


def _fraction(digits: pl.Expr) -> pl.Expr:
    return digits.str.strip_chars_start("+-0123456789").str.strip_prefix(".")


def _needed_scale(digits: pl.Expr) -> pl.Expr:
    return _fraction(digits).str.strip_chars_end("0").str.len_bytes()


class _Bool(ValueType):
    @property
    def staged_dtype(self) -> pl.DataType:
        return pl.Boolean()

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


class _Temporal(ValueType):
    def check_format(self) -> None:
        if self.format is not None and "%" not in self.format:
            raise ValueError("write the format with % codes, such as %d/%m/%Y or %H:%M")
        if "%Z" in (self.format or ""):
            raise ValueError("a zone's name (%Z) is ambiguous; use %z, or end the format in GMT")
        super().check_format()

    @property
    def _format(self) -> str | None:
        """Python's `.%f` is spelt `%.f` in Polars."""
        return self.format and self.format.replace(".%f", "%.f")


def _with_seconds(text: pl.Expr) -> pl.Expr:
    return text.str.replace(r"(^|T)([0-9]{2}:[0-9]{2})($|[Z+-])", "${1}${2}:00${3}")


class _Date(_Temporal):
    @property
    def staged_dtype(self) -> pl.DataType:
        return pl.Date()

    def parse(self, text: pl.Expr) -> pl.Expr:
        if not self._format:
            text = _matching(text, f"{_DAY}{_OFFSET}?").str.head(10)
        return _in_calendar(text.str.to_date(self._format or "%Y-%m-%d", strict=False), self)

    def show(self, value: pl.Expr) -> pl.Expr:
        return value.dt.to_string(self._format or "%Y-%m-%d")


def _in_calendar(value: pl.Expr, kind: ValueType) -> pl.Expr:
    """Python has no year 0 or 10000, and `%Y` would read 25 as the year 25."""
    return pl.when(value.dt.year().is_between(100 if kind.format else 1, 9999)).then(value)


class _Time(_Temporal):
    @property
    def staged_dtype(self) -> pl.DataType:
        return pl.Time()

    def parse(self, text: pl.Expr) -> pl.Expr:
        if not self._format:
            clock = _with_seconds(text).str.extract(f"^({_CLOCK}){_OFFSET}?$")
            text = clock.str.replace(r"^24:00:00(\.0+)?$", "00:00:00")
        return text.str.to_time(self._format or "%H:%M:%S%.f", strict=False)

    def show(self, value: pl.Expr) -> pl.Expr:
        return value.dt.to_string(self._format or "%H:%M:%S%.f")


class _Datetime(_Temporal):
    @property
    def staged_dtype(self) -> pl.DataType:
        return pl.Datetime("us", "UTC")

    def parse(self, text: pl.Expr) -> pl.Expr:
        if self._format:
            return _in_calendar(self._instant(text, self._format), self)
        # The usual spelling is read first, so that the work for the others meets mostly nulls.
        usual = _matching(text, f"{_DAY}T{_CLOCK}{_OFFSET}")
        other = _with_seconds(
            pl.when(usual.is_null() | text.str.contains("T24", literal=True)).then(text)
        )
        start_of_day = other.str.replace(r"T24:00:00(?:\.0+)?($|[Z+-])", "T00:00:00${1}")
        instant = pl.coalesce(
            self._instant(_matching(start_of_day, f"{_DAY}T{_CLOCK}{_OFFSET}"), _WITH_OFFSET),
            self._instant(_matching(start_of_day, f"{_DAY}T{_CLOCK}"), "%FT%T%.f"),
        )
        instant += pl.duration(days=(start_of_day != other).cast(pl.Int8))
        return _in_calendar(pl.coalesce(self._instant(usual, _WITH_OFFSET), instant), self)

    @property
    def _zone(self) -> str:
        return "UTC" if (self._format or "").endswith(("Z", "GMT", "UTC")) else self.timezone

    def _instant(self, text: pl.Expr, pattern: str) -> pl.Expr:
        value = text.str.to_datetime(pattern, strict=False, time_unit="us", cache=False)
        if not re.search(r"%[#:]*z|%\+|%s", pattern):
            value = value.dt.replace_time_zone(
                self._zone, ambiguous="earliest", non_existent="null"
            )
        return value.dt.convert_time_zone("UTC")

    def show(self, value: pl.Expr) -> pl.Expr:
        if self._format:
            local = value.dt.convert_time_zone(self._zone)
            return local.dt.to_string(self._format.replace("%#z", "%z"))
        return value.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")


@dataclass(frozen=True)
class _InSeveralFormats(ValueType):
    """The first that fits reads a text, and the first of all prints a value."""

    kinds: tuple[ValueType, ...] = ()

    @property
    def staged_dtype(self) -> pl.DataType:
        return self.kinds[0].staged_dtype

    def parse(self, text: pl.Expr) -> pl.Expr:
        return pl.coalesce(kind.parse(text) for kind in self.kinds)

    def show(self, value: pl.Expr) -> pl.Expr:
        return self.kinds[0].show(value)

    def needs_spelling(self, text: pl.Expr, value: pl.Expr) -> pl.Expr:
        return self.kinds[0].needs_spelling(text, value)

    def check_format(self) -> None:
        for kind in self.kinds:
            kind.check_format()


_TYPES: dict[TypeName, type[ValueType]] = {
    "string": ValueType,
    "xml": ValueType,
    "int": _Int,
    "float": _Float,
    "decimal": _Decimal,
    "bool": _Bool,
    "date": _Date,
    "time": _Time,
    "datetime": _Datetime,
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
