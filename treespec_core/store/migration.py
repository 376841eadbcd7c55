"""From format 1 to format 2. Nothing is parsed: segments and tables are taken as they are."""

import json
import os
import shutil
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from treespec_core.combine.combined_tables import with_all_keys
from treespec_core.errors import StoreError
from treespec_core.spec.catalog import Catalog, RejectedColumn, UnmappedPath
from treespec_core.spec.schema import Schema
from treespec_core.store.blobs import DATA, PARTS, RESULTS, SEGMENTS, adapter, blob_of, scan_files
from treespec_core.store.commit_log import LOG
from treespec_core.store.disk import fresh_name, hold_alone, sync, write_whole
from treespec_core.store.ledger import LEDGER, Ledger, LedgerPage
from treespec_core.store.manifest import (
    COMBINED_FILES,
    CombinedFile,
    CombinedFiles,
    Manifest,
    SavedSpec,
)
from treespec_core.store.receipts import Receipt
from treespec_core.store.segments import Part, Segment
from treespec_core.store.state import SavedResult, StoreState, Version
from treespec_core.store.store import FORMAT, MARK, Inference, Store
from treespec_core.store.stored_tables import TableFiles
from treespec_core.store.table_export import DERIVED, TABLES, export_tables
from treespec_core.store.table_update import TableUpdate
from treespec_core.store.transaction import Transaction
from treespec_core.store.tree_folder import TreeInfo
from treespec_core.store.versions import FILES_NAMED, publish_if_complete

_LOCKS = ("combine.lock", "use.lock")
_OLD_FILES = ("inference.json", "archives.json", f"{DERIVED}/.steps.json", *_LOCKS)
_OLD_FOLDERS = ("segments", "snapshots", "plans")


@dataclass
class _OldPart:
    name: str
    first_key: str
    last_key: str


@dataclass
class _OldSegment:
    parts: dict[str, list[_OldPart]] = field(default_factory=dict)
    receipts: list[Receipt] = field(default_factory=list)


@dataclass
class _OldManifest:
    id: str
    files_hash: str
    spec: SavedSpec
    plan_hash: str
    catalog: Catalog
    trees: dict[str, TreeInfo]
    unmapped: list[UnmappedPath] = field(default_factory=list)
    rejects: list[RejectedColumn] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)


def migrate(store: Store) -> dict[str, Any]:
    """Returns the new content of store.json. After a kill, the next call finishes the job."""
    if not (folder := store.folder):
        raise StoreError(f"{store.url} is of format 1; open it in a folder once, then copy it")
    if not os.access(folder, os.W_OK):
        raise StoreError(f"{folder} is of format 1 and read-only; open a copy that can be migrated")
    with ExitStack() as locks:
        for name in _LOCKS:
            locks.enter_context(hold_alone(folder / name, wait=True))
        mark: dict[str, Any] = json.loads((folder / MARK).read_bytes())
        if mark["format"] == 1:
            mark = {"format": FORMAT, "id": _adopt(store, folder), "migrating": True}
            write_whole(folder / MARK, json.dumps(mark).encode())
        if mark.pop("migrating", False):
            export_tables(Store.known(store.url, mark["id"]))
            for name in _OLD_FOLDERS:
                shutil.rmtree(folder / name, ignore_errors=True)
        store.medium.delete(_OLD_FILES)
        write_whole(folder / MARK, json.dumps(mark).encode())
    return mark


def _adopt(store: Store, folder: Path) -> str:
    """Writes the whole of format 2 beside format 1, and returns the store's id."""
    for name in (DATA, LOG):
        # Only an earlier attempt can have written these, and it left a mark.
        if (folder / name).exists() and not (folder / "segments" / ".migrating").exists():
            raise StoreError(f"format 2 would overwrite {folder / name}; move it away")
    (folder / "segments").mkdir(exist_ok=True)
    write_whole(folder / "segments" / ".migrating", b"")
    for name in (DATA, LOG):
        shutil.rmtree(folder / name, ignore_errors=True)
    state = StoreState(fresh_name(), keeps_trees=(folder / "built").is_dir(), has_exported=True)
    with (work := Transaction(store.blobs, store.log, state)).tidily():
        page = _ledger(work, folder)
        state.ledger = LEDGER.extended(work, [], page)
        for path in folder.glob("plans/*.json"):
            state.plans[path.stem] = work.notes(_read(path, SavedSpec))
        if (path := folder / "inference.json").exists():
            state.inference = work.notes(_read(path, Inference))
        if (folder / TABLES).is_symlink() or (folder / TABLES).exists():
            state.pending = _version(work, folder, Ledger(store.blobs, page))
            publish_if_complete(work, state)
        work.commit(lambda state: None)
    return state.store_id


