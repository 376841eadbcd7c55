"""Writes each file's document into a folder of the user's."""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl
from lxml import etree

from treespec_core.build.edit_counts import Changes
from treespec_core.build.edits import with_edits
from treespec_core.errors import TreespecError
from treespec_core.operations.built_documents import Trees, originals_of
from treespec_core.operations.edited_tables import read_edits, refuse_outdated
from treespec_core.operations.saving import Build, Wanted, build_and_save
from treespec_core.progress import Progress, no_progress
from treespec_core.sources.source_file import usual_shape
from treespec_core.sources.storage import real_location
from treespec_core.spec.columns import TREE
from treespec_core.spec.schema import Schema
from treespec_core.store.exports import ExportFolder
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.store import Folder, Store, open_store
from treespec_core.store.tree_folder import TreeInfo, document_paths


@dataclass(kw_only=True)
class RebuildReport(Changes):
    """The inherited counts are those of the edits, if there were any."""

    to: str
    built: int
    failed: dict[str, str]

    @property
    def ok(self) -> bool:
        return not self.failed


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
) -> RebuildReport:
    """Writes each file's document below `to`.

    `fresh` vouches that `tables` were read after the last run. `force` replaces files that were
    edited or that Treespec did not write, though never a source file.
    """
    store, named, to = Store.open(out), str(to), Path(to).resolve()
    if to.is_file():
        raise TreespecError(f"{to} is a file; name a folder for the documents")

    def write(build: Build, wanted: Wanted, save: Callable[..., int] = _save) -> RebuildReport:
        target = ExportFolder(store.home, to)
        _refuse_to_replace_sources(store, [f"{to}/{tree.path}" for _, tree in wanted])
        if not force:
            _refuse_to_replace_others(target, build, wanted, workers)
        report = build_and_save(build, partial(save, target), wanted, workers, progress)
        target.compact()
        return RebuildReport(to=named, built=len(report.built), failed=report.failed)

    if original and tables:
        raise TreespecError("--original does not read the combined tables, so it takes no --tables")
    if original:
        files = [each.result for each in store.ledger().good() if not each.is_erased]
        paths = document_paths(file.key for file in files)
        wanted = [(f.key, TreeInfo("", paths[f.key], f.shape, f.content_size)) for f in files]
        return write(partial(originals_of, store), wanted)
    snapshot = open_store(out)
    if snapshot.spec.batching.concat == "horizontal":
        raise TreespecError(
            "rows joined by horizontal concat belong to no one file; use --original"
        )
    if not tables:
        return write(Trees(snapshot).build, list(snapshot.trees.items()))
    edited = read_edits(snapshot, Path(tables))
    if not fresh:
        refuse_outdated(store, snapshot, Path(tables), edited)
    with tempfile.TemporaryDirectory() as folder:
        wanted, changes = _apply_edits(snapshot, edited, Path(folder))
        report = write(Trees(snapshot, Path(folder)).build, wanted, _save_checked)
    return replace(report, **vars(changes))


def _refuse_to_replace_sources(store: Store, paths: list[str]) -> None:
    if not (existing := {real_location(path) for path in filter(os.path.exists, paths)}):
        return
    for state in store.ledger().states.values():
        if (source := real_location(state.latest.result.file.location)) in existing:
            raise TreespecError(f"that would replace the source file {source}; choose another --to")


def _refuse_to_replace_others(
    target: ExportFolder, build: Build, wanted: Wanted, workers: int | None
) -> None:
    """Raises if a file that this store did not write would get other content."""
    foreign = target.foreign([tree.path for _, tree in wanted])
    doubtful = {key: tree for key, tree in wanted if tree.path in foreign}
    report = build_and_save(
        build, partial(_compare, target), list(doubtful.items()), workers, no_progress
    )
    if keys := sorted(report.failed):
        more = f" and {len(keys) - 1:,} more" if keys[1:] else ""
        raise TreespecError(
            f"that would replace {target.folder / doubtful[keys[0]].path}{more}, which was edited "
            "or was not written from this store; choose another --to, or add --force"
        )


def _compare(target: ExportFolder, key: str, tree: TreeInfo, chunks: Iterable[bytes]) -> int:
    if not target.holds(tree.path, chunks):
        raise TreespecError("it differs")
    return 0


def _apply_edits(
    snapshot: Snapshot, edited: Mapping[str, pl.DataFrame], folder: Path
) -> tuple[Wanted, Changes]:
    schema = Schema(snapshot.spec)
    stored = {name: snapshot.with_layouts(name) for name in schema.tables}
    frames, changes = with_edits(schema, snapshot.catalog, stored, edited)
    for name, frame in frames.items():
        frame.write_parquet(folder / f"{name}.parquet", row_group_size=10_000)
    known = snapshot.trees
    keys = frames[schema.root.name][TREE].unique().sort().to_list()
    paths = document_paths({*known, *keys})
    shape_of = partial(usual_shape, fallback=snapshot.spec.batching.format)
    trees = (known.get(key) or TreeInfo("", paths[key], shape_of(key), 0) for key in keys)
    # An added document may take the path that another had.
    wanted = [(key, replace(tree, path=paths[key])) for key, tree in zip(keys, trees, strict=True)]
    return wanted, changes


def _save(target: ExportFolder, key: str, tree: TreeInfo, chunks: Iterable[bytes]) -> int:
    return target.write(tree.path, chunks)


def _save_checked(target: ExportFolder, key: str, tree: TreeInfo, chunks: Iterable[bytes]) -> int:
    """Saves a document unless markup that a user typed into a cell has broken it."""
    document = b"".join(chunks)
    try:
        if tree.shape == "xml":
            etree.fromstring(document, etree.XMLParser(huge_tree=True, collect_ids=False))
    except etree.XMLSyntaxError as error:
        raise TreespecError(f"an edited cell of type xml is not well-formed: {error.msg}") from None
    return _save(target, key, tree, [document])
