"""A store, in a folder or a bucket."""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

from treespec_core.errors import DamageError, StoreError
from treespec_core.inference.observations import Observation, dump_observations, load_observations
from treespec_core.inference.published import Published
from treespec_core.sources.finding import ArchiveIndex
from treespec_core.spec.store_config import StoreConfig
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.blobs import DATA, MISSING, Blob, Blobs
from treespec_core.store.commit_log import LOG, CommitLog
from treespec_core.store.disk import fresh_name, hold_alone, hold_shared
from treespec_core.store.ledger import LEDGER, Ledger, LedgerPage
from treespec_core.store.manifest import SavedSpec
from treespec_core.store.medium import SCRATCH, medium_at
from treespec_core.store.receipts import Receipt, hash_of
from treespec_core.store.segments import Segment
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.spec_file import RemoteSpecFile, SpecFile
from treespec_core.store.state import StoreState, Version
from treespec_core.store.transaction import Transaction, until_done
from treespec_core.store.versions import conflict

FORMAT = 2
MARK, OWN_SPEC, OBSERVATIONS, STEP_CACHE = (
    "store.json",
    "spec.yaml",
    "observations.json",
    "step_cache",
)
_OWN_NAMES = (DATA, LOG, SCRATCH, OBSERVATIONS, STEP_CACHE, "tables", "exported", "built")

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


@dataclass
class Archives:
    index: ArchiveIndex


