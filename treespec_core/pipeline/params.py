"""Declares parameters, and binds values to them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from treespec_core.errors import PipelineError, suggest


class _Required(Enum):
    REQUIRED = "required"


REQUIRED = _Required.REQUIRED


class Text(str):
    """A value as it was typed, still to be parsed by its parameter's type."""


@dataclass(frozen=True)
class ParamSpec:
    """A parameter of a pipeline. With no default it is required.

    `validate` gets the typed value, and refuses it by returning False or a reason, or by
    raising `ValueError`.
    """

    name: str
    type: Any = object
    default: Any = REQUIRED
    description: str = ""
    validate: Callable[[Any], bool | str | None] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.isidentifier()):
            raise PipelineError(f"parameter name {self.name!r} must be a Python identifier")
        if not (callable(self.type) or get_origin(self.type)):
            raise PipelineError(
                f"parameter {self.name!r} needs a type such as int before its default,"
                f" not {self.type!r}"
            )
        if not self.required:
            self.check(self.default)

    @property
    def required(self) -> bool:
        return self.default is REQUIRED

    @property
    def type_name(self) -> str:
        plain = isinstance(self.type, type)
        return self.type.__name__ if plain else str(self.type).replace("typing.", "")

    def check(self, value: Any) -> Any:
        """Returns the value in this parameter's type. Raises if the type or rule refuses it."""
        if value is None and self.default is None:
            return None
        try:
            typed = self._parse(str(value)) if isinstance(value, Text) else self._narrow(value)
        except ValueError:
            raise PipelineError(
                f"parameter {self.name!r} must be {self.type_name}, not {value!r}"
            ) from None
        refusal = f"parameter {self.name!r} cannot be {value!r}"
        try:
            verdict = self.validate(typed) if self.validate else None
        except (ValueError, TypeError) as error:
            raise PipelineError(f"{refusal}: {error}") from error
        if verdict is None or (verdict and not isinstance(verdict, str)):
            return typed
        raise PipelineError(f"{refusal}: {verdict or self.description or 'its rule refuses it'}")

    def _parse(self, text: str) -> Any:
        """Parses text as a plain value, or else as JSON, which covers lists and mappings."""
        try:
            value = self._adapter().validate_python([text])[0]
        except ValidationError:
            value = self._adapter().validate_json(f"[{text}]", strict=True)[0]
        # Pydantic would read a bare year as that many seconds after 1970.
        if isinstance(value, date) and not re.search(r"\d-\d", text):
            raise ValueError(text)
        return value

    def _narrow(self, value: Any) -> Any:
        if self.type is Decimal and type(value) is int:
            return Decimal(value)
        return self._adapter().validate_python((value,), strict=True)[0]

    def _adapter(self) -> TypeAdapter[tuple[Any]]:
        # Inside a tuple, because pydantic takes no config for a bare dataclass or model.
        config = ConfigDict(arbitrary_types_allowed=True)
        return TypeAdapter(tuple[self.type], config=config)  # type: ignore[name-defined]


def bind_params(
    declared: Mapping[str, ParamSpec], values: Mapping[str, Any] | None, *, partly: bool = False
) -> dict[str, Any]:
    """Returns a checked value for every declared parameter. One error lists all that is wrong.

    `partly` leaves out required parameters that have no value yet.
    """
    values = values or {}
    problems = [
        f"unknown parameter {name!r}{suggest(name, declared) or '; the pipeline has none'}"
        for name in values
        if name not in declared
    ]
    bound = {}
    for name, param in declared.items():
        if name not in values and param.required:
            if not partly:
                problems.append(f"parameter {name!r} is required and has no value")
            continue
        try:
            bound[name] = param.check(values.get(name, param.default))
        except PipelineError as error:
            problems.append(str(error))
    if problems:
        raise PipelineError("\n".join(problems))
    return bound


def split_params(assignments: Iterable[str]) -> dict[str, Text]:
    """Reads the `name=value` arguments of a command line."""
    values = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise PipelineError(f"write a parameter as name=value, not {assignment!r}")
        if name in values:
            raise PipelineError(f"parameter {name!r} is given twice")
        values[name] = Text(text)
    return values
