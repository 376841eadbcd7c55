"""Fails a changed file if quarantine would take away a good copy that it had before."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import polars as pl

from treespec_core.combine.combined_tables import Combiner
from treespec_core.combine.copies import Copies, has_key
from treespec_core.combine.descend import hand_down
from treespec_core.combine.row_keys import record_key
from treespec_core.errors import DamageError
from treespec_core.flatten.breaches import failures
from treespec_core.flatten.results import Failure
from treespec_core.operations.job import PreparedJob
from treespec_core.spec.columns import BREACH_SCHEMA, FILE, ID, KEY, QUARANTINE
from treespec_core.spec.schema import Schema, Table
from treespec_core.store.receipts import Receipt
from treespec_core.store.segments import SegmentRows, SegmentWriter
from treespec_core.store.transaction import Transaction

_ADVICE = (
    "quarantine would lose the good copy that this file had before, so mend the file or the "
    "rule, or give each version of the file a name of its own"
)


def failures_to_keep_copies(
    job: PreparedJob, work: Transaction, writer: SegmentWriter, receipts: Sequence[Receipt]
) -> dict[str, Failure]:
    """Returns the failures by key. The writer has the rows of the receipts."""
    holding = [each for each in receipts if QUARANTINE in each.result.rows]
    if not (holding and job.spec.batching.rules):
        return {}
    ledger = job.store.ledger(work.state)
    stored = {each.key: each for each in ledger.good()}
    changed = [
        each
        for each in holding
        if each.key in stored and stored[each.key].result.content_hash != each.result.content_hash
    ]
    if not changed:
        return {}
    rows, found = writer.rows_of(changed), dict[str, Failure]()
    every, good = (_copies(job.schema, changed, rows, with_held) for with_held in (True, False))
    breaches = rows.scan(QUARANTINE, BREACH_SCHEMA).collect()
    for plan in {stored[each.key].plan_hash for each in changed}:
        old = [stored[each.key] for each in changed if stored[each.key].plan_hash == plan]
        schema = job.schema if plan == job.plan_hash else Schema(job.store.plan(plan))
        # A damaged segment has nothing to lose, and reading its file again mends it.
        with suppress(DamageError):
            before = _copies(schema, old, ledger.rows(old), False)
            for table, key in _keyed_tables(job.schema):
                only_bad = _keys(every, table, key).join(
                    _keys(good, table, key), [FILE, KEY], how="anti"
                )
                lost = only_bad.join(_keys(before, table, key), [FILE, KEY], how="semi").collect()
                found |= failures(_causes(breaches, every, table, lost), _ADVICE)
    return found


def _copies(
    schema: Schema, receipts: Sequence[Receipt], rows: SegmentRows, with_held: bool
) -> Copies:
    combiner = Combiner(schema, [each.result for each in receipts], {}, with_held=with_held)
    return combiner.scanned(rows.scan, is_joined=False)


def _keyed_tables(schema: Schema) -> Iterator[tuple[Table, list[str]]]:
    """Yields the tables of records and of deletion notices, each with its key."""
    for rule in schema.spec.batching.rules:
        yield schema.table_of(rule), rule.key
        if rule.deletes:
            yield schema.tables[rule.deletes.table], rule.deletes.key


def _keys(copies: Copies, table: Table, key: list[str]) -> pl.LazyFrame:
    """Returns no row if the copies are of an earlier spec, which lacked the table or the key."""
    rows = copies.frames.get(table.name, pl.LazyFrame())
    if not set(key) <= set(dtypes := rows.collect_schema()):
        return pl.LazyFrame(schema={ID: pl.Int64, FILE: pl.String, KEY: pl.String})
    return rows.filter(has_key(key)).select(ID, FILE, record_key(table, key, dtypes))


def _causes(
    breaches: pl.DataFrame, copies: Copies, table: Table, lost: pl.DataFrame
) -> pl.DataFrame:
    """Returns the breaches within the lost rows or, for a file that has none there, all its own."""
    below = hand_down(copies.schema, copies.frames, {table.name: lost.select(ID)})
    ids = pl.concat(each[ID] for each in (lost, *below.values()))
    is_within = pl.col(ID).is_in(ids.implode())
    own = breaches.filter(pl.col("file").is_in(lost[FILE].implode()))
    return own.filter(is_within | ~is_within.any().over("file"))
