"""Segments: the staged rows of a batch of files, written once and never changed."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from treespec_core.errors import StoreError
from treespec_core.spec.columns import file_column
from treespec_core.store.disk import fresh_name, sync, write_whole, writing
from treespec_core.store.receipts import Receipt

RECEIPTS = "receipts.json"


@dataclass(frozen=True)
class Part:
    name: str
    first_key: str
    last_key: str


@dataclass
class Segment:
    parts: dict[str, list[Part]] = field(default_factory=dict)
    """Each table's files. A large batch has several, so that it is never all in memory."""
    receipts: list[Receipt] = field(default_factory=list)


_SEGMENT = TypeAdapter(Segment)


def read_segment(folder: Path) -> Segment | None:
    """Returns None if the segment's writer has not finished, or never will."""
    try:
        segment = _SEGMENT.validate_json((folder / RECEIPTS).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError:
        raise StoreError(f"{folder / RECEIPTS} is damaged; restore it from a backup") from None
    for receipt in segment.receipts:
        receipt.segment = folder.name
    return segment


class SegmentWriter:
    def __init__(self, segments: Path) -> None:
        self._folder = segments / fresh_name()
        self._segment = Segment()
        self._keys: dict[Part, set[str]] = {}

    def add(self, table: str, rows: pl.DataFrame) -> None:
        self._folder.mkdir(exist_ok=True)
        keys = set(rows[file_column(table)].unique())
        part = Part(f"{table}.{len(self._keys)}.parquet", min(keys), max(keys))
        _write_part(rows, self._folder / part.name)
        self._segment.parts.setdefault(table, []).append(part)
        self._keys[part] = keys

    def commit(self, receipts: Sequence[Receipt]) -> None:
        """Completes the segment, after taking out the rows of files that failed halfway."""
        if not receipts:
            self.discard()
            return
        good = {receipt.key for receipt in receipts if receipt.result.rows}
        for table, parts in self._segment.parts.items():
            parts[:] = [part for part in parts if self._keep_only(good, table, part)]
        for receipt in receipts:
            receipt.segment = self._folder.name
        self._segment.receipts = list(receipts)
        self._folder.mkdir(exist_ok=True)
        write_whole(
            self._folder / RECEIPTS, _SEGMENT.dump_json(self._segment, exclude_defaults=True)
        )
        sync(self._folder.parent)

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _keep_only(self, good: set[str], table: str, part: Part) -> bool:
        path, keys = self._folder / part.name, self._keys[part]
        if keys.isdisjoint(good):
            path.unlink()
            return False
        if not keys <= good:
            rows = pl.read_parquet(path.read_bytes())
            _write_part(rows.filter(pl.col(file_column(table)).is_in(good)), path)
        sync(path)
        return True


def _write_part(rows: pl.DataFrame, path: Path) -> None:
    with writing(path):
        rows.write_parquet(path, compression="lz4", statistics=False)


@dataclass
class SegmentRows:
    """The rows that some good receipts point to. The receipts are in the order of their keys."""

    folder: Path
    segments: Mapping[str, Segment]
    receipts: Sequence[Receipt]

    def scan(self, table: str, schema: pl.Schema) -> pl.LazyFrame:
        frames = []
        for keys, stretches in groupby(self._stretches(table), key=lambda stretch: stretch[0]):
            paths = [path for _, paths in stretches for path in paths]
            frame = pl.scan_parquet(
                paths,
                schema=schema,
                missing_columns="insert",
                extra_columns="ignore",
                glob=False,
                hive_partitioning=False,
            )
            frames.append(frame.filter(pl.col(file_column(table)).is_in(keys)) if keys else frame)
        return pl.concat(frames) if frames else pl.LazyFrame(schema=schema)

    def read(self, table: str) -> pl.DataFrame:
        """Returns the rows with whatever columns they were staged with."""
        frames = [
            pl.read_parquet(path.read_bytes()).filter(
                pl.col(file_column(table)).is_in(keys) if keys else True
            )
            for keys, paths in self._stretches(table)
            for path in paths
        ]
        return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()

    def _stretches(self, table: str) -> Iterator[tuple[list[str] | None, list[Path]]]:
        """Yields runs of files in one segment: their keys, or None for all, and their parts."""
        with_rows = (receipt for receipt in self.receipts if receipt.result.rows.get(table))
        for name, receipts in groupby(with_rows, key=lambda receipt: receipt.segment):
            segment, keys = self.segments[name], [receipt.key for receipt in receipts]
            in_segment = sum(bool(each.result.rows.get(table)) for each in segment.receipts)
            paths = [
                self.folder / name / part.name
                for part in segment.parts[table]
                if part.first_key <= keys[-1] and keys[0] <= part.last_key
            ]
            yield None if len(keys) == in_segment else keys, paths