def _ledger(work: Transaction, folder: Path) -> LedgerPage:
    page = LedgerPage()
    (folder / DATA / SEGMENTS).mkdir(parents=True)

    def linked(path: Path, old: _OldPart) -> Part:
        name = work.name(SEGMENTS, "parquet")
        try:
            os.link(path, folder / name)
        except FileNotFoundError:
            raise _damaged(path) from None
        return Part(blob_of(name, path), old.first_key, old.last_key)

    for path in sorted(folder.glob("segments/*/receipts.json")):
        old, name = _read(path, _OldSegment), path.parent.name
        for receipt in old.receipts:
            receipt.segment = name
        page.receipts += old.receipts
        if held := [receipt for receipt in old.receipts if receipt.result.rows]:
            parts = {
                table: [linked(path.parent / part.name, part) for part in parts]
                for table, parts in old.parts.items()
            }
            size = sum(receipt.result.content_size for receipt in held)
            page.segments.append(Segment([name], held[0].plan_hash, len(held), size, parts))
    sync(folder / DATA / SEGMENTS)
    return page


def _version(work: Transaction, folder: Path, ledger: Ledger) -> Version | None:
    """Adopts the tables. If they are damaged, the next run combines the segments."""
    try:
        old = _read(folder / TABLES / "manifest.json", _OldManifest)
        frames = {name: scan_files(folder / TABLES / f"{name}.parquet") for name in old.catalog}
        for frame in frames.values():
            frame.collect_schema()
    except (StoreError, OSError, pl.exceptions.PolarsError):
        return None
    if lost := old.trees.keys() - ledger.states.keys():
        raise _damaged(folder / "segments" / f"*/receipts.json for {min(lost)}")
    results, update = [each.result for each in ledger.good()], TableUpdate(work, TableFiles())
    size = sum(each.content_size for each in results)
    for name, frame in with_all_keys(Schema(old.spec.load()), old.catalog, results, frames).items():
        update.add(name, frame, size)
    tables = update.current().files
    if any(tables.rows(name) != info.rows for name, info in old.catalog.items()):
        return None
    files = {each.key: CombinedFile("", "", each.shape, each.content_size) for each in results}
    for key, tree in old.trees.items():
        files[key] = CombinedFile("", "", tree.shape, tree.source_size, 1, tree.fingerprint)
    manifest = Manifest(
        *(old.files_hash, old.spec, old.plan_hash, old.catalog, tables),
        COMBINED_FILES.extended(work, [], CombinedFiles(dict(files))),
        stamps=dict.fromkeys(old.catalog, old.id),
        unmapped=old.unmapped,
        rejects=old.rejects,
        left_out=old.left_out,
    )
    version = Version(
        1, old.id, work.notes(manifest, PARTS), None, sorted(files)[:FILES_NAMED], len(files)
    )
    with suppress(FileNotFoundError, ValueError):
        version.steps = sorted(json.loads((folder / DERIVED / ".steps.json").read_bytes()))
    for path in (folder / DERIVED).glob("[!.]*.parquet"):
        with suppress(pl.exceptions.PolarsError):
            rows = scan_files(path).collect()
            version.results[path.stem] = SavedResult(work.frame(RESULTS, rows), fresh_name())
    return version


def _read(path: Path, kind: Any) -> Any:
    try:
        return adapter(kind).validate_json(path.read_bytes())
    except (ValueError, FileNotFoundError):
        raise _damaged(path) from None


def _damaged(path: Path) -> StoreError:
    return StoreError(
        f"the store is damaged: {path} is missing or cut off, so it is not migrated. Nothing was "
        "deleted. Restore it from a backup, or remove its segment's folder and the link `tables` "
        "to carry on without those rows"
    )
