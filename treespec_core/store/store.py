"""A store's folder."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import IO, Self, TypeVar

from pydantic import TypeAdapter

from treespec_core.errors import StoreError
from treespec_core.flatten.results import Flattened
from treespec_core.inference.observations import Observation, dump_observations, load_observations
from treespec_core.inference.published import Published
from treespec_core.sources.finding import ArchiveIndex
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store import snapshots
from treespec_core.store.derived import DerivedTables
from treespec_core.store.disk import fresh_name, hold_alone, hold_shared, write_whole
from treespec_core.store.receipts import FileState, Receipt, file_states, hash_of
from treespec_core.store.segments import RECEIPTS, Segment, SegmentRows, SegmentWriter, read_segment
from treespec_core.store.snapshots import SavedSpec, Snapshot
from treespec_core.store.tree_folder import TreeFolder

FORMAT = 1

Folder = str | PathLike[str]
T = TypeVar("T")


@dataclass
class Inference:
    """What is known of the store's own spec.yaml."""

    spec_hashes: list[str]
    """Hashes of the specs as they were inferred. A spec with any other has been edited."""
    covered: dict[str, str]
    """Key to version, for the files that the spec was inferred from."""
    version: int = 0
    """The version of the inference that wrote the spec."""
    published: Published = field(default_factory=Published)
    comments: list[str] = field(default_factory=list)
    """The comments that inference wrote. Any other is the user's."""


_SAVED_SPEC = TypeAdapter(SavedSpec)
_INFERENCE = TypeAdapter(Inference)


@dataclass
class Ledger:
    """All the receipts of a store, as they were at one moment."""

    folder: Path
    segments: dict[str, Segment]

    @cached_property
    def states(self) -> dict[str, FileState]:
        return file_states(each for segment in self.segments.values() for each in segment.receipts)

    def next_generation(self, key: str) -> int:
        return self.states[key].latest.generation + 1 if key in self.states else 1

    def good(self) -> list[Receipt]:
        return [state.good for state in self.states.values() if state.good]

    def files_hash(self) -> str:
        """Returns a hash that changes whenever some file's rows do."""
        return hash_of([(receipt.key, receipt.segment) for receipt in self.good()])

    def segments_with_rows(self) -> list[str]:
        states = self.states.values()
        return sorted({each.segment for s in states for each in (s.good, s.from_source) if each})

    def origins(self, receipts: Iterable[Receipt]) -> list[Receipt]:
        """Returns the receipts, each restored one replaced by the last reading of its source."""
        return [self.states[each.key].from_source or each for each in receipts]

    def results(self, receipts: Iterable[Receipt]) -> list[Flattened]:
        """Returns the receipts' results, each with its file's latest location and times."""
        seen = ((each.result, self.states[each.key].last_seen or each) for each in receipts)
        return [replace(result, file=sighting.result.file) for result, sighting in seen]

    def rows(self, receipts: Sequence[Receipt]) -> SegmentRows:
        names = {receipt.segment for receipt in receipts}
        return SegmentRows(self.folder, {name: self.segments[name] for name in names}, receipts)


