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
    """The link from a coded column to its code list."""

    table: str
    column: str
    unknown_rows: int = 0
    unknown_codes: list[str] = field(default_factory=list)
    """The commonest codes that are not in the list."""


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


def column_of(name: str, dtype: pl.DataType, origin: Origin = "computed") -> ColumnInfo:
    kind = "string" if dtype == pl.Null else type_name(dtype.to_python())
    return ColumnInfo(name, kind, origin, scale=getattr(dtype, "scale", None))
