"""The rules of fields, each as an expression over a whole column."""

import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import polars as pl

from treespec_core.spec.models import RULE_KEYS, FieldSpec
from treespec_core.spec.paths import SELF, parse_paths
from treespec_core.spec.schema import Schema
from treespec_core.spec.value_types import DECIMAL_DIGITS, DECIMAL_PLACES, is_typed, value_type

VALIDATE = "validate"
"""The name of the rule that a document fits `meta.validate`."""
HEADER = "header"
"""The name of the rule that a header has its names in their places."""

_CHOICES_SHOWN = 10


@dataclass(frozen=True, eq=False)
class FieldRule:
    table: str
    column: str
    name: str
    field: FieldSpec
    """As it is written, also where the table has only a hash of its values."""
    timezone: str

    @property
    def id(self) -> str:
        return rule_id(self.table, self.column, self.name)

    @property
    def setting(self) -> Any:
        return getattr(self.field, self.name)

    def __str__(self) -> str:
        if isinstance(choices := self.setting, list):
            shown = [*choices[:_CHOICES_SHOWN], *["..."] * (len(choices) > _CHOICES_SHOWN)]
            return f"{self.name}: [{', '.join(shown)}]"
        return self.name if self.name == "required" else f"{self.name}: {self.setting}"

    def is_broken_by(self, staged: pl.Expr) -> pl.Expr:
        """Tests staged values. Null breaks no rule but `required`."""
        if self.name == "required":
            is_text = not is_typed(self.field)
            return (staged.str.strip_chars() == "").fill_null(True) if is_text else staged.is_null()
        if self.name == "pattern":
            return ~staged.str.contains(f"^(?:{self.setting})$")
        value = self._comparable(staged)
        if self.name == "one_of":
            return ~value.is_in(self.values.implode())
        bound = pl.lit(self.values).first()
        is_outside = value < bound if self.name == "min" else value > bound
        return is_outside | value.is_nan() if self.field.type == "float" else is_outside

    def misses_name(self, staged: pl.Expr, expected: pl.Expr) -> pl.Expr:
        """Tests a header. Null passes only at a path like `item[3]`, where the header has ended."""
        text, path = staged.str.strip_chars(), parse_paths(self.field.path or SELF)[0]
        return (text if path and path[-1].place > 1 else text.fill_null("")) != expected

    @cached_property
    def values(self) -> pl.Series:
        """The choices or the bound, in the field's type. Raises a ValueError if one is not."""
        texts = self.setting if isinstance(self.setting, list) else [self.setting]
        if not is_typed(self.field):
            return pl.Series(texts, dtype=pl.String)
        standard = value_type(self.field.model_copy(update={"format": None}), self.timezone)
        given = pl.DataFrame({"plain": list(map(self._plain, texts)), "written": texts})
        parsed = pl.coalesce(
            standard.parse(pl.col("plain")),
            value_type(self.field, self.timezone).parse(pl.col("written")),
        )
        values = given.select(self._comparable(parsed)).to_series()
        if values.has_nulls():
            misfit = texts[values.is_null().arg_true()[0]]
            raise ValueError(f"{misfit!r} does not fit the type {self.field.type}")
        return values

    def check(self) -> None:
        """Raises a ValueError if the rule cannot be used."""
        if self.name == "pattern":
            check_pattern(self.setting)
        elif self.name != "required":
            _ = self.values

    def _plain(self, text: str) -> str:
        if self.field.type == "datetime" and re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return f"{text}T00:00:00"
        if self.field.type in ("int", "decimal") and re.search(r"[eE][+-]?\d\d?$", text):
            with suppress(ArithmeticError):
                return format(Decimal(text), "f")
        return text

    def _comparable(self, staged: pl.Expr) -> pl.Expr:
        if self.field.type != "decimal":
            return staged
        scale = DECIMAL_PLACES if self.field.scale is None else self.field.scale
        return staged.cast(pl.Decimal(DECIMAL_DIGITS, scale))


def rule_id(table: str | None, column: str | None, name: str) -> str:
    return name if name == VALIDATE else f"{table}.{column}:{name}"


def check_pattern(pattern: str) -> None:
    try:
        for each in (pattern, f"^(?:{pattern})$"):
            pl.Series([""]).str.contains(each)
    except pl.exceptions.PolarsError as error:
        found = re.search(r"^error: (.*)", str(error), re.MULTILINE)
        cause = found[1] if found else str(error).splitlines()[0]
        raise ValueError(f"cannot read the regular expression: {cause}") from None


def field_rules(schema: Schema) -> list[FieldRule]:
    spec = schema.spec
    return [
        FieldRule(table.name, column, name, field, spec.meta.timezone)
        for table in schema.tables.values()
        for column, field in (spec.nodes[table.node].fields or {}).items()
        if field.has_rules
        for name in RULE_KEYS
        if getattr(field, name) not in (None, False)
    ]
