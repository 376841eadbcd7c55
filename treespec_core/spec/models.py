"""The parts of a spec. Checks that span several parts are in `validation`."""

import re
from datetime import date, time
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)
from pydantic_core import PydanticCustomError

from treespec_core.errors import suggest
from treespec_core.spec.paths import combining_marks, parse_paths
from treespec_core.spec.zones import check_zone

TypeName = Literal["string", "int", "decimal", "float", "bool", "date", "time", "datetime", "xml"]
Strategy = Literal["first_wins", "last_wins", "error"]
UNION_TAGS = ("(one)", "(several)")
RULE_KEYS = ("required", "one_of", "pattern", "min", "max")
KEY_VARIABLE = re.compile(r"\$\{(\w+)\}")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _column_name(name: str) -> str:
    if not re.fullmatch(r"[^_.*^\x00-\x1f][^\x00-\x1f]*", name):
        raise ValueError(f"{name!r} cannot be a name: start it with a letter or a digit")
    return name


def _table_name(name: str) -> str:
    if not re.fullmatch(rf"[^\W_][\w .\-{combining_marks(name)}]{{0,99}}", name):
        raise ValueError(
            f"{name!r} cannot name a table, which is also a file: use up to 100 letters, digits, "
            "'_', '-', '.' or spaces, and start with a letter or a digit"
        )
    return name


def _path(text: str) -> str:
    parse_paths(text)
    return text


def _joined_paths(value: Any) -> Any:
    is_list = isinstance(value, list) and all(isinstance(each, str) for each in value)
    return " | ".join(value) if is_list else value


def _root_path(text: str) -> str:
    parse_paths(text.removeprefix("/"))
    return text


def _key(text: str) -> str:
    if "$" in text and not KEY_VARIABLE.fullmatch(text):
        raise ValueError("name one environment variable and nothing else, as in ${REDACT_KEY}")
    return text


def _import_path(text: str) -> str:
    if not re.fullmatch(r"[\w.]+[:.][\w.]+", text):
        raise ValueError(f"{text!r} is not an import path such as my_module:my_object")
    return text


NameList = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]
KeyColumns = Annotated[NameList, Field(min_length=1)]
ColumnName = Annotated[str, AfterValidator(_column_name)]
TableName = Annotated[str, AfterValidator(_table_name)]
PathText = Annotated[
    str,
    BeforeValidator(_joined_paths, json_schema_input_type=str | list[str]),
    AfterValidator(_path),
]
ImportPath = Annotated[str, AfterValidator(_import_path)]


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid", validate_by_name=True, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in keys and key not in cls.model_fields:
                message = f"unknown key {key!r}{suggest(str(key), keys)}"
                raise PydanticCustomError("unknown_key", "{text}", {"key": key, "text": message})
        return {key: value for key, value in data.items() if value is not None}


class Meta(Model):
    name: str = Field(min_length=1)
    """The spec's name, which also prefixes its Dagster assets."""
    root_element: str
    """The node that a document's root is."""
    propagate_keys: NameList = []
    """Columns copied from the nearest ancestor that has them into every row below it."""
    namespaces: dict[str, str] = {}
    """Prefix to URI, for paths. An empty URI stands for no namespace."""
    dtd: str | None = None
    """A local DTD that supplies entities and attribute defaults."""
    unmapped: Literal["keep", "drop", "error"] = "keep"
    """What happens to content that no field or child takes."""
    bad_values: Literal["reject", "error"] = "reject"
    """What happens to text that does not fit its type."""
    timezone: Annotated[str, AfterValidator(check_zone)] = "UTC"
    """The zone of times written with no offset."""
    hooks: ImportPath | None = None
    """A HookRegistry, as module:name."""
    parser: ImportPath | None = None
    """A function (path, root_class) that reads a source file into a tree, as module:name."""
    classes: ImportPath | None = None
    """A mapping of node names to dataclasses, as module:name."""
    validate_: NameList = Field(default=[], alias="validate")
    """A local XSD or JSON Schema that each document must fit, or several."""
    broken_rules: Literal["fail", "quarantine", "warn"] = "fail"
    """Whether a broken rule fails its file, holds its record back, or is only reported."""
    redact: Annotated[
        list[Annotated[str, AfterValidator(_root_path)]],
        BeforeValidator(_as_list, json_schema_input_type=str | list[str]),
    ] = []
    """Paths from the root that are removed before anything is written, mapped or not."""
    redact_key: Annotated[str, Field(min_length=1), AfterValidator(_key)] | None = Field(
        default=None, repr=False
    )
    """The secret for `redact: hash`, as ${NAME} of an environment variable."""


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
    one_of: (
        Annotated[
            list[str],
            Field(min_length=1),
            BeforeValidator(_as_typed_list, json_schema_input_type=list[str | float | bool]),
        ]
        | None
    ) = None
    """A rule: the values that are allowed."""
    pattern: str | None = None
    """A rule: a regular expression that matches the whole of each text."""
    min: ScalarText = None
    """A rule: the lowest value that is allowed."""
    max: ScalarText = None
    """A rule: the highest value that is allowed."""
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


