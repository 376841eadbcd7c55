"""Snapshots: one consistent set of combined tables."""

import shutil
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import TypeAdapter

from treespec_core.sources.source_file import DocumentShape
from treespec_core.spec.catalog import Catalog, RejectedColumn, UnmappedPath
from treespec_core.spec.columns import FILE, FOR_REBUILDING, LAYOUT, REPORT_SCHEMAS, TREE
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.derived import DerivedTables, StepResults
from treespec_core.store.disk import fresh_name, hold_shared, sync, write_whole, writing

MANIFEST = "manifest.json"
CURRENT = "tables"
SNAPSHOTS = "snapshots"
_LAYOUTS = "layouts"
_ROW = "_row"


@dataclass(frozen=True)
class SavedSpec:
    data: dict[str, Any]
    folder: str

    @staticmethod
    def of(spec: TreeSpec) -> "SavedSpec":
        """Leaves out the destinations and what is fetched, which may hold passwords."""
        data = {k: v for k, v in spec.to_dict().items() if k not in ("destinations", "fetch")}
        return SavedSpec(data, str(spec.folder))

    def load(self) -> TreeSpec:
        return TreeSpec.from_saved(self.data, self.folder)


@dataclass(frozen=True)
class TreeInfo:
    fingerprint: str
    path: str
    """Where its document goes, below a folder of trees."""
    shape: DocumentShape
    source_size: int


@dataclass
class Manifest:
    id: str
    """A hash of everything that the tables depend on."""
    files_hash: str
    """A hash of the source files' versions alone."""
    spec: SavedSpec
    plan_hash: str
    catalog: Catalog
    trees: dict[str, TreeInfo]
    unmapped: list[UnmappedPath] = field(default_factory=list)
    rejects: list[RejectedColumn] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Files whose rows could not be brought up to this spec, and why."""
    segments: list[str] = field(default_factory=list)
    """The segments that held the files' rows. If one is missing, the store is damaged."""
    names: dict[str, dict[str, str]] = field(default_factory=dict)
    """By table and staged name, what earlier snapshots called the columns that are not fields."""

    @property
    def published_names(self) -> dict[str, dict[str, str]]:
        """`names`, with those of this snapshot added."""
        return self.names | {
            table: self.names.get(table, {})
            | {each.staged: each.name for each in info.columns if each.staged and not each.is_field}
            for table, info in self.catalog.items()
            if info.kind == "node"
        }


_MANIFEST = TypeAdapter(Manifest)


class Snapshot:
    """The tables of a store at one moment. Later runs do not change or remove them."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.store_folder = folder, folder.parent.parent
        lease = hold_shared(folder / MANIFEST)
        self.close = weakref.finalize(self, lease.close)
        self.manifest = _MANIFEST.validate_json((folder / MANIFEST).read_bytes())

    @property
    def id(self) -> str:
        """Changes whenever the tables do."""
        return self.manifest.id

    @cached_property
    def spec(self) -> TreeSpec:
        return self.manifest.spec.load()

    @property
    def catalog(self) -> Catalog:
        """Each table's columns, keys and counts."""
        return self.manifest.catalog

    @property
    def trees(self) -> dict[str, TreeInfo]:
        """By key, the files that have a tree."""
        return self.manifest.trees

    def tables(self) -> dict[str, pl.LazyFrame]:
        """Returns every table, with `_rejects` and `_unmapped` if they have rows."""
        return {
            name: self.table(name)
            for name, info in self.catalog.items()
            if info.rows or name not in REPORT_SCHEMAS
        }

    def table(self, name: str) -> pl.LazyFrame:
        return _published(_scan_held(_parts(self.folder, name)[0]))

    def derived_tables(self) -> dict[str, pl.LazyFrame]:
        """Returns the results of pipeline steps, except any made from other tables."""
        results = self.step_results()
        behind = results.behind()
        return {name: each.rows for name, each in results.saved.items() if name not in behind}

    def step_results(self) -> StepResults:
        return StepResults(DerivedTables(self.store_folder), self.id)

    def with_layouts(self, table: str) -> pl.LazyFrame:
        """Returns a whole table, with the columns that rebuilding needs."""
        layouts = _scan_held(_parts(self.folder, table)[1]).select(_for_rebuilding())
        return pl.concat([self.table(table), layouts], how="horizontal")


