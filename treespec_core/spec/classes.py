"""What the annotations of a dataclass say about its fields."""

import dataclasses
import inspect
import types
import typing
from collections.abc import Iterable, Mapping, Set
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import Any

from treespec_core.errors import TreespecError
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
    """The type of the value, or of each item in it. `object` if there is no single type."""
    choices: tuple[Any, ...]
    """The members of an enum, or the values of a Literal."""
    container: type | None
    has_default: bool
    is_optional: bool
    is_readable: bool
    """Whether the annotation says what to make of an element."""
    aliases: tuple[str, ...] = ()
    """More names that the element of an item may have."""

    @property
    def is_nested(self) -> bool:
        return dataclasses.is_dataclass(self.kind)

    @property
    def is_many(self) -> bool:
        return self.container not in (None, dict)


@cache
def class_fields(cls: type, *known: type) -> dict[str, ClassField]:
    """Returns a dataclass's fields. A string annotation may name any of the `known` classes."""
    if not (isinstance(cls, type) and dataclasses.is_dataclass(cls)):
        raise TreespecError(f"{cls!r} is not a dataclass")
    inner = [each for each in vars(cls).values() if isinstance(each, type)]
    local = {each.__name__: each for each in (*known, *inner, cls)}
    try:
        hints = typing.get_type_hints(cls, localns=local)
    except NameError as error:
        raise TreespecError(
            f"an annotation of {cls.__name__} names {error.name}, which its module does not have; "
            "define or import that at the top level, or put the class in class_registry"
        ) from None
    return {field.name: _read(field, hints[field.name]) for field in dataclasses.fields(cls)}


def instantiate(cls: type, values: Mapping[str, Any]) -> Any:
    """Makes an instance. A field that `values` lacks takes its default, or None."""
    fields = dataclasses.fields(cls)
    wanted = [field for field in fields if field.name in values or not _has_default(field)]
    instance = cls(**{field.name: values.get(field.name) for field in wanted if field.init})
    for field in wanted:
        if not field.init and (field.name in values or not hasattr(instance, field.name)):
            object.__setattr__(instance, field.name, values.get(field.name))
    return instance


def holds_items(kind: type) -> bool:
    return (
        issubclass(kind, Iterable)
        and not issubclass(kind, str | bytes | Enum)
        and not dataclasses.is_dataclass(kind)
    )


def _has_default(field: dataclasses.Field[Any]) -> bool:
    return field.default is not dataclasses.MISSING or callable(field.default_factory)


def _read(field: dataclasses.Field[Any], hint: Any) -> ClassField:
    options, container = _options(hint), None
    is_optional = None in options or object in options or field.default is None
    options = [option for option in options if option is not None]
    if len(options) == 1 and holds_items(outer := _class_of(options[0])):
        container = _concrete(outer)
        items = typing.get_args(options[0])[issubclass(outer, Mapping) :]
        options = [each for item in items if item is not ... for each in _options(item) if each]
    kinds = set(map(_class_of, options))
    if len(kinds) == 2 and kinds & {float, Decimal}:
        kinds -= {int}
    kind = next(iter(kinds)) if len(kinds) == 1 else object
    is_nested_collection = holds_items(kind) and not issubclass(kind, Mapping)
    return ClassField(
        field.name,
        kind,
        tuple(kind) if issubclass(kind, Enum) else _literals(options),
        container,
        has_default=_has_default(field) or not field.init,
        is_optional=is_optional,
        is_readable=not is_nested_collection and (len(kinds) < 2 or str in kinds),
    )


def _literals(options: list[Any]) -> tuple[Any, ...]:
    if any(typing.get_origin(option) is not typing.Literal for option in options):
        return ()
    return tuple(value for option in options for value in typing.get_args(option))


def _options(hint: Any) -> list[Any]:
    """Returns the alternatives of a union, with aliases and NewTypes looked through."""
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        return [option for each in typing.get_args(hint) for option in _options(each)]
    if typing.get_origin(hint) is typing.Final:
        return _options(*typing.get_args(hint))
    if meant := getattr(hint, "__supertype__", None) or getattr(hint, "__value__", None):
        return _options(meant)
    return [{Any: object, types.NoneType: None}.get(hint, hint)]


def _class_of(hint: Any) -> type:
    origin = typing.get_origin(hint) or hint
    if origin is typing.Literal:
        kinds = set(map(type, typing.get_args(hint)))
        return kinds.pop() if len(kinds) == 1 else object
    return origin if isinstance(origin, type) else object


def _concrete(container: type) -> type:
    if issubclass(container, Mapping):
        return dict
    if inspect.isabstract(container):
        return set if issubclass(container, Set) else list
    return tuple if issubclass(container, tuple) else container
