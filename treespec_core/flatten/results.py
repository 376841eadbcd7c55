"""The result of flattening one source file, apart from its rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from treespec_core.errors import NoMatchError, PassingError, SourceError, TreespecError
from treespec_core.sources.source_file import DocumentShape, SourceFile
from treespec_core.spec.models import TypeName
from treespec_core.spec.schema import Schema
from treespec_core.spec.value_types import Digits

ColumnTypes = dict[str, TypeName | None]
"""The type of each column, or None for one that has had only nulls."""


@dataclass(frozen=True)
class Failure:
    cause: str
    line: int | None = None
    is_passing: bool = False
    """Whether a retry may work, because storage failed or the file was being written."""
    matches_nothing: bool = False
    """Whether the file has nothing of the spec, is empty JSON Lines, or has lost its records."""
    rules: tuple[str, ...] = ()
    """The ids of the rules that the file breaks."""

    @staticmethod
    def of(error: BaseException) -> "Failure":
        if isinstance(error, SourceError):
            is_passing = isinstance(error, PassingError)
            return Failure(error.cause, error.line, is_passing, isinstance(error, NoMatchError))
        if isinstance(error, TreespecError):
            return Failure(str(error))
        detail = str(error).strip().partition("\n")[0][:200]
        cause = f"reading it raised {type(error).__name__}: {detail}".removesuffix(": ")
        return Failure(cause, is_passing=isinstance(error, MemoryError | OSError))

    def error_in(self, key: str) -> SourceError:
        return SourceError(self.cause, self.line, key)


@dataclass(frozen=True)
class StoredVersion:
    """A file's last good version, against which its new content is judged."""

    content_hash: str
    has_records: bool
    """Whether it has rows below the root."""
    unmapped: frozenset[str]


@dataclass(frozen=True)
class FirstReading:
    """How a file was read at first, when its rebuilt document is flattened in its place."""

    schema: Schema
    hashed_with: str
    removed: list[str]
    breaches: pl.DataFrame
    is_thinned: bool
    """Whether unmapped content was dropped, or records were erased."""
    has_same_ids: bool = True


@dataclass
class Flattened:
    file: SourceFile
    content_hash: str = ""
    content_size: int = 0
    shape: DocumentShape = "xml"
    seconds: float = 0
    failure: Failure | None = None
    rows: dict[str, int] = field(default_factory=dict)
    extra_columns: dict[str, ColumnTypes] = field(default_factory=dict)
    """By table, the columns that the spec does not list. They are staged as text."""
    digits: dict[str, dict[str, Digits]] = field(default_factory=dict)
    """The most digits seen, by table and decimal column."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """The values of the source columns that are read from the document itself."""
    matched: str | None = None
    """The `path_bits` of the paths that matched, in hexadecimal. None if no walker read it."""
    filled: dict[str, str] = field(default_factory=dict)
    """By table, the `fill_levels` of its fields."""
    overwritten: "Flattened | None" = None
    """The counts of an earlier version that filled more. It has no `content_hash`."""
    hashed_with: str = ""
    """The fingerprint of the key with which values were hashed."""
    removed: list[str] = field(default_factory=list)
    """The paths of `meta.redact` that matched."""

    @property
    def key(self) -> str:
        return self.file.key

    def note_columns(self, table: str, types: ColumnTypes) -> None:
        known = self.extra_columns.setdefault(table, {})
        known |= {name: common_type([kind, known.get(name)]) for name, kind in types.items()}

    def note_digits(self, table: str, column: str, digits: Digits) -> None:
        known = self.digits.setdefault(table, {})
        known[column] = Digits.most([digits, known[column]]) if column in known else digits


def common_type(kinds: Iterable[TypeName | None]) -> TypeName | None:
    if not (types := {kind for kind in kinds if kind}):
        return None
    if len(types) == 2 and types & {"decimal", "float"}:
        types = types - {"int"}
    return next(iter(types)) if len(types) == 1 else "string"
