"""Snapshots: one consistent set of combined tables."""

import os
import shutil
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import TypeAdapter

from treespec_core.sources.files import Shape
from treespec_core.spec.catalog import Catalog, RejectedColumn, UnmappedPath
from treespec_core.spec.columns import REPORT_SCHEMAS
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.disk import fresh_name, hold_shared, sync, write_whole, writing

MANIFEST = "manifest.json"
CURRENT = "tables"
SNAPSHOTS = "snapshots"
DERIVED = "derived"


@dataclass(frozen=True)
class SavedSpec:
    data: dict[str, Any]
    folder: str

    @staticmethod
    def of(spec: TreeSpec) -> "SavedSpec":
        """Without the destinations, whose URLs may hold passwords."""
        data = {key: value for key, value in spec.to_dict().items() if key != "destinations"}
        return SavedSpec(data, str(spec.folder))

    def load(self) -> TreeSpec:
        return TreeSpec.from_dict(self.data, self.folder)


@dataclass(frozen=True)
class TreeInfo:
    fingerprint: str
    path: str
    """Where its document goes, below a folder of trees."""
    shape: Shape
    source_size: int


@dataclass
class Manifest:
    id: str
    """A hash of everything that the tables depend on."""
    files_hash: str
    """Of the files' versions alone."""
    spec: SavedSpec
    plan_hash: str
    catalog: Catalog
    trees: dict[str, TreeInfo]
    unmapped: list[UnmappedPath] = field(default_factory=list)
    rejects: list[RejectedColumn] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Files whose rows could not be brought up to this spec, and why."""


_MANIFEST = TypeAdapter(Manifest)


class Snapshot:
    """The tables of a store at one moment. Later runs do not change or remove them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        lease = hold_shared(folder / MANIFEST)
        self.close = weakref.finalize(self, lease.close)
        self._manifest = _MANIFEST.validate_json((folder / MANIFEST).read_bytes())

    @property
    def id(self) -> str:
        """Changes whenever the tables do."""
        return self._manifest.id

    @cached_property
    def spec(self) -> TreeSpec:
        return self._manifest.spec.load()

    @property
    def catalog(self) -> Catalog:
        """Each table's columns, keys and counts."""
        return self._manifest.catalog

    @property
    def derived_folder(self) -> Path:
        return self._folder.parent.parent / DERIVED

    def tables(self) -> dict[str, pl.LazyFrame]:
        """`_rejects` and `_unmapped` are among them when they have rows."""
        return {
            name: self.table(name)
            for name, info in self.catalog.items()
            if info.rows or name not in REPORT_SCHEMAS
        }

    def table(self, name: str) -> pl.LazyFrame:
        return _scan_held(table_path(self._folder, name))

    def derived_tables(self) -> dict[str, pl.LazyFrame]:
        """The results of pipeline steps."""
        paths = sorted(self.derived_folder.glob("[!.]*.parquet"))
        return {path.stem: _scan_held(path) for path in paths}


def manifest_of(snapshot: Snapshot) -> Manifest:
    return snapshot._manifest


def folder_of(snapshot: Snapshot) -> Path:
    """It stays in place for as long as the snapshot is open."""
    return snapshot._folder


def table_path(folder: Path, table: str) -> Path:
    return folder / f"{table}.parquet"


def _scan_held(path: Path) -> pl.LazyFrame:
    """Polars keeps the file open, so the frame outlives the snapshot's clean-up."""
    with path.open("rb") as file:
        return pl.scan_parquet(file)


def current_folder(store: Path) -> Path | None:
    link = store / CURRENT
    return store / link.readlink() if link.is_symlink() else None


def publish(
    store: Path,
    tables: Mapping[str, pl.LazyFrame],
    manifest: Manifest,
    group_rows: Mapping[str, int],
) -> None:
    """Fills in the catalog's row counts. Readers see the old tables until the link is swapped."""
    folder = store / SNAPSHOTS / fresh_name()
    folder.mkdir()
    try:
        for name, frame in tables.items():
            path = table_path(folder, name)
            with writing(path):
                frame.sink_parquet(path, compression_level=1, row_group_size=group_rows.get(name))
            sync(path)
            written = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            manifest.catalog[name].rows = written.select(pl.len()).collect().item()
        write_whole(folder / MANIFEST, _MANIFEST.dump_json(manifest))
        sync(folder.parent)
        link = folder.with_suffix(".link")
        link.symlink_to(f"{SNAPSHOTS}{os.sep}{folder.name}")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    link.replace(store / CURRENT)
    sync(store)
