"""A field of a node: where its value is, its type and its rules."""

from datetime import date, time
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from treespec_core.spec.models.model import Model, NameList, PathText
from treespec_core.spec.paths import parse_paths

TypeName = Literal["string", "int", "decimal", "float", "bool", "date", "time", "datetime", "xml"]
RULE_KEYS = ("required", "one_of", "pattern", "min", "max", "header")


def _as_typed(value: Any) -> Any:
    """Returns a scalar as the text that YAML would have for it."""
    match value:
        case bool():
            return str(value).lower()
        case int() | float() | Decimal():
            return format(Decimal(str(value)), "f")
        case date() | time():
            return value.isoformat()
    return value


def _as_typed_list(value: Any) -> Any:
    return list(map(_as_typed, value if isinstance(value, list) else [value]))


ScalarText = Annotated[
    str | None, BeforeValidator(_as_typed, json_schema_input_type=str | float | bool | None)
]
ScalarTexts = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(_as_typed_list, json_schema_input_type=list[str | float | bool]),
]


class FieldSpec(Model):
    path: PathText | None = None
    """Where the value is, from the node's element. By default, the element or attribute
    named as the field, in any letter case. Of several paths, the first that has a value."""
    compute: str | None = Field(default=None, min_length=1)
    """In place of a path: a Polars SQL expression over the row's other columns."""
    type: TypeName = "string"
    format: str | list[str] | None = Field(default=None, min_length=1)
    """A spelling other than XML Schema's: %d/%m/%Y, 1.234,56 or Y/N. A list is tried in order."""
    scale: int | None = Field(default=None, ge=0, le=38)
    """A decimal's digits after the point. By default, the most in any file."""
    trim: bool | None = None
    """Whether whitespace around the text is left out of the cell. By default it is, except in
    JSON and under xml:space="preserve"."""
    default: ScalarText = None
    """The value where the path finds nothing, spelt as a document would spell it."""
    default_as: Literal["xsd"] | None = None
    """With xsd, the default is for an empty element, or an attribute that its element lacks."""
    description: str | None = None
    was: NameList = []
    """The column's name before it was renamed, or all its earlier names, the first first."""
    required: bool = False
    """A rule: every row has a value that is not blank."""
    one_of: ScalarTexts | None = None
    """A rule: the values that are allowed."""
    pattern: str | None = None
    """A rule: a regular expression that matches the whole of each text."""
    min: ScalarText = None
    """A rule: the lowest value that is allowed."""
    max: ScalarText = None
    """A rule: the highest value that is allowed."""
    header: ScalarTexts | None = None
    """A rule: the texts of each parent's first rows, in order. More rows may follow."""
    references: str | None = None
    """The column of another table that its values point to, as table.column."""
    redact: Literal["drop", "hash"] | None = None
    """Drops its values, or replaces them by a keyed hash, before anything is written."""

    def first_name(self, column: str) -> str:
        return self.was[0] if self.was else column

    @property
    def has_rules(self) -> bool:
        return self.required or any(getattr(self, key) is not None for key in RULE_KEYS[1:])

    def as_stored(self, path: str) -> Self:
        """Returns the field with its path, and as text if its column holds hashes."""
        as_text = {"type": "string", "format": None, "scale": None, "trim": True}
        is_retyped = self.redact == "hash" and self.type != "string"
        if path == self.path and not is_retyped:
            return self
        return self.model_copy(update={"path": path, **(as_text if is_retyped else {})})

    @model_validator(mode="after")
    def _contract_fits(self) -> Self:
        if self.compute and self.has_rules:
            raise ValueError("a rule tests what is read; test a computed field under `checks`")
        if self.compute and self.redact:
            raise ValueError("redact the fields that it is computed from instead")
        if self.redact and self.default is not None:
            raise ValueError("a redacted field has no default; remove one of the two")
        is_text = self.type in ("string", "xml")
        if self.pattern is not None and not is_text:
            raise ValueError(f"a pattern is for text; for the type {self.type}, use min and max")
        if self.header and (self.redact or not is_text):
            raise ValueError("a header is plain text; remove its type or redact")
        if (is_text or self.type == "bool") and (self.min, self.max) != (None, None):
            raise ValueError(
                "min and max are for numbers, dates and times; give the field its type"
            )
        return self

    @model_validator(mode="after")
    def _options_fit_type(self) -> Self:
        is_text = self.type in ("string", "xml")
        if self.scale is not None and self.type != "decimal":
            raise ValueError("only a decimal has a scale; add type: decimal")
        if self.format is not None and is_text:
            raise ValueError(f"a field of type {self.type} has no format; give it a type")
        if self.trim is False and not is_text:
            raise ValueError(f"a value of type {self.type} is always trimmed; remove trim")
        if self.default_as and (self.default is None or self.path is None):
            raise ValueError("default_as needs both a default and a path")
        if self.default_as and len(parse_paths(self.path or ".")) > 1:
            raise ValueError("default_as needs one path, not several")
        return self

    @model_validator(mode="after")
    def _computes_or_reads(self) -> Self:
        if self.compute is None:
            return self
        for key in ("path", "trim", "default"):
            if getattr(self, key) is not None:
                raise ValueError(f"a computed field is not read from a document; remove {key}")
        if self.type == "xml":
            raise ValueError("a computed field holds no markup; remove its type")
        if self.type == "string" and "type" in self.model_fields_set:
            # A saved spec leaves out the default type, and with none the expression's own applies.
            self.compute = f"CAST(({self.compute}) AS TEXT)"
            self.model_fields_set.remove("type")
        return self
