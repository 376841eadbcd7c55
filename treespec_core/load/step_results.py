"""The results of steps, as tables that have a `_key` and changes like any other."""

import polars as pl

from treespec_core.combine.differences import changed_rows, differences
from treespec_core.combine.row_keys import keyed_by
from treespec_core.errors import ExpiredVersionError
from treespec_core.load.delivery import Changes
from treespec_core.spec.columns import KEY
from treespec_core.store.snapshots import Snapshot


def keyed_result(snapshot: Snapshot, step: str) -> pl.LazyFrame:
    """Keeps a result's own `_key` if it is unique. Otherwise a row goes by its values."""
    rows = snapshot.result(step)
    if rows.collect_schema().get(KEY) == pl.String:
        keys = rows.select(KEY).collect().to_series()
        if keys.drop_nulls().n_unique() == len(keys):
            return rows
    whole = rows.collect()
    return keyed_by(whole, step, whole.columns).lazy()


def result_changes(snapshot: Snapshot, step: str, rows: pl.LazyFrame, since: int) -> Changes | None:
    """Returns how a step's keyed `rows` differ from an earlier version's, if that is known."""
    if not (earlier := snapshot.entry_at(since).results.get(step)):
        return None
    if earlier.fingerprint == snapshot.entry.results[step].fingerprint:
        return {}
    try:
        old = keyed_result(snapshot.earlier(since), step)
    except ExpiredVersionError:
        return None
    keys = differences(old, rows, ())
    return {step: changed_rows(keys, old, rows)} if keys.height else {}
