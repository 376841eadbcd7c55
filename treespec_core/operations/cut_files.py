"""Sharing one large file of JSON Lines among the workers."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress

from treespec_core.errors import SourceError
from treespec_core.flatten.pieces import Piece, WalkedPiece, can_be_cut, walk_piece
from treespec_core.operations.job import PreparedJob
from treespec_core.operations.workers import (
    WORKER_DIED,
    WORTH_A_WORKER_BYTES,
    in_order,
    worker_pool,
)
from treespec_core.sources.opening import Opener
from treespec_core.sources.source_file import SourceFile, format_of
from treespec_core.spec.redactions import redactions
from treespec_core.spec.tree_spec import TreeSpec

WORTH_CUTTING_BYTES = 2 * WORTH_A_WORKER_BYTES
_PIECES_AHEAD = 2
"""For each worker."""


def worth_cutting(job: PreparedJob, files: Sequence[SourceFile], workers: int) -> set[SourceFile]:
    """Returns the JSON Lines that one worker would still be reading when the others are done."""
    share = max(WORTH_CUTTING_BYTES, sum(file.size for file in files) / workers)
    if workers == 1 or job.spec.meta.parser or redactions(job.schema):
        return set()
    fallback = job.spec.batching.format
    large = (f for f in files if f.size > share and format_of(f.key, fallback) == "json")
    return set(filter(_has_lines, large))


def _has_lines(file: SourceFile) -> bool:
    with suppress(SourceError), Opener() as opener, opener.open(file) as content:
        return can_be_cut(content)
    return False


def walk_in_workers(spec: TreeSpec, workers: int, pieces: Iterable[Piece]) -> Iterator[WalkedPiece]:
    packed_spec = pickle.dumps(spec)
    with worker_pool(workers) as pool:
        try:
            futures = (pool.submit(walk_piece, packed_spec, piece) for piece in pieces)
            yield from in_order(futures, _PIECES_AHEAD * workers)
        except BrokenProcessPool:
            raise SourceError(WORKER_DIED) from None
