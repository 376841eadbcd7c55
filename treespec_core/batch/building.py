"""The third operation: build these files' trees, into the store or into a folder of the user's."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import polars as pl
from lxml import etree

from treespec_core.batch.documents import Built, Trees, originals
from treespec_core.batch.pool import WORKER_DIED, choose_workers, in_batches, in_workers
from treespec_core.batch.progress import Progress, no_progress
from treespec_core.build.changes import Changes
from treespec_core.build.edits import with_edits
from treespec_core.errors import TreespecError, suggest
from treespec_core.sources.files import Shape, usual_shape
from treespec_core.spec.columns import TREE
from treespec_core.spec.schema import Schema
from treespec_core.store.snapshots import (
    Snapshot,
    TreeInfo,
    folder_of,
    manifest_of,
    table_path,
    with_layouts,
)
from treespec_core.store.store import Folder, Store, open_store
from treespec_core.store.trees import document_paths

Wanted = list[tuple[str, TreeInfo]]
Build = Callable[[Mapping[str, Shape]], Iterator[Built]]
Save = Callable[[str, TreeInfo, bytes], None]


@dataclass
class BuildReport:
    built: dict[str, int] = field(default_factory=dict)
    """Key to the bytes written."""
    removed: list[str] = field(default_factory=list)
    """Keys that have no tree, since all their rows lost or they are no longer in the store."""
    failed: dict[str, str] = field(default_factory=dict)
    changes: Changes | None = None
    """If it was built from edited tables."""


def trees_behind(store: Store) -> list[str]:
    snapshot = store.snapshot()
    return store.trees.behind(manifest_of(snapshot).trees) if snapshot else []


def build_trees(
    store: Store, keys: Iterable[str], *, workers: int | None = 1, progress: Progress = no_progress
) -> BuildReport:
    """Brings the keys' documents in the store's own folder of trees up to its snapshot."""
    with store.in_use():
        snapshot = open_store(store.folder)
        trees, keys = manifest_of(snapshot).trees, sorted(keys)
        store.trees.start()
        removed = [key for key in keys if key not in trees]
        for key in removed:
            store.trees.remove(key)
        is_horizontal = snapshot.spec.batching.concat == "horizontal"
        build = partial(_originals, store.folder) if is_horizontal else _from(snapshot).build
        wanted = [(key, trees[key]) for key in keys if key in trees]
        report = _build(build, store.trees.write, wanted, workers, progress)
    report.removed = removed
    return report


def rebuild(
    out: Folder,
    to: Folder,
    *,
    original: bool = False,
    tables: Folder | None = None,
    workers: int | None = 1,
    progress: Progress = no_progress,
) -> BuildReport:
    store, to = Store.open(out), Path(to).resolve()
    if to.is_file():
        raise TreespecError(f"{to} is a file; name a folder for the documents")

    def write(build: Build, wanted: Wanted, save: Callable[..., None] = _save) -> BuildReport:
        _refuse_to_replace_sources(store, (to / tree.path for _, tree in wanted))
        return _build(build, partial(save, to), wanted, workers, progress)

    if original and tables:
        raise TreespecError("--original does not read the combined tables, so it takes no --tables")
    if original:
        with store.in_use():
            files = [receipt.result for receipt in store.ledger().good()]
            paths = document_paths(file.key for file in files)
            wanted = [(f.key, TreeInfo("", paths[f.key], f.shape, f.content_size)) for f in files]
            return write(partial(_originals, store.folder), wanted)
    snapshot = open_store(out)
    if snapshot.spec.batching.concat == "horizontal":
        raise TreespecError(
            "rows joined by horizontal concat belong to no one file; use --original"
        )
    if not tables:
        return write(_from(snapshot).build, list(manifest_of(snapshot).trees.items()))
    with tempfile.TemporaryDirectory() as folder:
        wanted, changes = _apply_edits(snapshot, Path(tables), Path(folder))
        report = write(_from(snapshot, Path(folder)).build, wanted, _save_checked)
    return replace(report, changes=changes)


def _refuse_to_replace_sources(store: Store, paths: Iterable[Path]) -> None:
    if not (existing := {path.resolve() for path in paths if path.exists()}):
        return
    for state in store.ledger().states.values():
        if (source := Path(state.latest.result.file.location).resolve()) in existing:
            raise TreespecError(f"that would replace the source file {source}; choose another --to")


def _from(snapshot: Snapshot, folder: Path | None = None) -> Trees:
    columns = {name: info.columns for name, info in snapshot.catalog.items()}
    return Trees(snapshot.spec, folder or folder_of(snapshot), columns, folder is not None)


def _originals(folder: Path, shapes: Mapping[str, Shape]) -> Iterator[Built]:
    store = Store(folder)
    ledger = store.ledger()
    return originals(store, ledger.segments, [each for each in ledger.good() if each.key in shapes])


def _apply_edits(snapshot: Snapshot, edits: Path, folder: Path) -> tuple[Wanted, Changes]:
    schema, edited = Schema(snapshot.spec), {}
    for path in edits.glob("*.parquet"):
        if path.stem not in snapshot.catalog:
            raise TreespecError(f"{path} names no table{suggest(path.stem, schema.tables)}")
        if path.stem in schema.tables:
            try:
                edited[path.stem] = pl.read_parquet(path.read_bytes())
            except pl.exceptions.PolarsError:
                raise TreespecError(f"{path} is not Parquet; save it with write_parquet") from None
    if not edited:
        raise TreespecError(f"{edits} has no table; save each edited one there as <table>.parquet")
    stored = {name: with_layouts(snapshot, name) for name in schema.tables}
    frames, changes = with_edits(schema, snapshot.catalog, stored, edited)
    for name, frame in frames.items():
        frame.write_parquet(table_path(folder, name), row_group_size=10_000)
    known = manifest_of(snapshot).trees
    keys = frames[schema.root.name][TREE].unique().sort().to_list()
    paths = document_paths({*known, *keys})
    trees = (known.get(key) or TreeInfo("", paths[key], usual_shape(key), 0) for key in keys)
    return list(zip(keys, trees, strict=True)), changes


def _build(
    build: Build, save: Save, wanted: Wanted, workers: int | None, progress: Progress
) -> BuildReport:
    workers = choose_workers(workers, sum(tree.source_size for _, tree in wanted))
    batches = in_batches(wanted, lambda item: item[1].source_size, workers)
    report = BuildReport()
    progress("build", 0, len(wanted))
    work = partial(_build_batch, build, save)
    for _, done in in_workers(
        work, batches, workers, lambda item: BuildReport(failed={item[0]: WORKER_DIED})
    ):
        report.built |= done.built
        report.failed |= done.failed
        progress("build", len(report.built) + len(report.failed), len(wanted))
    return report


def _build_batch(build: Build, save: Save, wanted: Wanted) -> BuildReport:
    trees, report = dict(wanted), BuildReport()
    for built in build({key: tree.shape for key, tree in wanted}):
        try:
            if built.error:
                raise TreespecError(built.error)
            save(built.key, trees[built.key], built.document)
            report.built[built.key] = len(built.document)
        except TreespecError as error:
            report.failed[built.key] = str(error)
    return report


def _save(folder: Path, key: str, tree: TreeInfo, document: bytes) -> None:
    path = folder / tree.path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(document)


def _save_checked(folder: Path, key: str, tree: TreeInfo, document: bytes) -> None:
    """Markup that a user has typed into a cell may be broken."""
    try:
        if tree.shape == "xml":
            etree.fromstring(document, etree.XMLParser(huge_tree=True, collect_ids=False))
    except etree.XMLSyntaxError as error:
        raise TreespecError(f"an edited cell of type xml is not well-formed: {error.msg}") from None
    _save(folder, key, tree, document)
