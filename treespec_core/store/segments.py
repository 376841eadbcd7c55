"""Segments: the staged rows of a batch of files, written once and never changed."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from treespec_core.combine.membership import among
from treespec_core.spec.columns import ID, PARENT_ID, file_column
from treespec_core.store.blobs import SEGMENTS, Blob, Blobs, BlobWriter, scan_files
from treespec_core.store.disk import fresh_name
from treespec_core.store.ordered_scan import in_chains, merged
from treespec_core.store.receipts import Receipt


@dataclass(frozen=True)
class Part:
    blob: Blob
    first_key: str
    last_key: str
    spans: dict[str, tuple[int, int]] = field(default_factory=dict, compare=False)
    """If its rows are all of one file, the lowest and highest `_id` and `_parent_id`."""


@dataclass
class Segment:
    names: list[str]
    """What receipts call it. A segment that was merged from others answers to all their names."""
    plan_hash: str = ""
    files: int = 0
    """How many files it has rows of."""
    source_bytes: int = 0
    parts: dict[str, list[Part]] = field(default_factory=dict)
    """Each table's files. A large batch has several, so that it is never all in memory."""

    @property
    def id(self) -> str:
        return min(blob.name for blob in self.blobs())

    def blobs(self) -> list[Blob]:
        return [part.blob for parts in self.parts.values() for part in parts]


class SegmentWriter:
    def __init__(self, writer: BlobWriter) -> None:
        self.blob_writer, self.name = writer, fresh_name()
        self.parts: dict[str, list[Part]] = {}
        self._keys: dict[Part, set[str]] = {}

    def add(self, table: str, rows: pl.DataFrame) -> None:
        """Takes more of a table's rows, in file order."""
        if rows.height:
            self.parts.setdefault(table, []).append(self._write(table, rows))

    def adopt(self, parts: Mapping[str, Sequence[Part]]) -> None:
        """Takes the next rows of one file, which another writer has written."""
        for table, own in parts.items():
            self.blob_writer.take_back([part.blob for part in own])
            self.parts.setdefault(table, []).extend(own)
            self._keys |= {part: {part.first_key} for part in own}

    def clear(self) -> None:
        self.blob_writer.discard([part.blob for part in self._keys])
        self.parts, self._keys = {}, {}

    def rows_of(self, receipts: Sequence[Receipt]) -> "SegmentRows":
        """Returns the rows so far of some of its files, before their receipts are committed."""
        files = len({key for keys in self._keys.values() for key in keys})
        segment = Segment([self.name], files=files, parts=self.parts)
        here = [replace(receipt, segment=self.name) for receipt in receipts]
        return SegmentRows(self.blob_writer.blobs, {self.name: segment}, here)

    def finish(self, receipts: Sequence[Receipt]) -> Segment | None:
        """Takes out the rows of files that failed halfway. Returns None if no row is left."""
        with_rows = [receipt for receipt in receipts if receipt.result.rows]
        good = {receipt.key for receipt in with_rows}
        parts = {
            table: kept
            for table, parts in self.parts.items()
            if (kept := [each for part in parts for each in self._keep_only(good, table, part)])
        }
        if not parts:
            return None
        names = sorted({receipt.segment for receipt in with_rows})
        size = sum(receipt.result.content_size for receipt in with_rows)
        return Segment(names, with_rows[0].plan_hash, len(good), size, parts)

    def _write(self, table: str, rows: pl.DataFrame) -> Part:
        keys = set(rows[file_column(table)].unique())
        blob = self.blob_writer.frame(SEGMENTS, rows, compression="lz4", statistics=False)
        ids = [rows[name] for name in (ID, PARENT_ID) if name in rows and len(keys) == 1]
        spans: Any = {each.name: (each.min(), each.max()) for each in ids if each.count()}
        self._keys[part := Part(blob, min(keys), max(keys), spans)] = keys
        return part

    def _keep_only(self, good: set[str], table: str, part: Part) -> Iterator[Part]:
        if self._keys[part] <= good:
            yield part
            return
        if not self._keys[part].isdisjoint(good):
            rows = self.blob_writer.blobs.scan([part.blob])
            yield self._write(table, rows.filter(pl.col(file_column(table)).is_in(good)).collect())
        self.blob_writer.discard([part.blob])


class SegmentRows:
    """The rows that some good receipts point to."""

    def __init__(
        self, blobs: Blobs, segments: Mapping[str, Segment], receipts: Sequence[Receipt]
    ) -> None:
        """`segments` has each segment under each of its names."""
        self._blobs = blobs
        by_segment: dict[str, list[Receipt]] = {}
        for receipt in (receipt for receipt in receipts if receipt.result.rows):
            by_segment.setdefault(receipt.segment, []).append(receipt)
        found: dict[int, tuple[Segment, list[Receipt]]] = {}
        for name, own in by_segment.items():
            found.setdefault(id(segments[name]), (segments[name], []))[1].extend(own)
        self._segments = list(found.values())

    def scan(self, table: str, schema: pl.Schema, ids: pl.Series | None = None) -> pl.LazyFrame:
        """Returns the rows in the order of their files' keys.

        With `ids`, only the rows that have one of them in the column of that name.
        """
        options = {"schema": schema, "missing_columns": "insert", "extra_columns": "ignore"}
        chains = [
            pl.concat(self._blobs.scan(each.blobs, **options).filter(each.test) for each in chain)
            for chain in in_chains(self._shares(table, ids), lambda share: share.bounds)
        ]
        if ids is not None:
            chains = [among(rows, ids) for rows in chains]
        return merged(chains, [file_column(table)]) if chains else pl.LazyFrame(schema=schema)

    def read(self, table: str) -> pl.DataFrame:
        """Returns the rows with whatever columns they were staged with."""
        frames = list(self.pieces(table))
        if not frames:
            return pl.DataFrame()
        rows = pl.concat(frames, how="diagonal_relaxed")
        return rows.sort(file_column(table), maintain_order=True)

    def pieces(self, table: str) -> Iterator[pl.DataFrame]:
        """Yields the rows part by part, as they were staged. They are in order within a segment."""
        for share in self._shares(table):
            for blob in share.blobs:
                yield scan_files(self._blobs.path(blob)).filter(share.test).collect()

    def _shares(self, table: str, ids: pl.Series | None = None) -> Iterator["_Share"]:
        for segment, receipts in self._segments:
            keys = sorted(receipt.key for receipt in receipts if receipt.result.rows.get(table))
            parts = [part for part in segment.parts.get(table, ()) if _may_hold(part, keys, ids)]
            is_whole = len(receipts) >= segment.files
            test = pl.lit(True) if is_whole else pl.col(file_column(table)).is_in(keys)
            if parts:
                yield _Share([part.blob for part in parts], test, (keys[0], keys[-1]))


@dataclass(frozen=True)
class _Share:
    """The wanted rows of one table in one segment."""

    blobs: list[Blob]
    test: pl.Expr
    bounds: tuple[str, str]


def _may_hold(part: Part, keys: Sequence[str], ids: pl.Series | None) -> bool:
    if (
        ids is not None
        and ids.name in part.spans
        and not ids.is_between(*part.spans[ids.name]).any()
    ):
        return False
    return bisect_left(keys, part.first_key) < bisect_right(keys, part.last_key)