def _as_field(value: Any) -> Any:
    return {"path": value} if value is None or isinstance(value, str | list) else value


def _as_renames(value: Any) -> Any:
    names = _as_list(value)
    if not isinstance(names, list):
        return names
    pairs = (name.items() if isinstance(name, dict) else [(str(name), name)] for name in names)
    return dict(pair for group in pairs for pair in group)


class ChildSpec(Model):
    node: str
    cardinality: Literal["one", "many"]
    path: PathText | None = None
    """By default, elements named as the node, directly or in a wrapper named as the member."""
    group: bool = False
    """Whether each match starts a row that also takes the siblings after it."""
    table: str | None = None
    """The node's table, repeated for the reader."""
    join_key: Annotated[
        dict[ColumnName, str],
        BeforeValidator(_as_renames, json_schema_input_type=str | list[str] | dict[str, str]),
    ] = {}
    """Parent columns copied into the child: a name, a list, or {name in child: name in parent}."""


class NodeSpec(Model):
    table: TableName
    was: NameList = []
    """The table's name before it was renamed, or all its earlier names, the first first."""
    description: str | None = None
    element: NameList = []
    """The name of its element, or several. By default, the node's own name."""
    primary_key: NameList = []
    fields: (
        dict[
            ColumnName,
            Annotated[
                FieldSpec,
                BeforeValidator(
                    _as_field, json_schema_input_type=str | list[str] | FieldSpec | None
                ),
            ],
        ]
        | None
    ) = None
    """Without this key the node is open: every attribute and leaf element is a string column."""
    children: dict[ColumnName, ChildSpec] = {}


class SourceColumn(Model):
    from_: Literal["filename_stem", "filename", "path", "file_stat", "attribute"] = Field(
        alias="from"
    )
    path: str | None = None
    """For file_stat: mtime, size or ctime. For attribute: a dotted path from the root."""

    @model_validator(mode="after")
    def _path_fits(self) -> Self:
        if self.from_ == "file_stat" and self.path not in ("mtime", "size", "ctime"):
            raise ValueError("from: file_stat needs a path, one of mtime, size and ctime")
        if self.from_ == "attribute" and not self.path:
            raise ValueError("from: attribute needs a path, such as header.batch_id")
        return self


class DedupTableConfig(Model):
    key: KeyColumns
    strategy: Strategy | None = None
    """By default, that of the table above."""


class DeletesConfig(Model):
    table: str
    """The table whose rows are deletion notices."""
    key: KeyColumns
    order_by: NameList = []


class DedupConfig(Model):
    key: KeyColumns
    strategy: Strategy = "first_wins"
    table: str | None = None
    """By default, the root's table."""
    order_by: NameList = []
    """Columns that say which copy is later. Ties go by file order, then by place in the file."""
    cascade: bool = False
    """Whether the tables below follow."""
    children: Literal["merge", "replace"] = "merge"
    """Whether the winner adopts the children of its losing copies."""
    tables: dict[str, DedupTableConfig] = {}
    """Keys that hold across the whole of a table below."""
    deletes: DeletesConfig | None = None
    history: bool = False
    """Also write <table>_history, with every version, for this table and those below it."""

    @model_validator(mode="after")
    def _error_has_no_cascade(self) -> Self:
        if self.strategy == "error" and self.cascade:
            raise ValueError(
                "strategy: error leaves no duplicates for cascade to follow; "
                "remove cascade, or choose first_wins or last_wins"
            )
        return self


def _one_or_several(value: Any) -> str:
    return UNION_TAGS[isinstance(value, list)]


FileFormat = Literal["xml", "json", "jsonl"]


class BatchingConfig(Model):
    source: str | list[str] | None = None
    """A glob, folder or fsspec URL, or a list of them."""
    format: FileFormat | None = None
    """How to read the files whose names do not say. By default, as XML."""
    source_columns: dict[ColumnName, SourceColumn] = {}
    inject_into: str | list[str] = "all"
    """Which tables get the source columns: all, root_only, or a list of tables."""
    concat: Literal["vertical", "horizontal"] = "vertical"
    partition_key: str | None = None
    """The root column that labels each tree in build_batch. By default, the file's key."""
    dedup: (
        Annotated[
            Annotated[DedupConfig, Tag("(one)")] | Annotated[list[DedupConfig], Tag("(several)")],
            Discriminator(_one_or_several),
        ]
        | None
    ) = None
    schedule: str | None = None
    """A cron expression for Dagster's schedule."""

    @property
    def rules(self) -> list[DedupConfig]:
        return [self.dedup] if isinstance(self.dedup, DedupConfig) else self.dedup or []


class CodeList(Model):
    source: str
    """A CSV file with a header row, or XML or JSON files that `spec` reads."""
    key: str
    """The column that holds the code."""
    columns: NameList = []
    """The coded columns, each as table.column."""
    spec: str | None = None
    """The spec that turns the source into tables."""
    table: str | None = None
    """Which table of that spec is the list. By default, the one that has the key."""
    separator: str = Field(default=",", min_length=1, max_length=1)
    """The character between a CSV file's values."""
