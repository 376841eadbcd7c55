"""Compares all of a destination's rows with the store's, in bounded memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import polars as pl

from treespec_core.load.change_frames import BATCH_SIZE, Pieces, batches_of, count_rows
from treespec_core.spec.columns import CHANGE, KEY, PARENT_KEY
from treespec_core.stream.table_reader import computed_once, in_pieces

ROWS_A_BUCKET = 250_000
_MOST_BUCKETS = 200
_HASH, _PLACE, _BUCKET = "hash", "_treespec_place", "bucket"


def compare(pieces: Pieces, held: Iterable[pl.DataFrame]) -> Pieces:
    """Returns the changes that turn the `held` batches into `pieces`, which have the same columns.

    Of a deleted row, only `_key` and `_parent_key` are filled.
    """
    rows = pl.concat(pieces)
    count = min(count_rows(rows) // ROWS_A_BUCKET + 1, _MOST_BUCKETS)
    changed, deleted = [], []
    for new, old in zip(
        _buckets(batches_of(pieces, BATCH_SIZE), count), _buckets(held, count), strict=True
    ):
        old = old.drop_nulls(KEY)
        differing = new.join(old, [KEY, _HASH], how="anti")
        # Of a key that the destination has twice, either row may be the one that is kept.
        repeated = new.join(old.filter(pl.col(KEY).is_duplicated()), KEY, how="semi")
        is_new = ~pl.col(KEY).is_in(old[KEY].implode())
        changed.append(
            pl.concat([differing, repeated]).select(_PLACE, is_new.alias(CHANGE)).unique()
        )
        gone = old.lazy().join(new.lazy(), KEY, how="anti").select(KEY, PARENT_KEY).unique(KEY)
        deleted.append(computed_once(gone))
    change = pl.when(CHANGE).then(pl.lit("insert")).otherwise(pl.lit("update")).alias(CHANGE)
    live = rows.with_row_index(_PLACE).join(
        pl.concat(changed).lazy(), _PLACE, maintain_order="left"
    )
    live = live.with_columns(change).drop(_PLACE)
    gone = pl.concat(deleted).with_columns(pl.lit("delete").alias(CHANGE))
    return in_pieces(pl.concat([live, gone], how="diagonal").select(live.collect_schema().names()))


def _buckets(batches: Iterable[pl.DataFrame], count: int) -> Iterator[pl.DataFrame]:
    """Yields the key, hash and place of each row, in `count` frames that share them out by key."""
    schema = {KEY: pl.String, PARENT_KEY: pl.String, _HASH: pl.UInt64, _PLACE: pl.UInt32}
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(count)]
        sizes: list[list[int]] = [[] for _ in files]
        start = 0
        for batch in batches:
            parent = pl.col(PARENT_KEY) if PARENT_KEY in batch else pl.lit(None)
            prints = batch.select(
                KEY, parent.cast(pl.String).alias(PARENT_KEY), hash=batch.hash_rows()
            )
            prints = prints.with_row_index(_PLACE, start).select(*schema)
            start += len(batch)
            prints = prints.with_columns(bucket=pl.col(KEY).hash() % count)
            for (bucket,), part in prints.partition_by(
                _BUCKET, as_dict=True, include_key=False
            ).items():
                sizes[bucket].append(files[bucket].write(part.write_ipc(None).getvalue()))
        for file, parts in zip(files, sizes, strict=True):
            file.seek(0)
            yield pl.concat(
                [pl.DataFrame(schema=schema), *(pl.read_ipc(file.read(n)) for n in parts)]
            )
