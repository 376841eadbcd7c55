"""A manifest: what one version's tables consist of, and what is known about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from treespec_core.sources.source_file import DocumentShape
from treespec_core.spec.catalog import (
    BrokenRule,
    Catalog,
    Drift,
    FailedCheck,
    RejectedColumn,
    UnmappedPath,
)
from treespec_core.spec.redactions import STAND_IN_KEY
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.spec.variables import VARIABLE
from treespec_core.store.blobs import PARTS, Blob
from treespec_core.store.journal import Journal
from treespec_core.store.stored_tables import TableFiles


@dataclass(frozen=True)
class SavedSpec:
    data: dict[str, Any]
    folder: str

    @staticmethod
    def of(spec: TreeSpec) -> "SavedSpec":
        """Leaves out what may hold a secret: destinations, what is fetched, and the key."""
        data = {k: v for k, v in spec.to_dict().items() if k not in ("destinations", "fetch")}
        if spec.meta.redact_key and not VARIABLE.fullmatch(spec.meta.redact_key):
            data["meta"]["redact_key"] = STAND_IN_KEY
        return SavedSpec(data, str(spec.folder))

    def load(self) -> TreeSpec:
        return TreeSpec.from_saved(self.data, self.folder)


@dataclass(frozen=True)
class CombinedFile:
    """A source file as the tables have it."""

    version: str
    """Changes with the file's rows or its source columns."""
    content: str
    """Changes only when its own document would."""
    shape: DocumentShape
    size: int
    roots: int = 0
    """How many of its root rows are in the tables. With none it has no tree."""
    tree: str = ""
    """Its tree's fingerprint."""


@dataclass
class CombinedFiles:
    files: dict[str, CombinedFile | None] = field(default_factory=dict)
    """None stands for a file of an earlier page that is gone."""

    @staticmethod
    def joined(pages: Sequence["CombinedFiles"], is_whole: bool) -> "CombinedFiles":
        files = {key: each for page in pages for key, each in page.files.items()}
        return CombinedFiles({key: each for key, each in files.items() if each or not is_whole})


COMBINED_FILES = Journal(CombinedFiles, CombinedFiles.joined, PARTS)


@dataclass
class Manifest:
    files_hash: str
    """A hash of the source files' versions."""
    spec: SavedSpec
    plan_hash: str
    catalog: Catalog
    tables: TableFiles = field(default_factory=TableFiles)
    files: list[Blob] = field(default_factory=list)
    """The pages of COMBINED_FILES."""
    basis: str = ""
    """A hash of what all rows depend on. While it holds, combine can keep most of them."""
    stamps: dict[str, str] = field(default_factory=dict)
    """For each table, a text that changes when it does."""
    unknown_codes: dict[str, dict[str, int]] = field(default_factory=dict)
    """By coded column, the rows that have each code which is not in its list."""
    unmapped: list[UnmappedPath] = field(default_factory=list)
    rejects: list[RejectedColumn] = field(default_factory=list)
    broken_rules: list[BrokenRule] = field(default_factory=list)
    drift: list[Drift] = field(default_factory=list)
    failed_checks: list[FailedCheck] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Files whose rows could not be brought up to this spec, and why."""
    names: dict[str, dict[str, str]] = field(default_factory=dict)
    """By table and staged name, what earlier versions called the columns that are not fields."""

    @property
    def published_names(self) -> dict[str, dict[str, str]]:
        """`names`, with those of this version added."""
        return self.names | {
            table: self.names.get(table, {})
            | {each.staged: each.name for each in info.columns if each.staged and not each.is_field}
            for table, info in self.catalog.items()
            if info.kind == "node"
        }

    def blobs(self) -> list[Blob]:
        return [*self.tables.blobs(), *self.files]
