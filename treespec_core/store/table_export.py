"""The export: `tables/<table>.parquet` and `derived/<step>.parquet`, for any tool to read."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from treespec_core.errors import StoreError
from treespec_core.store.blobs import Blob, blob_of
from treespec_core.store.descriptions import parquet_descriptions
from treespec_core.store.disk import fresh_name, hold_alone, sync, writing
from treespec_core.store.medium import Medium
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.state import StoreState
from treespec_core.store.store import Store
from treespec_core.store.versions import steps_behind

TABLES, DERIVED, EXPORTED = "tables", "derived", "exported"
RECORD = f"{EXPORTED}/record.json"


class Exported(NamedTuple):
    version: str
    stamp: str
    checksum: str


_Wanted = dict[str, tuple[str, Callable[[Path], object]]]
"""For each name, the version that the file should be of, and what writes it."""


def export_tables(store: Store, state: StoreState | None = None) -> None:
    """Writes the files that are missing, changed or of an older version, and removes the rest."""
    state = state or store.state()
    if not (store.has_export(state) or state.has_exported) or not _is_behind(store, state):
        return
    if not state.has_exported:
        store.commit(lambda state: setattr(state, "has_exported", True))
    if store.folder:
        (store.folder / EXPORTED).mkdir(exist_ok=True)
    lock = (
        hold_alone(store.folder / EXPORTED / "lock", wait=True) if store.folder else nullcontext()
    )
    with lock:
        # A bucket has no lock, so a slow export could overwrite a newer one.
        while store.until_done(lambda: _export(store, store.state())):
            pass


def altered_exports(store: Store) -> Iterator[tuple[str, str]]:
    """Yields the exported files that are not as they were written, each with what is wrong."""
    for name, exported in _record(store.medium).items():
        blob = Blob(name, 0, exported.checksum)
        if exported.checksum and (fault := store.blobs.fault(blob, name)):
            yield name, fault


def _wanted(store: Store, state: StoreState) -> _Wanted:
    if not (store.has_export(state) and (snapshot := store.snapshot_of(state.released))):
        return {}
    results, behind = snapshot.entry.results, steps_behind(snapshot.entry)
    return {
        f"{TABLES}/{table}.parquet": (stamp, partial(_write_table, snapshot, table))
        for table, stamp in snapshot.manifest.stamps.items()
    } | {
        f"{DERIVED}/{step}.parquet": (blob.name, partial(_copy, store, blob))
        for step in snapshot.entry.steps
        if step in results and step not in behind and (blob := results[step].blob)
    }


def _write_table(snapshot: Snapshot, table: str, path: Path) -> None:
    rows = snapshot.table(table)
    described = parquet_descriptions(rows.collect_schema(), snapshot.catalog[table])
    rows.sink_parquet(path, compression_level=1, row_group_size=2**16, **described)


def _copy(store: Store, blob: Blob, path: Path) -> None:
    shutil.copyfile(store.blobs.path(blob), path)


def _record(medium: Medium) -> dict[str, Exported]:
    with suppress(ValueError, TypeError, AttributeError):
        found = json.loads(medium.read_if_there(RECORD) or b"{}")
        return {name: Exported(*each) for name, each in found.items()}
    return {}


def _differences(store: Store, wanted: _Wanted) -> tuple[dict[str, Exported], list[str]]:
    """Returns the files that are as they should be, and those that should not be there."""
    record, tables = _record(store.medium), store.medium.list(TABLES)
    steps = (name for name in record if name.startswith(DERIVED))
    there = tables | {name: found for name in steps if (found := store.medium.stat(name))}
    current = {
        name: each
        for name, each in record.items()
        if name in wanted and name in there
        if (each.version, each.stamp) == (wanted[name][0], there[name].stamp)
    }
    own = there.keys() & record.keys() if wanted else there.keys()
    return current, sorted(own - wanted.keys())


def _is_behind(store: Store, state: StoreState) -> bool:
    current, surplus = _differences(store, wanted := _wanted(store, state))
    return bool(surplus or wanted.keys() - current.keys())


def _export(store: Store, state: StoreState) -> bool:
    """Returns whether anything had to be done."""
    medium, wanted = store.medium, _wanted(store, state)
    current, surplus = _differences(store, wanted)
    due = {name: each for name, each in wanted.items() if name not in current}
    if not (due or surplus):
        return False
    # A file is in the record before it exists, so that a crash leaves none that is not known.
    _save_record(medium, dict.fromkeys([*due, *surplus], Exported("", "", "")) | current)
    medium.delete(name for name in surplus if name.startswith(DERIVED) or not store.folder)
    checksums = {}
    if store.folder and any(name.startswith(TABLES) for name in (*due, *surplus)):
        checksums = _switch_folder(store.folder, wanted, due)
    for name in due.keys() - checksums.keys():
        with medium.writing(name) as draft:
            due[name][1](draft)
            checksums[name] = blob_of(name, draft).checksum
    for name, (version, _) in due.items():
        if found := medium.stat(name):
            current[name] = Exported(version, found.stamp, checksums[name])
    _save_record(medium, current)
    return True


def _save_record(medium: Medium, record: dict[str, Exported]) -> None:
    medium.write(RECORD, json.dumps(record).encode(), durable=False)


def _switch_folder(store: Path, wanted: _Wanted, due: _Wanted) -> dict[str, str]:
    """Fills a new folder and points the link at it, so that the tables are all old or all new."""
    link, folder = store / TABLES, store / EXPORTED / fresh_name()
    if link.exists() and not link.is_symlink():
        raise StoreError(f"{link} should be a symbolic link; remove it, and run again")
    checksums = {}
    try:
        folder.mkdir()
        for name in (name for name in wanted if name.startswith(TABLES)):
            path = folder / name.removeprefix(f"{TABLES}/")
            if name not in due:
                os.link(store / name, path)
                continue
            with writing(path):
                due[name][1](path)
            sync(path)
            checksums[name] = blob_of(name, path).checksum
        sync(folder)
        if wanted:
            (draft := folder.with_suffix(".link")).symlink_to(folder.relative_to(store))
            draft.replace(link)
        else:
            link.unlink(missing_ok=True)
        sync(store)
    finally:
        remove_old_exports(store)
    return checksums


def remove_old_exports(store: Path) -> None:
    for path in (store / EXPORTED).glob("*"):
        if path.is_symlink():
            path.unlink()
        elif path.is_dir() and path.resolve() != (store / TABLES).resolve():
            shutil.rmtree(path, ignore_errors=True)
