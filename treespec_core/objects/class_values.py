"""Reading a text as the value of a class's field, in the spellings of `spec.value_types`."""

import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from zoneinfo import ZoneInfo

from treespec_core.spec.classes import ClassField, type_name
from treespec_core.spec.models import TypeName
from treespec_core.spec.value_types.times import OFFSET, SQL_SPELLINGS

_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)"
_DAY = r"\d{4}-\d\d-\d\d"
_CLOCK = r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
_OFFSET = f"{OFFSET}?"


def _datetime(text: str) -> datetime:
    midnight = re.sub(r"T24:00(?::00(?:\.0+)?)?(?![:.\d])", "T00:00", text)
    return datetime.fromisoformat(midnight) + timedelta(days=midnight != text)


def _float(text: str) -> float:
    value = float(text)
    if abs(value) in (0, math.inf) and re.match("[^eE]*[1-9]", text):
        raise ValueError(text)
    return value


# The first group of each pattern is what is read.
_SPELLINGS: dict[TypeName, tuple[str, Callable[[str], Any]]] = {
    "bool": ("(true|false|1|0)", lambda text: text in ("true", "1")),
    "int": (r"([+-]?\d+)", int),
    "decimal": (f"({_NUMBER})", Decimal),
    "float": (rf"({_NUMBER}(?:[eE][+-]?\d+)?|[+-]?(?:INF|Infinity)|NaN)", _float),
    "date": (f"({_DAY}){_OFFSET}", date.fromisoformat),
    "time": (f"({_CLOCK}){_OFFSET}", lambda text: _datetime(f"2000-01-01T{text}").time()),
    "datetime": (f"({_DAY}T{_CLOCK}{_OFFSET})", _datetime),
}


def from_text(text: str, field: ClassField, timezone: str | None = None) -> Any:
    """Returns the text as the field's type, or raises a ValueError.

    A datetime that has no offset is in `timezone`, or naive if there is none.
    """
    kind: Any = field.kind
    try:
        if field.choices:
            fitting = [choice for choice in field.choices if _spells(text, choice)]
            return fitting[0] if fitting else getattr(kind, "__members__", {})[text]
        value = _typed(text, kind)
        if isinstance(value, datetime) and timezone and not value.tzinfo:
            value = value.replace(tzinfo=ZoneInfo(timezone))
            is_skipped = value.astimezone(UTC).astimezone(value.tzinfo) != value
            if is_skipped and "T24" not in text:
                raise ValueError(text)
        if isinstance(value, datetime) and value.tzinfo:
            return value.astimezone(UTC)
        return value if isinstance(value, kind) else kind(value)
    except (ArithmeticError, KeyError, TypeError) as error:
        raise ValueError(text) from error


def _typed(text: str, kind: type) -> Any:
    if (name := type_name(kind)) not in _SPELLINGS:
        return text
    pattern, read = _SPELLINGS[name]
    for spelling, as_in_xml in SQL_SPELLINGS if name == "datetime" else ():
        text = re.sub(spelling, as_in_xml.replace("${", r"\g<").replace("}", ">"), text, count=1)
    if not (match := re.fullmatch(pattern, text, re.ASCII)):
        raise ValueError(text)
    return read(match[1])


def _spells(text: str, choice: Any) -> bool:
    value = choice.value if isinstance(choice, Enum) else choice
    try:
        return bool(_typed(text, type(value)) == value)
    except ValueError:
        return False
