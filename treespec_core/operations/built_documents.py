"""Builds files' documents: as the combined tables have them, or as they were."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import polars as pl

from treespec_core.build.cells import marked_as_read, unmarked
from treespec_core.build.document_writer import DocumentWriter
from treespec_core.build.row_index import index_rows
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
from treespec_core.store.ledger import Ledger
from treespec_core.store.receipts import Receipt
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.store import Store
from treespec_core.store.stored_tables import in_trees


@dataclass(frozen=True)
class Built:
    key: str
    document: bytes = b""
    error: str | None = None
    root_line: int | None = None
    """The line on which the root element was in the source."""


def _write_all(
    spec: TreeSpec,
    frames: Mapping[str, pl.LazyFrame],
    columns: Mapping[str, Sequence[ColumnInfo]],
    shapes: Mapping[str, DocumentShape],
    is_edited: bool = False,
) -> Iterator[Built]:
    collected = dict(zip(frames, pl.collect_all(frames.values()), strict=True))
    writer = DocumentWriter(
        index_rows(Schema(spec), collected, columns, build_hooks(spec)),
        spec.batching.format,
        is_edited,
    )
    lines = dict(collected[Schema(spec).root.name].group_by(FILE).agg(pl.min(LINE)).rows())
    for key, shape in shapes.items():
        try:
            yield Built(key, writer.document(key, shape).encode(), root_line=lines.get(key))
        except TreespecError as error:
            yield Built(key, error=str(error))


@dataclass(frozen=True)
class Trees:
    """Builds from a snapshot's tables, or from a folder of edited ones."""

    snapshot: Snapshot
    edited: Path | None = None

    def build(self, shapes: Mapping[str, DocumentShape]) -> Iterator[Built]:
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
        return _write_all(spec, frames, columns, shapes, self.edited is not None)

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
        for batch in in_batches(list(same_plan), lambda receipt: receipt.result.content_size, 1):
            yield from staged_documents(spec, [r.result for r in batch], ledger.rows(batch).scan)


def staged_documents(spec: TreeSpec, files: Sequence[Flattened], scan: Scan) -> Iterator[Built]:
    aligned = Aligned(Schema(spec), files, {})
    frames = {
        name: marked_as_read(aligned.read(name, scan), own) for name, own in aligned.columns.items()
    }
    return _write_all(spec, frames, aligned.columns, {file.key: file.shape for file in files})
