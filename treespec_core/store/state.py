"""What one commit says: all that the store consists of, as names of blobs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from treespec_core.spec.models import TypeName
from treespec_core.spec.store_config import StoreConfig
from treespec_core.store.blobs import Blob
from treespec_core.store.journal import Journal


@dataclass
class Inputs:
    """By name, the version of everything that a step read."""

    tables: dict[str, str] = field(default_factory=dict)
    steps: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class SavedResult:
    blob: Blob
    fingerprint: str
    """Equal for results that have the same rows."""
    inputs: Inputs | None = None
    """None for a table of the user's own, and for a result that version 0.1.0 wrote."""


@dataclass
class ChangeCounts:
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    moved: int = 0


@dataclass
class Version:
    """A version of the tables, with the results of its steps. It holds no value of a document."""

    number: int
    tables_id: str
    manifest: Blob
    changes: list[Blob] | None = None
    """Lists of the keys that changed since the version before, oldest first. None if unknown."""
    files: list[str] = field(default_factory=list)
    """The first of the source files that caused it."""
    file_count: int = 0
    steps: list[str] = field(default_factory=list)
    due: list[str] = field(default_factory=list)
    """The steps that have yet to run on these tables."""
    results: dict[str, SavedResult] = field(default_factory=dict)
    failed_checks: list[str] = field(default_factory=list)
    """With any, it is held back: nothing but the next combine builds on it."""
    time: str = ""
    counts: dict[str, ChangeCounts] = field(default_factory=dict)

    def blobs(self, *, with_changes: bool = True) -> list[Blob]:
        results = (each.blob for each in self.results.values())
        return [self.manifest, *(self.changes or () if with_changes else ()), *results]


@dataclass
class Versions:
    versions: list[Version] = field(default_factory=list)

    @staticmethod
    def joined(pages: Sequence["Versions"], is_whole: bool) -> "Versions":
        return Versions([version for page in pages for version in page.versions])


HISTORY = Journal(Versions, Versions.joined)


@dataclass(frozen=True)
class KeyReading:
    """All that decides which value a text of a document gives."""

    type: TypeName
    formats: tuple[str, ...]
    scale: int | None
    trim: bool | None
    timezone: str
    formula: str | None


@dataclass(frozen=True)
class KeyColumn:
    name: str
    path: str | None
    reading: KeyReading


@dataclass(frozen=True)
class ErasedRecords:
    table: str
    key: tuple[KeyColumn, ...]
    digests: frozenset[str]
    hashed_with: tuple[str, ...] = ()
    """If the key has hashed columns: for each column, the fingerprint of its redaction key."""


@dataclass
class Erasures:
    records: list[ErasedRecords] = field(default_factory=list)

    @staticmethod
    def joined(pages: Sequence["Erasures"], is_whole: bool) -> "Erasures":
        digests: dict[ErasedRecords, set[str]] = {}
        for each in (each for page in pages for each in page.records):
            digests.setdefault(replace(each, digests=frozenset()), set()).update(each.digests)
        return Erasures([replace(by, digests=frozenset(found)) for by, found in digests.items()])


ERASURES = Journal(Erasures, Erasures.joined)


@dataclass
class StoreState:
    store_id: str
    number: int = 0
    lineage: list[str] = field(default_factory=list)
    """Random names of the latest commits, this one last."""
    retired: list[str] = field(default_factory=list)
    """The blobs that this commit is the first to do without."""
    fence: int = 0
    """A writer that began before this commit cannot commit, since its blobs may be gone."""
    swept: tuple[int, float] = (0, 0)
    """The commit and the time of the last search for blobs that nothing names."""
    generation: int = 0
    ledger: list[Blob] = field(default_factory=list)
    plans: dict[str, Blob] = field(default_factory=dict)
    archives: Blob | None = None
    erasures: list[Blob] = field(default_factory=list)
    history: list[Blob] = field(default_factory=list)
    published: Version | None = None
    pending: Version | None = None
    """The next version, while its steps are not done or its checks fail."""
    inference: Blob | None = None
    exports: bool | None = None
    has_exported: bool = False
    keep_seconds: float = StoreConfig().keep_seconds
    keeps_trees: bool = False
    removals: int = 0
    """How many times something was pruned or erased."""
    purged: int = 0
    """How many of those are known to have left no value in any file."""

    @property
    def must_purge(self) -> bool:
        return self.purged < self.removals

    @property
    def newest(self) -> Version | None:
        return self.pending or self.published

    @property
    def is_held_back(self) -> bool:
        return bool(self.pending and self.pending.failed_checks)

    @property
    def released(self) -> Version | None:
        """The newest version that has passed its checks, even if its steps have yet to run."""
        return self.published if self.is_held_back else self.newest

    def versions(self) -> list[Version]:
        return [each for each in (self.published, self.pending) if each]

    def blobs(self, *, newest_only: bool = False) -> Iterator[Blob]:
        """Yields the blobs that the state itself names. Segments and manifests name more."""
        yield from (*self.ledger, *self.plans.values(), *self.erasures, *self.history)
        yield from filter(None, (self.archives, self.inference))
        for version in self.versions()[-1 if newest_only else 0 :]:
            yield from version.blobs()
