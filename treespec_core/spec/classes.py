"""What the annotations of a dataclass say about its fields."""

import dataclasses
import types
import typing
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from typing import Any

from treespec_core.spec.models import TypeName

Classes = Mapping[str, type]
"""Node name to dataclass."""

# bool comes before int, and datetime before date, since each is a subclass of the other.
_TYPE_NAMES: dict[type, TypeName] = {
    bool: "bool",
    int: "int",
    float: "float",
    Decimal: "decimal",
    datetime: "datetime",
    date: "date",
    time: "time",
}


def type_name(kind: type) -> TypeName:
    return next((name for base, name in _TYPE_NAMES.items() if issubclass(kind, base)), "string")


@dataclasses.dataclass(frozen=True)
class ClassField:
    name: str
    kind: type
    """Of the value, or of each item in it."""
    container: type | None
    has_default: bool
    in_init: bool

    @property
    def is_nested(self) -> bool:
        return dataclasses.is_dataclass(self.kind)


@cache
def class_fields(cls: type) -> dict[str, ClassField]:
    if not dataclasses.is_dataclass(cls):
        raise TypeError(f"{cls!r} is not a dataclass")
    hints = typing.get_type_hints(cls, localns={cls.__name__: cls})
    found = {}
    for field in dataclasses.fields(cls):
        kind = _without_none(hints[field.name])
        container = {list: list, Sequence: list, tuple: tuple}.get(typing.get_origin(kind) or kind)
        if container:
            kind = _without_none(next(iter(typing.get_args(kind)), str))
        defaults = (field.default, field.default_factory)
        has_default = any(default is not dataclasses.MISSING for default in defaults)
        kind = kind if isinstance(kind, type) and kind is not Any else str
        found[field.name] = ClassField(field.name, kind, container, has_default, field.init)
    return found


def instantiate(cls: type, values: Mapping[str, Any]) -> Any:
    """A field that `values` lacks takes its default, or None."""
    fields = class_fields(cls).values()
    wanted = [field for field in fields if field.name in values or not field.has_default]
    instance = cls(**{field.name: values.get(field.name) for field in wanted if field.in_init})
    for field in fields:
        if field.name in values and not field.in_init:
            object.__setattr__(instance, field.name, values[field.name])
    return instance


def _without_none(hint: Any) -> Any:
    if typing.get_origin(hint) not in (typing.Union, types.UnionType):
        return hint
    options = [option for option in typing.get_args(hint) if option is not type(None)]
    return options[0] if len(options) == 1 else str
