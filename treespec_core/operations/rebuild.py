"""The third operation: build these files' trees, into the store or into a folder of the user's."""

import errno
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import polars as pl
from lxml import etree

from treespec_core.build.edit_counts import Changes
from treespec_core.build.edits import with_edits
from treespec_core.errors import TreespecError
from treespec_core.operations.built_documents import Built, Trees, originals
from treespec_core.operations.edited_tables import read_edits, refuse_outdated
from treespec_core.operations.isolation import describe, each_alone
from treespec_core.operations.workers import WORKER_DIED, choose_workers, in_batches, in_workers
from treespec_core.progress import Progress, no_progress
from treespec_core.sources.source_file import DocumentShape, usual_shape
from treespec_core.sources.storage import real_location
from treespec_core.spec.columns import TREE
from treespec_core.spec.schema import Schema
from treespec_core.store.exports import ExportFolder
from treespec_core.store.snapshots import (
    Snapshot,
    TreeInfo,
    folder_of,
    manifest_of,
    table_path,
    with_layouts,
)
from treespec_core.store.store import Folder, Store, open_store
from treespec_core.store.tree_folder import document_paths

Wanted = list[tuple[str, TreeInfo]]
Build = Callable[[Mapping[str, DocumentShape]], Iterator[Built]]
Save = Callable[[str, TreeInfo, bytes], None]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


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
        for key, tree in wanted:
            store.trees.vacate(key, tree)
        report = _build(build, store.trees.write, wanted, workers, progress)
    report.removed = removed
    return report


def rebuild(
    out: Folder,
    to: Folder,
    *,
    original: bool = False,
    tables: Folder | None = None,
    fresh: bool = False,
    force: bool = False,
    workers: int | None = 1,
    progress: Progress = no_progress,
) -> BuildReport:
    """Writes each file's document below `to`.

    `fresh` vouches that `tables` were read after the last run. `force` replaces files that were
    edited or that Treespec did not write, though never a source file.
    """
    store, to = Store.open(out), Path(to).resolve()
    if to.is_file():
        raise TreespecError(f"{to} is a file; name a folder for the documents")

    def write(build: Build, wanted: Wanted, save: Callable[..., None] = _save) -> BuildReport:
        target = ExportFolder(store.folder, to)
        _refuse_to_replace_sources(store, [f"{to}/{tree.path}" for _, tree in wanted])
        if not force:
            _refuse_to_replace_others(target, build, wanted, workers)
        report = _build(build, partial(save, target), wanted, workers, progress)
        target.compact()
        return report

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
    edited = read_edits(snapshot, Path(tables))
    if not fresh:
        refuse_outdated(store, snapshot, Path(tables), edited)
    with tempfile.TemporaryDirectory() as folder:
        wanted, changes = _apply_edits(snapshot, edited, Path(folder))
        report = write(_from(snapshot, Path(folder)).build, wanted, _save_checked)
    return replace(report, changes=changes)


def _refuse_to_replace_sources(store: Store, paths: list[str]) -> None:
    if not (existing := {real_location(path) for path in filter(os.path.exists, paths)}):
        return
    for state in store.ledger().states.values():
        if (source := real_location(state.latest.result.file.location)) in existing:
            raise TreespecError(f"that would replace the source file {source}; choose another --to")


def _refuse_to_replace_others(
    target: ExportFolder, build: Build, wanted: Wanted, workers: int | None
) -> None:
    """A file that is the same as its new document is no obstacle, whoever wrote it."""
    foreign = target.foreign([tree.path for _, tree in wanted])
    doubtful = {key: tree for key, tree in wanted if tree.path in foreign}
    report = _build(build, partial(_compare, target), list(doubtful.items()), workers, no_progress)
    if keys := sorted(report.failed):
        more = f" and {len(keys) - 1:,} more" if keys[1:] else ""
        raise TreespecError(
            f"that would replace {target.folder / doubtful[keys[0]].path}{more}, which was edited "
            "or was not written from this store; choose another --to, or add --force"
        )


def _compare(target: ExportFolder, key: str, tree: TreeInfo, document: bytes) -> None:
    if not target.holds(tree.path, document):
        raise TreespecError("it differs")


def _from(snapshot: Snapshot, folder: Path | None = None) -> Trees:
    columns = {name: info.columns for name, info in snapshot.catalog.items()}
    return Trees(snapshot.spec, folder or folder_of(snapshot), columns, folder is not None)


def _originals(folder: Path, shapes: Mapping[str, DocumentShape]) -> Iterator[Built]:
    store = Store(folder)
    ledger = store.ledger()
    return originals(store, ledger.segments, [each for each in ledger.good() if each.key in shapes])


def _apply_edits(
    snapshot: Snapshot, edited: Mapping[str, pl.DataFrame], folder: Path
) -> tuple[Wanted, Changes]:
    schema = Schema(snapshot.spec)
    stored = {name: with_layouts(snapshot, name) for name in schema.tables}
    frames, changes = with_edits(schema, snapshot.catalog, stored, edited)
    for name, frame in frames.items():
        frame.write_parquet(table_path(folder, name), row_group_size=10_000)
    known = manifest_of(snapshot).trees
    keys = frames[schema.root.name][TREE].unique().sort().to_list()
    paths = document_paths({*known, *keys})
    trees = (known.get(key) or TreeInfo("", paths[key], usual_shape(key), 0) for key in keys)
    # An added document may take the path that another had.
    wanted = [(key, replace(tree, path=paths[key])) for key, tree in zip(keys, trees, strict=True)]
    return wanted, changes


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
    for built in each_alone(lambda keys: build({key: trees[key].shape for key in keys}), [*trees]):
        try:
            if built.error:
                raise TreespecError(built.error)
            save(built.key, trees[built.key], built.document)
            report.built[built.key] = len(built.document)
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _NO_ROOM:
                raise
            report.failed[built.key] = describe(error)
    return report


def _save(target: ExportFolder, key: str, tree: TreeInfo, document: bytes) -> None:
    target.write(tree.path, document)


def _save_checked(target: ExportFolder, key: str, tree: TreeInfo, document: bytes) -> None:
    """Markup that a user has typed into a cell may be broken."""
    try:
        if tree.shape == "xml":
            etree.fromstring(document, etree.XMLParser(huge_tree=True, collect_ids=False))
    except etree.XMLSyntaxError as error:
        raise TreespecError(f"an edited cell of type xml is not well-formed: {error.msg}") from None
    _save(target, key, tree, document)