class Store:
    def __init__(self, location: Folder) -> None:
        self.medium = medium_at(location)
        self.url, self.folder = self.medium.url, self.medium.folder
        self.blobs, self.log = Blobs(self.medium), CommitLog(self.medium)
        self._id: str | None = None
        self._ledger: tuple[list[Blob], Ledger] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.url,)

    @classmethod
    def open(cls, location: Folder) -> Self:
        if not (store := cls(location)).exists():
            raise StoreError(
                f"{location} is not a store; make one with: treespec run --out {location}"
            )
        return store

    @classmethod
    def known(cls, location: Folder, store_id: str) -> Self:
        """Returns a store without a look at its format."""
        store = cls(location)
        store._id = store_id
        return store

    def exists(self) -> bool:
        """Returns whether it is a store. One of an older format is migrated."""
        if self._id is None and (mark := self._mark()):
            if mark["format"] not in (1, FORMAT):
                raise StoreError(
                    f"{self.url} is a store of format {mark['format']}, and this version of "
                    f"Treespec reads formats 1 and {FORMAT}; upgrade Treespec"
                )
            if mark["format"] == 1 or mark.get("migrating"):
                from treespec_core.store.migration import migrate

                mark = migrate(self)
            self._id = mark["id"]
        return self._id is not None

    def _mark(self) -> dict[str, Any] | None:
        """Reads store.json. If it is damaged, it is written again from the log."""
        if (data := self.medium.read_if_there(MARK)) is not None:
            with suppress(ValueError, LookupError, TypeError):
                mark: dict[str, Any] = json.loads(data)
                if mark["format"] != FORMAT or mark["id"]:
                    return mark
        with suppress(DamageError):
            if self.medium.list(LOG, 1) and (state := self.log.latest()):
                mark = {"format": FORMAT, "id": state.store_id}
                self.medium.write(MARK, json.dumps(mark).encode())
                return mark
        if data is not None:
            raise StoreError(f"{self.url}/{MARK} is not Treespec's; choose another folder")
        return None

    def create(self) -> Self:
        """Makes the store, unless it is already there."""
        if self.folder and self.folder.is_file():
            raise StoreError(f"{self.folder} is a file; name a folder for the store")
        if self.exists():
            return self
        taken = [n for n in _OWN_NAMES if n != SCRATCH and self._has(n)]
        if taken and not self.exists():
            raise StoreError(
                f"a store would overwrite {self.url}/{taken[0]}; move it away, or choose another "
                "folder"
            )
        self._probe()
        self.medium.create(MARK, json.dumps({"format": FORMAT, "id": fresh_name()}).encode())
        self.commit(lambda state: None)
        return self

    def _has(self, name: str) -> bool:
        if self.folder:
            return os.path.lexists(self.folder / name)
        return bool(self.medium.list(name, 1) or self.medium.stat(name))

    def _probe(self) -> None:
        name = f"{SCRATCH}/{fresh_name()}"
        outcomes = [self.medium.create(name, data) for data in (b"first", b"second")]
        self.medium.delete([name])
        if outcomes != [True, False]:
            raise StoreError(
                f"{self.url} ignores conditional writes (If-None-Match), so two runs could "
                "overwrite each other; use a server that has them, or a folder"
            )

    def state(self) -> StoreState:
        """Takes a new look. The caller must not change what it gets."""
        if not self.exists():
            return StoreState("")
        if state := self.log.latest():
            return state
        if self.medium.list(DATA, 1):
            if state := self.log.latest():
                return state
            raise DamageError(self.url, LOG, MISSING)
        return StoreState(str(self._id), swept=(0, time.time()))

    def written_at(self, name: str) -> float:
        return found.time if (found := self.medium.stat(name)) else 0

    def until_done(self, work: Callable[[], T]) -> T:
        return until_done(self.log, work)

    def transaction(self, state: StoreState) -> Transaction:
        return Transaction(self.blobs, self.log, state)

    def change(self, work: Callable[[Transaction], T]) -> T:
        """Does work that commits, again for as long as another process overtakes it."""

        def attempt() -> T:
            with (transaction := self.transaction(self.state())).tidily():
                if not transaction.state.number:
                    # A store with blobs and no log would look damaged.
                    transaction.commit(lambda state: None)
                return work(transaction)

        return self.until_done(attempt)

    def commit(self, change: Callable[[StoreState], None]) -> StoreState:
        return self.change(lambda work: work.commit(change))

    def ledger(self, state: StoreState | None = None) -> Ledger:
        if not state:
            return self.until_done(lambda: self.ledger(self.state()))
        if not self._ledger or self._ledger[0] != state.ledger:
            self._ledger = state.ledger, Ledger(self.blobs, LEDGER.read(self.blobs, state.ledger))
        return self._ledger[1]

    def snapshot(self) -> Snapshot | None:
        """Returns the newest tables, even if their steps have yet to run."""
        return self.until_done(lambda: self.snapshot_of(self.state().newest))

    def newest(self) -> Snapshot:
        """The same, for a store that must have tables."""
        if not (snapshot := self.snapshot()):
            raise _no_tables(self.url, self.state())
        return snapshot

    def released(self) -> Snapshot:
        """Returns the newest tables that have passed their checks."""
        if not (snapshot := self.until_done(lambda: self.snapshot_of(self.state().released))):
            raise _no_tables(self.url, self.state())
        return snapshot

    def snapshot_of(self, version: Version | None) -> Snapshot | None:
        return Snapshot(self.blobs, self.log, str(self._id), version) if version else None

    def has_export(self, state: StoreState | None = None) -> bool:
        """Whether `tables/<table>.parquet` is kept current."""
        setting = (state or self.state()).exports
        return bool(self.folder) if setting is None else setting

    def configure(self, config: StoreConfig, state: StoreState) -> None:
        """Notes the settings, for the commands that are given no spec."""

        def change(state: StoreState) -> None:
            state.exports, state.keep_seconds = config.export, config.keep_seconds

        if (state.exports, state.keep_seconds) != (config.export, config.keep_seconds):
            self.commit(change)

    def start_reading(self, plan_hash: str, spec: TreeSpec, ledger: Ledger) -> int:
        """Keeps the spec, and returns a generation above all that any process took before.

        Take it after listing the files and before reading them. A file is refused if it changes
        between the two, so the higher generation never has the older content.
        """
        highest = max((each.latest.generation for each in ledger.states.values()), default=0)

        def take(work: Transaction) -> int:
            def change(state: StoreState) -> None:
                state.generation = max(state.generation, highest) + 1
                if plan_hash not in state.plans:
                    state.plans[plan_hash] = work.notes(SavedSpec.of(spec))

            return work.commit(change).generation

        return self.change(take)

    def plan(self, plan_hash: str) -> TreeSpec:
        """Returns the spec that some segment was flattened with."""
        if not (state := self.log.last) or plan_hash not in state.plans:
            state = self.state()
        return self.blobs.notes(state.plans[plan_hash], SavedSpec).load()

    def record(self, receipts: Sequence[Receipt], *, must_purge: bool = False) -> None:
        """Stores receipts that have no rows."""
        if receipts:
            self.change(lambda work: commit_receipts(work, receipts, [], must_purge=must_purge))

    def archive_index(self, state: StoreState) -> ArchiveIndex:
        with suppress(DamageError):
            return self.blobs.notes(state.archives, Archives).index if state.archives else {}
        return {}

    def save_archive_index(self, index: ArchiveIndex, state: StoreState) -> None:
        def save(work: Transaction) -> None:
            blob = work.notes(Archives(index)) if index else None
            work.commit(lambda state: setattr(state, "archives", blob))

        if json.dumps(index) != json.dumps(self.archive_index(state)):
            self.change(save)

    def spec_file(self) -> SpecFile:
        """Returns the store's own spec, as it is now."""
        if self.folder:
            return SpecFile(self.folder / OWN_SPEC)
        return RemoteSpecFile(self.medium, OWN_SPEC)

    def inference(self) -> Inference:
        """Returns a value that later calls share, so the caller must not change it."""

        def read() -> Inference:
            blob = self.state().inference
            return self.blobs.notes(blob, Inference) if blob else Inference([], {})

        return self.until_done(read)

    def save_inference(self, inference: Inference) -> None:
        def save(work: Transaction) -> None:
            blob = work.notes(inference)
            work.commit(lambda state: setattr(state, "inference", blob))

        if inference != self.inference():
            self.change(save)

    def observations(self) -> list[Observation]:
        return load_observations(self.medium.read_if_there(OBSERVATIONS) or b"{}")

    def save_observations(self, observations: list[Observation]) -> None:
        self.medium.write(OBSERVATIONS, dump_observations(observations))

    def scratch_folder(self) -> TemporaryDirectory[str]:
        """Returns a temporary folder. It is inside a local store, where a purge finds it."""
        if self.folder:
            (self.folder / SCRATCH).mkdir(exist_ok=True)
        return TemporaryDirectory(
            dir=self.folder and self.folder / SCRATCH, ignore_cleanup_errors=True
        )

    @property
    def home(self) -> Path:
        """A folder for what cannot be in a bucket, since it concerns this machine."""
        if self.folder:
            return self.folder
        states = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
        return Path(states, "treespec", hash_of(os.environ.get("AWS_ENDPOINT_URL"), self.url))

    @property
    def dagster_home(self) -> Path:
        return self.home / "dagster"

    @contextmanager
    def using_dagster_home(self, start: Callable[[bool], T]) -> Iterator[T]:
        """Counts this process as a user of the Dagster home, and yields what `start` returns.

        `start` runs in one process at a time, and is told whether there is no other user.
        """
        self.dagster_home.mkdir(parents=True, exist_ok=True)
        with hold_alone(self.dagster_home / "start.lock", wait=True):
            with hold_alone(self.dagster_home / "use.lock", wait=False) as is_alone:
                started = start(is_alone)
            lease = hold_shared(self.dagster_home / "use.lock")
        with lease:
            yield started


def commit_receipts(
    work: Transaction,
    receipts: Sequence[Receipt],
    segments: Sequence[Segment | None],
    *,
    must_purge: bool = False,
) -> None:
    page = LedgerPage(list(receipts), [each for each in segments if each])

    def change(state: StoreState) -> None:
        state.ledger = LEDGER.extended(work, state.ledger, page)
        state.removals += must_purge

    if receipts:
        work.commit(change)


def _no_tables(store: Folder, state: StoreState) -> StoreError:
    if state.pending and state.is_held_back:
        return StoreError(
            f"{store} has published no tables yet, since {conflict(state.pending)}; "
            "`treespec status` shows why"
        )
    return StoreError(f"{store} has no tables yet; finish a run first")


def open_store(out: Folder, version: int | None = None) -> Snapshot:
    """Returns the latest complete version of a store's tables, or an earlier one that is kept."""
    store = Store.open(out)

    def latest() -> Snapshot | None:
        state = store.state()
        return store.snapshot_of(state.published or state.released)

    if not (snapshot := store.until_done(latest)):
        raise _no_tables(out, store.state())
    return snapshot if version in (None, snapshot.version) else snapshot.earlier(version or 0)
