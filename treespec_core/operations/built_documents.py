"""Builds files' documents: as the combined tables have them, or as they were."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Self

import polars as pl

from treespec_core.build.cells import marked_as_read, unmarked
from treespec_core.build.document_writer import DocumentWriter
from treespec_core.build.row_index import index_rows
from treespec_core.combine.align import Aligned
from treespec_core.errors import TreespecError
from treespec_core.operations.workers import in_batches
from treespec_core.sources.source_file import DocumentShape
from treespec_core.spec.catalog import ColumnInfo
from treespec_core.spec.columns import FILE, LINE
from treespec_core.spec.extensions import build_hooks
from treespec_core.spec.hooks import has_hooks
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.receipts import Receipt
from treespec_core.store.snapshots import Snapshot, in_trees, rows_of_trees, table_path
from treespec_core.store.store import Ledger, Store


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
    """Builds from a snapshot's folder, or from a folder of edited tables."""

    spec: TreeSpec
    folder: Path
    columns: Mapping[str, Sequence[ColumnInfo]]
    is_edited: bool

    @classmethod
    def of(cls, snapshot: Snapshot, edited: Path | None = None) -> Self:
        columns = {name: info.columns for name, info in snapshot.catalog.items()}
        return cls(snapshot.spec, edited or snapshot.folder, columns, edited is not None)

    def build(self, shapes: Mapping[str, DocumentShape]) -> Iterator[Built]:
        read = _edited_rows if self.is_edited else rows_of_trees
        frames, hooks = {}, build_hooks(self.spec)
        for name, table in Schema(self.spec).tables.items():
            rows = read(self.folder, name, list(shapes))
            if has_hooks(hooks, table.node, "on_flatten"):
                # The hook may have changed any cell, and a tree shows what the table has.
                rows = unmarked(rows)
            elif not self.is_edited:
                rows = marked_as_read(rows, self.columns[name])
            frames[name] = rows
        return _write_all(self.spec, frames, self.columns, shapes, self.is_edited)


def _edited_rows(folder: Path, table: str, keys: Sequence[str]) -> pl.LazyFrame:
    rows = pl.scan_parquet(table_path(folder, table), glob=False, hive_partitioning=False)
    return in_trees(rows, keys)


def originals_of(store: Store, shapes: Mapping[str, DocumentShape]) -> Iterator[Built]:
    ledger = store.ledger()
    return originals(store, ledger, [each for each in ledger.good() if each.key in shapes])


def originals(store: Store, ledger: Ledger, receipts: Sequence[Receipt]) -> Iterator[Built]:
    """Builds each file with the spec that flattened it. The caller holds the store in use."""
    ordered = sorted(receipts, key=lambda receipt: (receipt.plan_hash, receipt.key))
    for plan, same_plan in groupby(ordered, key=lambda receipt: receipt.plan_hash):
        spec = store.plan(plan)
        for batch in in_batches(list(same_plan), lambda receipt: receipt.result.content_size, 1):
            rows = ledger.rows(batch)
            aligned = Aligned(Schema(spec), [receipt.result for receipt in batch], rows.scan, {})
            shapes = {receipt.key: receipt.result.shape for receipt in batch}
            frames = {
                name: marked_as_read(frame, aligned.columns[name])
                for name, frame in aligned.frames.items()
            }
            yield from _write_all(spec, frames, aligned.columns, shapes)
