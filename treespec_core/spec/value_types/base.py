"""The base class of the value types."""

from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from treespec_core.spec.models import FieldSpec


def matching(text: pl.Expr, pattern: str) -> pl.Expr:
    return pl.when(text.str.contains(f"^(?:{pattern})$")).then(text)


def escaped(character: str) -> str:
    return f"\\x{{{ord(character):x}}}"


@dataclass(frozen=True)
class ValueType:
    """The type of text, which needs no parsing. The other types override what differs."""

    field: FieldSpec
    timezone: str
    format: str | None
    """The one in which it prints, which is the first if the field lists several."""

    @property
    def staged_dtype(self) -> pl.DataType:
        return pl.String()

    @property
    def rules(self) -> object:
        """Equal for two types that parse and print alike."""
        return self.field.type, str(self.field.format), self.field.scale, self.timezone

    def parse(self, text: pl.Expr) -> pl.Expr:
        """Returns the value in the first format that fits, or null where none does."""
        return pl.coalesce(each._parse(text) for each in self._in_each_format())

    def _parse(self, text: pl.Expr) -> pl.Expr:
        return text

    def _in_each_format(self) -> list[Self]:
        formats = self.field.format if isinstance(self.field.format, list) else [self.format]
        return [replace(self, format=each) for each in formats]

    def fits(self, text: str) -> bool:
        return pl.DataFrame({"text": [text]}).select(self.parse(pl.col("text"))).item() is not None

    def show(self, value: pl.Expr) -> pl.Expr:
        return value.cast(pl.String)

    def show_as_read(self, value: pl.Expr) -> pl.Expr:
        """Returns the text of a stored value that has no spelling.

        Stores rely on it to give back what was read, so what it prints must never change.
        """
        return self.show(value)

    def needs_spelling(self, text: pl.Expr, value: pl.Expr) -> pl.Expr:
        """Whether printing the value might not give the text back."""
        return self.show(value).ne_missing(text)

    def check_format(self) -> None:
        for each in self._in_each_format():
            each._check_format()

    def _check_format(self) -> None:
        """Raises a ValueError if the format cannot be used."""
