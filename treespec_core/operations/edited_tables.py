"""Reads a folder of edited tables, and checks that they are of the store's current rows."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from treespec_core.build.keyed_edits import with_ids
from treespec_core.build.outdated import sign_of_age
from treespec_core.errors import TreespecError, suggest
from treespec_core.spec.schema import Schema
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.store import MARK, Store


def read_edits(snapshot: Snapshot, folder: Path) -> dict[str, pl.DataFrame]:
    tables, edited = Schema(snapshot.spec).tables, {}
    for path in folder.glob("*.parquet"):
        if path.stem not in snapshot.catalog:
            raise TreespecError(f"{path} names no table{suggest(path.stem, tables)}")
        if path.stem in tables:
            try:
                rows = pl.read_parquet(path.read_bytes())
            except pl.exceptions.PolarsError:
                raise TreespecError(f"{path} is not Parquet; save it with write_parquet") from None
            try:
                edited[path.stem] = with_ids(rows, tables[path.stem], snapshot.table)
            except TreespecError as error:
                raise TreespecError(f"{path.name}: {error}") from None
    if not edited:
        raise TreespecError(f"{folder} has no table; save each edited one there as <table>.parquet")
    return edited


def refuse_outdated(
    store: Store, snapshot: Snapshot, folder: Path, edited: Mapping[str, pl.DataFrame]
) -> None:
    good = store.ledger().good()
    generations = {each.key: each.generation for each in good}
    first, made = min(generations.values(), default=0), store.written_at(MARK)
    later = {
        each.key
        for each in good
        if each.generation > first
        or (each.result.file.ctime or each.result.file.mtime or float("inf")) > made
    }
    for name, frame in edited.items():
        path = folder / f"{name}.parquet"
        if path.stat().st_mtime < store.written_at(snapshot.entry.manifest.name):
            sign: str | None = "it was saved before the tables last changed"
        else:
            sign = sign_of_age(frame, snapshot.table(name).collect(), generations, later)
        if sign:
            raise TreespecError(
                f"{path} seems to be older than the store's rows: {sign}. Read the table again "
                "and repeat the edit. If you did read it after the last run, add --fresh"
            )