def table_path(folder: Path, table: str) -> Path:
    return folder / f"{table}.parquet"


def rows_of_trees(folder: Path, table: str, keys: Sequence[str]) -> pl.LazyFrame:
    """Returns the rows of a snapshot's table that are in these trees, with their layouts."""
    cells, layouts = (_scan(path).with_row_index(_ROW) for path in _parts(folder, table))
    own = in_trees(layouts, keys).select(_ROW, _for_rebuilding()).collect()
    rows = _published(cells).filter(pl.col(_ROW).is_in(own[_ROW].implode())).collect()
    return rows.drop(_ROW).hstack(own.drop(_ROW)).lazy()


def in_trees(rows: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    tree = pl.col(TREE if TREE in rows.collect_schema() else FILE)
    # The range is what lets Parquet's statistics skip the rows of other batches.
    return rows.filter(tree.is_between(pl.lit(min(keys)), pl.lit(max(keys))), tree.is_in(keys))


def _parts(folder: Path, table: str) -> tuple[Path, Path]:
    """Returns the files of a table's cells and layouts. Version 0.1.0 had both in one."""
    if not (folder / CURRENT).exists():
        return table_path(folder, table), table_path(folder, table)
    return table_path(folder / CURRENT, table), table_path(folder / _LAYOUTS, table)


def _for_rebuilding() -> pl.selectors.Selector:
    return pl.selectors.by_name(FOR_REBUILDING, require_all=False)


def _published(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Layouts hold the content that the spec leaves out, so they stay inside the store."""
    return rows.drop(_for_rebuilding())


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _scan_held(path: Path) -> pl.LazyFrame:
    """Polars keeps the file open, so the frame outlives the snapshot's clean-up."""
    with path.open("rb") as file:
        return pl.scan_parquet(file)


def current_folder(store: Path) -> Path | None:
    link = store / CURRENT
    return store.joinpath(*link.readlink().parts[:2]) if link.is_symlink() else None


def publish(
    store: Path,
    tables: Mapping[str, pl.LazyFrame],
    manifest: Manifest,
    group_rows: Mapping[str, int],
) -> None:
    """Writes a snapshot, fills in its catalog's row counts, and then makes it the current one."""
    folder = store / SNAPSHOTS / fresh_name()
    try:
        for part in (CURRENT, _LAYOUTS):
            (folder / part).mkdir(parents=True)
        for name, frame in tables.items():
            manifest.catalog[name].rows = _write_table(folder, name, frame, group_rows.get(name))
        for part in (CURRENT, _LAYOUTS):
            sync(folder / part)
        write_whole(folder / MANIFEST, _MANIFEST.dump_json(manifest))
        sync(folder.parent)
        link = folder.with_suffix(".link")
        link.symlink_to(Path(SNAPSHOTS, folder.name, CURRENT))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    link.replace(store / CURRENT)
    sync(store)


def _write_table(folder: Path, table: str, rows: pl.LazyFrame, group_rows: int | None) -> int:
    """Writes the cells and the layouts in one pass and in one order. Returns the row count."""
    cells, layouts = _parts(folder, table)
    parts = {cells: _published(rows)}
    if LAYOUT in rows.collect_schema():
        rows = rows.cache()
        parts = {cells: _published(rows), layouts: rows.select(FILE, _for_rebuilding())}
    sinks = [
        part.sink_parquet(path, compression_level=1, row_group_size=group_rows, lazy=True)
        for path, part in parts.items()
    ]
    with writing(cells):
        pl.collect_all(sinks, engine="streaming")
    for path in parts:
        sync(path)
    count: int = _scan(cells).select(pl.len()).collect().item()
    return count
