"""The catalog: a description of the combined tables, which is published with them."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from treespec_core.spec.classes import type_name
from treespec_core.spec.models import FieldSpec, TypeName
from treespec_core.spec.schema import Table

Origin = Literal["field", "discovered", "computed", "copied", "source", "formula"]
"""Where a column comes from: a field, an open node, a hook or parser, an ancestor, the file, or
a field's `compute`."""


@dataclass(frozen=True)
class ColumnInfo:
    name: str
    type: TypeName
    origin: Origin = "field"
    path: str | None = None
    """The path of its values in a document."""
    staged: str | None = None
    """Its name in segments and layouts. None if it is added when files are combined."""
    scale: int | None = None
    description: str | None = None

    @property
    def is_field(self) -> bool:
        return self.origin == "field"

    def field_in(self, table: Table) -> FieldSpec:
        return table.fields[self.name] if self.is_field else FieldSpec(type=self.type)


@dataclass(frozen=True)
class LinkInfo:
    parent: str
    member: str
    many: bool
    join_key: dict[str, str]
    """Maps each column in the child to the column in the parent."""


@dataclass(frozen=True)
class Reference:
    """The link from a column to a code list, or to the column that it `references`."""

    table: str
    column: str
    unknown_rows: int = 0
    unknown_codes: list[str] = field(default_factory=list)
    """The commonest values that lead nowhere."""


@dataclass
class TableInfo:
    kind: Literal["node", "history", "code_list", "report"]
    columns: list[ColumnInfo]
    """All columns except the bookkeeping ones."""
    rows: int = 0
    primary_key: list[str] = field(default_factory=list)
    dedup_key: list[str] = field(default_factory=list)
    has_records: bool = False
    """Whether its rows are those that a dedup rule compares, or their versions."""
    links: list[LinkInfo] = field(default_factory=list)
    references: dict[str, Reference] = field(default_factory=dict)
    dropped: int = 0
    """How many rows lost to another copy or were deleted, with their descendants."""
    deleted: int = 0
    """How many of the dropped rows a deletion notice removed."""
    keyless: int = 0
    """How many rows were kept because their dedup key is all null or blank, or has a reject."""
    quarantined: int = 0
    description: str | None = None

    @property
    def column_descriptions(self) -> dict[str, str]:
        return {each.name: each.description for each in self.columns if each.description}


Catalog = dict[str, TableInfo]


@dataclass(frozen=True)
class UnmappedPath:
    """A path that the spec does not map, with its count and first occurrence."""

    path: str
    count: int
    file: str
    line: int | None
    is_new: bool
    """Whether the previous snapshot did not have it."""


@dataclass(frozen=True)
class RejectedColumn:
    """A column with rejects, with their count and the first rejected text."""

    table: str
    column: str
    count: int
    file: str
    line: int | None
    text: str


@dataclass(frozen=True)
class BrokenRule:
    """A rule that rows break, with their count and the first breach."""

    table: str | None
    column: str | None
    rule: str
    count: int
    file: str
    line: int | None
    path: str
    cause: str


@dataclass(frozen=True)
class Drift:
    """A column or a child that files usually filled, and that the latest leave empty."""

    table: str
    column: str
    path: str
    usual_share: float
    since: str
    """The first file in which it is empty."""
    files: int
    moved_to: list[str]
    """The new paths of which one has probably taken its place."""
    is_redacted: bool = False


@dataclass(frozen=True)
class FailedCheck:
    name: str
    count: int
    rows: list[dict[str, str | None]]
    """The first rows that its query gave, as text."""
    error: str | None = None
    """Why the query could not be run."""


def column_of(name: str, dtype: pl.DataType, origin: Origin = "computed") -> ColumnInfo:
    kind = "string" if dtype == pl.Null else type_name(dtype.to_python())
    return ColumnInfo(name, kind, origin, scale=getattr(dtype, "scale", None))
