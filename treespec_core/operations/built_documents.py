"""Builds files' documents: as the combined tables have them, or as they were."""

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import TypeVar

import polars as pl

from treespec_core.build.cells import marked_as_read, unmarked
from treespec_core.build.document_writer import DocumentWriter
from treespec_core.build.row_index import RowIndex
from treespec_core.build.row_windows import RowWindows
from treespec_core.combine.align import Aligned, Scan
from treespec_core.errors import TreespecError
from treespec_core.flatten.results import Flattened
from treespec_core.operations.workers import in_batches
from treespec_core.sources.source_file import DocumentShape
from treespec_core.spec.catalog import ColumnInfo
from treespec_core.spec.columns import FILE, LINE
from treespec_core.spec.extensions import build_hooks
from treespec_core.spec.hooks import has_hooks
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.blobs import scan_files
from treespec_core.store.disk import writing
from treespec_core.store.ledger import Ledger
from treespec_core.store.receipts import Receipt
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.store import Store
from treespec_core.store.stored_tables import in_trees

T = TypeVar("T")

LARGE_BYTES = 32 * 2**20
"""The document of a larger source file is written while its rows are read."""
WINDOW_BYTES = 16 * 2**20
_PIECES_IN_A_CHUNK = 64


@dataclass(frozen=True)
class Built:
    key: str
    chunks: Iterable[bytes] = ()
    """Those of a large document are built as they are taken, once, and so may raise."""
    error: str | None = None
    root_line: int | None = None
    """The line on which the root element was in the source."""


def _write_all(
    spec: TreeSpec,
    frames: Mapping[str, pl.LazyFrame],
    columns: Mapping[str, Sequence[ColumnInfo]],
    shapes: Mapping[str, DocumentShape],
    source_bytes: int,
    is_edited: bool = False,
) -> Iterator[Built]:
    schema = Schema(spec)
    index = RowIndex(schema, columns, build_hooks(spec))
    writer = DocumentWriter(index, spec.batching.format, is_edited)
    # A new name has to be checked against all its siblings.
    may_rename = spec.meta.hooks and any(table.name_fields for table in schema.tables.values())

    def streamed(key: str, shape: DocumentShape) -> Iterator[bytes]:
        with tempfile.TemporaryDirectory(prefix="treespec-") as folder, writing(Path(folder)):
            count = math.ceil(source_bytes / WINDOW_BYTES)
            pieces = writer.stream(key, shape, RowWindows(index, frames, key, count, Path(folder)))
            while some := list(islice(pieces, _PIECES_IN_A_CHUNK)):
                yield "".join(some).encode()

    if len(shapes) == 1 and source_bytes > LARGE_BYTES and not (is_edited or may_rename):
        [(key, shape)] = shapes.items()
        line = frames[schema.root.name].select(pl.min(LINE)).collect().item()
        yield Built(key, streamed(key, shape), root_line=line)
        return
    collected = dict(zip(frames, pl.collect_all(frames.values()), strict=True))
    index.add(collected)
    lines = dict(collected[schema.root.name].group_by(FILE).agg(pl.min(LINE)).rows())
    for key, shape in shapes.items():
        try:
            yield Built(key, [writer.document(key, shape).encode()], root_line=lines.get(key))
        except TreespecError as error:
            yield Built(key, error=str(error))


def _large_ones_alone(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    for is_large, group in groupby(items, lambda item: size(item) > LARGE_BYTES):
        alike = list(group)
        yield from ([item] for item in alike) if is_large else in_batches(alike, size, 1)


@dataclass(frozen=True)
class Trees:
    """Builds from a snapshot's tables, or from a folder of edited ones."""

    snapshot: Snapshot
    edited: Path | None = None

    def build(self, shapes: Mapping[str, DocumentShape]) -> Iterator[Built]:
        for keys in _large_ones_alone(shapes, self._size):
            yield from self._together({key: shapes[key] for key in keys})

    def _size(self, key: str) -> int:
        return 0 if self.edited else self.snapshot.trees[key].source_size

    def _together(self, shapes: Mapping[str, DocumentShape]) -> Iterator[Built]:
        spec, frames = self.snapshot.spec, {}
        hooks = build_hooks(spec)
        columns = {name: info.columns for name, info in self.snapshot.catalog.items()}
        for name, table in Schema(spec).tables.items():
            rows = self._rows(name, list(shapes))
            if has_hooks(hooks, table.node, "on_flatten"):
                # The hook may have changed any cell, and a tree shows what the table has.
                rows = unmarked(rows)
            elif not self.edited:
                rows = marked_as_read(rows, columns[name])
            frames[name] = rows
        size = sum(map(self._size, shapes))
        return _write_all(spec, frames, columns, shapes, size, self.edited is not None)

    def _rows(self, table: str, keys: Sequence[str]) -> pl.LazyFrame:
        if self.edited:
            return in_trees(scan_files(self.edited / f"{table}.parquet"), keys)
        return self.snapshot.with_layouts(table, keys)


def originals_of(store: Store, shapes: Mapping[str, DocumentShape]) -> Iterator[Built]:
    ledger = store.ledger()
    return originals(store, ledger, [each for each in ledger.good() if each.key in shapes])


def originals(store: Store, ledger: Ledger, receipts: Sequence[Receipt]) -> Iterator[Built]:
    """Builds each file with the spec that flattened it."""
    ordered = sorted(receipts, key=lambda receipt: (receipt.plan_hash, receipt.key))
    for plan, same_plan in groupby(ordered, key=lambda receipt: receipt.plan_hash):
        spec = store.plan(plan)
        for batch in _large_ones_alone(same_plan, lambda receipt: receipt.result.content_size):
            yield from staged_documents(spec, [r.result for r in batch], ledger.rows(batch).scan)


def staged_documents(spec: TreeSpec, files: Sequence[Flattened], scan: Scan) -> Iterator[Built]:
    aligned = Aligned(Schema(spec), files, {})
    frames = {
        name: marked_as_read(aligned.read(name, scan), own) for name, own in aligned.columns.items()
    }
    shapes, size = {each.key: each.shape for each in files}, sum(f.content_size for f in files)
    return _write_all(spec, frames, aligned.columns, shapes, size)