class Store:
    def __init__(self, folder: Folder) -> None:
        if "://" in str(folder):
            raise StoreError(f"{folder}: a store must be on a local or shared file system")
        self.folder = Path(folder).absolute()
        self.segments = self.folder / "segments"
        self.snapshots = self.folder / snapshots.SNAPSHOTS
        self._plans = self.folder / "plans"
        self.scratch = self.folder / "scratch"
        self.derived = DerivedTables(self.folder)
        self.dagster_home = self.folder / "dagster"
        self.inferred_spec = self.folder / "spec.yaml"
        self._observations = self.folder / "observations.json"
        self._inference = self.folder / "inference.json"
        self.trees = TreeFolder(self.folder / "trees", self.folder / "built", self.scratch)
        self.use_lock = self.folder / "use.lock"
        self._combine_lock = self.folder / "combine.lock"
        self._format = self.folder / "store.json"
        self._archives = self.folder / "archives.json"
        self._generation = self.folder / "generation"
        self._counter_lock = self.folder / "counter.lock"

    def exists(self) -> bool:
        """Returns whether the folder is a store. Raises if its format is unknown."""
        try:
            found = json.loads(self._format.read_bytes())["format"]
        except (FileNotFoundError, NotADirectoryError):
            return False
        except (ValueError, LookupError, TypeError):
            raise StoreError(f"{self._format} is not Treespec's; choose another folder") from None
        if found != FORMAT:
            raise StoreError(
                f"{self.folder} is a store of format {found}, and this version of Treespec reads "
                f"format {FORMAT}; upgrade Treespec"
            )
        return True

    @classmethod
    def open(cls, folder: Folder) -> Self:
        if not (store := cls(folder)).exists():
            raise StoreError(f"{folder} is not a store; make one with: treespec run --out {folder}")
        return store

    def create(self) -> Self:
        """Makes the store, unless it is already there."""
        if self.folder.is_file():
            raise StoreError(f"{self.folder} is a file; name a folder for the store")
        link = self.folder / snapshots.CURRENT
        if link.exists() and not link.is_symlink():
            raise StoreError(f"{link} should be a symbolic link; remove it, and run again")
        is_new = not self.exists()
        folders = (self.segments, self.snapshots, self._plans, self.scratch)
        if is_new and not self.use_lock.exists():
            self._refuse_to_overwrite(folders)
        self.folder.mkdir(parents=True, exist_ok=True)
        if is_new:
            self.use_lock.touch()
            self._combine_lock.touch()
            write_whole(self._format, json.dumps({"format": FORMAT, "id": fresh_name()}).encode())
        for each in folders:
            each.mkdir(exist_ok=True)
        return self

    def _refuse_to_overwrite(self, folders: Sequence[Path]) -> None:
        files = (self._observations, self._inference, self._archives, self._generation)
        others = (self.folder / snapshots.CURRENT, self.folder / "built", self.derived.cache_folder)
        for path in (*folders, *files, *others):
            if path.exists() or path.is_symlink():
                raise StoreError(
                    f"a store would overwrite {path}; move it away, or choose another folder"
                )

    @property
    def identity(self) -> str:
        """A random name that stays the same for the store's whole life."""
        if known := json.loads(self._format.read_bytes()).get("id"):
            return str(known)
        with hold_alone(self._counter_lock, wait=True):
            content = json.loads(self._format.read_bytes())
            if "id" not in content:
                content["id"] = fresh_name()
                write_whole(self._format, json.dumps(content).encode())
        return str(content["id"])

    @property
    def created_at(self) -> float:
        return self.use_lock.stat().st_mtime

    def table_path(self, table: str) -> Path:
        """Returns the path at which a table is always current."""
        return snapshots.table_path(self.folder / snapshots.CURRENT, table)

    @contextmanager
    def using_dagster_home(self, start: Callable[[bool], T]) -> Iterator[T]:
        """Counts this process as a user of the Dagster home, and yields what `start` returns.

        `start` runs in one process at a time, and is told whether there is no other user.
        """
        self.dagster_home.mkdir(exist_ok=True)
        with hold_alone(self.dagster_home / "start.lock", wait=True):
            with hold_alone(self.dagster_home / "use.lock", wait=False) as is_alone:
                started = start(is_alone)
            lease = hold_shared(self.dagster_home / "use.lock")
        with lease:
            yield started

    def take_generation(self, ledger: Ledger) -> int:
        """Returns a number above all that were taken before, by any process.

        Take it after listing the files and before reading them. A file is refused if it changes
        between the two, so the higher generation never has the older content.
        """
        with hold_alone(self._counter_lock, wait=True):
            last = int(self._generation.read_bytes()) if self._generation.exists() else 0
            taken = max([last, *(each.latest.generation for each in ledger.states.values())]) + 1
            write_whole(self._generation, str(taken).encode())
        return taken

    def in_use(self) -> IO[bytes]:
        """Returns a shared lock. While it is open, no segment or scratch file is cleaned up."""
        return hold_shared(self.use_lock)

    @contextmanager
    def combining(self, on_wait: Callable[[], None]) -> Iterator[None]:
        with hold_alone(self._combine_lock, wait=False) as is_free:
            if is_free:
                yield
                return
        on_wait()
        with hold_alone(self._combine_lock, wait=True):
            yield

    def ledger(self) -> Ledger:
        if not self.exists():
            return Ledger(self.segments, {})
        with self.in_use():
            return self.read_ledger()

    def read_ledger(self) -> Ledger:
        """Reads the ledger with no lock, for a caller that already keeps the clean-up out."""
        snapshot = self.snapshot()
        found = {folder.name: read_segment(folder) for folder in self.segments.glob("*")}
        ledger = Ledger(self.segments, {name: each for name, each in found.items() if each})
        if snapshot:
            self._refuse_losses(snapshot, ledger)
        return ledger

    def _refuse_losses(self, snapshot: Snapshot, ledger: Ledger) -> None:
        """Raises if a published segment lacks its receipts. It would look unfinished."""
        manifest = snapshot.manifest
        lost = [
            *(
                self.segments / name / RECEIPTS
                for name in {*manifest.segments} - {*ledger.segments}
            ),
            *(f"the receipt of {key}" for key in manifest.trees.keys() - ledger.states.keys()),
        ]
        if lost:
            raise StoreError(
                f"the store is damaged: {lost[0]} is missing. Nothing was deleted. Restore "
                f"{self.segments} from a backup, or remove the link "
                f"{self.folder / snapshots.CURRENT} to carry on with the files that are left"
            )

    @contextmanager
    def new_segment(self) -> Iterator[SegmentWriter]:
        with self.in_use():
            writer = SegmentWriter(self.segments)
            try:
                yield writer
            except BaseException:
                writer.discard()
                raise

    def record(self, receipts: Sequence[Receipt]) -> None:
        """Stores receipts that have no rows."""
        if receipts:
            with self.new_segment() as segment:
                segment.commit(receipts)

    def save_plan(self, plan_hash: str, spec: TreeSpec) -> None:
        """Keeps a spec, so that its segments can be rebuilt after the user has changed it."""
        if not (path := self._plans / f"{plan_hash}.json").exists():
            write_whole(path, _SAVED_SPEC.dump_json(SavedSpec.of(spec)))

    def plan(self, plan_hash: str) -> TreeSpec:
        return _SAVED_SPEC.validate_json((self._plans / f"{plan_hash}.json").read_bytes()).load()

    def inference(self) -> Inference:
        path = self._inference
        return _INFERENCE.validate_json(path.read_bytes()) if path.exists() else Inference([], {})

    def save_inference(self, inference: Inference) -> None:
        if inference != self.inference():
            write_whole(self._inference, _INFERENCE.dump_json(inference))

    def observations(self) -> list[Observation]:
        path = self._observations
        return load_observations(path.read_bytes()) if path.exists() else []

    def save_observations(self, observations: list[Observation]) -> None:
        write_whole(self._observations, dump_observations(observations))

    def archive_index(self) -> ArchiveIndex:
        return json.loads(self._archives.read_bytes()) if self._archives.exists() else {}

    def save_archive_index(self, index: ArchiveIndex) -> None:
        if json.loads(text := json.dumps(index)) != self.archive_index():
            write_whole(self._archives, text.encode())

    def snapshot(self) -> Snapshot | None:
        while folder := snapshots.current_folder(self.folder):
            try:
                return Snapshot(folder)
            except FileNotFoundError:
                # Either a run has just replaced and removed it, or someone else has removed it.
                if folder == snapshots.current_folder(self.folder):
                    return None
        return None


def open_store(out: Folder) -> Snapshot:
    """Returns the store's current tables, as one consistent snapshot."""
    if not (snapshot := Store.open(out).snapshot()):
        raise StoreError(f"{out} has no tables yet; finish a run first")
    return snapshot
