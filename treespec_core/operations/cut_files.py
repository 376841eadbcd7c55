"""Sharing one large file of JSON Lines among the workers, who flatten each piece as a file."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from treespec_core.errors import SourceError
from treespec_core.flatten.fill_levels import FillCounts
from treespec_core.flatten.pieces import Place, can_be_cut, cut, joined, joined_unmapped
from treespec_core.flatten.results import Failure, Flattened, StoredVersion
from treespec_core.operations.job import PreparedJob
from treespec_core.operations.workers import (
    BATCH_BYTES,
    WORKER_DIED,
    WORTH_A_WORKER_BYTES,
    in_order,
)
from treespec_core.sources.opening import Content, Opener
from treespec_core.sources.source_file import SourceFile, format_of
from treespec_core.sources.storage import as_it_is_now
from treespec_core.spec.columns import UNMAPPED
from treespec_core.spec.redactions import redactions
from treespec_core.store.blobs import BlobWriter
from treespec_core.store.segments import Part, SegmentWriter

WORTH_CUTTING_BYTES = 2 * WORTH_A_WORKER_BYTES


def worth_cutting(job: PreparedJob, files: Sequence[SourceFile], workers: int) -> set[SourceFile]:
    """Returns the JSON Lines that one worker would still be reading when the others are done."""
    share = max(WORTH_CUTTING_BYTES, sum(file.size for file in files) / workers)
    meta = job.spec.meta
    if workers == 1 or meta.parser or meta.validate_ or redactions(job.schema):
        return set()
    if any(field.header for field in job.schema.root.fields.values()):
        return set()
    fallback = job.spec.batching.format
    large = (f for f in files if f.size > share and format_of(f.key, fallback) == "json")
    return set(filter(_has_lines, large))


def _has_lines(file: SourceFile) -> bool:
    with suppress(SourceError), Opener() as opener, opener.open(file) as content:
        return can_be_cut(content)
    return False


@dataclass
class _FlattenedPiece:
    result: Flattened
    parts: dict[str, list[Part]]
    unmapped: list[pl.DataFrame]
    fill: FillCounts


class CutFile:
    def __init__(
        self, job: PreparedJob, file: SourceFile, writer: SegmentWriter, workers: int
    ) -> None:
        self._job, self._file, self._writer = job.for_workers(), file, writer
        self._workers = workers

    def flatten(self, stored: StoredVersion | None) -> Flattened | None:
        """Returns None if a piece fails, since only the whole file can show if that is a fault."""
        try:
            return self._flattened(stored)
        except BrokenProcessPool:
            return Flattened(self._file, failure=Failure(WORKER_DIED))
        except (SourceError, OSError):
            self._writer.clear()
            return None

    def _flattened(self, stored: StoredVersion | None) -> Flattened:
        pieces, fill, started = [], FillCounts(), time.perf_counter()
        with (
            TemporaryDirectory(prefix="treespec-") as folder,
            Opener() as opener,
            opener.open(self._file) as content,
        ):
            for piece in in_order(self._tasks(content, Path(folder), stored), self._workers):
                self._writer.adopt(piece.parts)
                fill.extend(piece.fill)
                pieces.append(piece)
            whole = joined([each.result for each in pieces])
            whole.content_hash, whole.content_size = content.hash(), content.size
        fill.note_in({whole.key: whole})
        if (unmapped := joined_unmapped([rows for p in pieces for rows in p.unmapped])).height:
            self._writer.add(UNMAPPED, unmapped)
            whole.rows[UNMAPPED] = unmapped.height
        return replace(whole, file=self._file, seconds=round(time.perf_counter() - started, 4))

    def _tasks(
        self, content: Content, folder: Path, stored: StoredVersion | None
    ) -> Iterator[Callable[[], _FlattenedPiece]]:
        """Ids run through the file, so each piece tells the next how many rows came before."""
        rounds = math.ceil(self._file.size / BATCH_BYTES / self._workers)
        size = max(self._file.size // (rounds * self._workers), WORTH_A_WORKER_BYTES)
        listening = None
        for path, line in cut(content, size, folder):
            piece = as_it_is_now(SourceFile(self._file.key, str(path), "", path.stat().st_size))
            next_listening, telling = Pipe(duplex=False)
            writer, relay = self._writer.blob_writer.apart(), _Relay(listening, telling)
            yield partial(_flatten_piece, self._job, piece, stored, writer, line, relay)
            listening = next_listening


@dataclass
class _Relay:
    listening: Connection | None
    telling: Connection

    def rows_before(self, own: int) -> int:
        before: int = self.listening.recv() if self.listening else 0
        self.tell(before + own)
        return before

    def tell(self, rows: int) -> None:
        """Only the first call counts. After the last piece there is no one to hear it."""
        with suppress(OSError), self.telling:
            self.telling.send(rows)


def _flatten_piece(
    job: PreparedJob,
    file: SourceFile,
    stored: StoredVersion | None,
    blobs: BlobWriter,
    first_line: int,
    relay: _Relay,
) -> _FlattenedPiece:
    writer, unmapped = SegmentWriter(blobs), []

    def sink(table: str, rows: pl.DataFrame) -> None:
        if table == UNMAPPED:
            unmapped.append(rows)
        else:
            writer.add(table, rows)

    with blobs.all_or_none():
        try:
            flattener = job.flattener(sink, Place(first_line, relay.rows_before))
            (result,) = flattener.flatten([file], {file.key: stored} if stored else {})
        finally:
            relay.tell(0)
            Path(file.location).unlink()
        if result.failure:
            raise result.failure.error_in(file.key)
    return _FlattenedPiece(result, writer.parts, unmapped, flattener.fill)
