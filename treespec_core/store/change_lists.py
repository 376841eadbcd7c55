"""Each version's list of changed keys. These hold no values, so they outlast a purge."""

from collections.abc import Mapping, Sequence

import polars as pl

from treespec_core.spec.columns import CHANGE, KEY
from treespec_core.store.blobs import CHANGES, Blob, Blobs, BlobWriter
from treespec_core.store.state import ChangeCounts

_TABLE = "table"
_COUNTED_AS = {"insert": "inserted", "update": "updated", "delete": "deleted", "move": "moved"}


def write_changes(writer: BlobWriter, changes: dict[str, pl.DataFrame]) -> list[Blob]:
    """Takes for each table the KEY and CHANGE of the rows that changed."""
    frames = [rows.with_columns(pl.lit(name).alias(_TABLE)) for name, rows in changes.items()]
    return [writer.frame(CHANGES, pl.concat(frames))] if frames else []


def net_changes(
    blobs: Blobs, lists: Sequence[Blob], renamed: Mapping[str, str]
) -> dict[str, pl.DataFrame]:
    """Returns what lists in a row come to. A row that changed and changed back is an update.

    `renamed` maps the earlier names of tables to their present ones.
    """
    if not lists:
        return {}
    rows, kind = blobs.scan(list(lists)), pl.col(CHANGE)
    if renamed:
        rows = rows.with_columns(pl.col(_TABLE).replace(renamed))
    if len(lists) > 1:
        is_new, is_gone = kind.first() == "insert", kind.last() == "delete"
        net = (
            pl.when(is_new, is_gone)
            .then(None)
            .when(is_new)
            .then(pl.lit("insert"))
            .when(is_gone)
            .then(pl.lit("delete"))
            .when((kind == "move").all())
            .then(pl.lit("move"))
            .otherwise(pl.lit("update"))
        )
        rows = rows.group_by(_TABLE, KEY, maintain_order=True).agg(net.alias(CHANGE)).drop_nulls()
    tables = rows.collect().partition_by(_TABLE, as_dict=True, include_key=False)
    return {name: keys for (name,), keys in tables.items()}


def counted(changes: pl.DataFrame) -> ChangeCounts:
    return ChangeCounts(
        **{_COUNTED_AS[kind]: n for kind, n in changes.group_by(CHANGE).len().rows()}
    )
