"""Removes records for good."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import polars as pl

from treespec_core.combine.row_keys import record_key, salt_of
from treespec_core.errors import TreespecError, suggest
from treespec_core.operations.erased_keys import key_column
from treespec_core.operations.erased_rows import ErasedRows, digest_of, hashing_of, without_rows
from treespec_core.operations.explain import all_copies, named_records, typed_word
from treespec_core.operations.job import PreparedJob
from treespec_core.operations.kept_feeds import KEPT_FOLDER
from treespec_core.operations.purge import purge
from treespec_core.spec.columns import FILE, ID
from treespec_core.store.ledger import LEDGER, Ledger, LedgerPage
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.state import ERASURES, ErasedRecords, Erasures, StoreState
from treespec_core.store.store import Folder, Store
from treespec_core.store.transaction import OvertakenError, Transaction


@dataclass
class ErasedRecord:
    table: str
    key: dict[str, str]
    rows: int
    """Of all its copies and deletion notices, with the rows below them."""
    files: list[str]
    was_erased: bool
    """Whether it had been erased before."""

    @property
    def is_known(self) -> bool:
        return self.rows > 0 or self.was_erased


@dataclass
class EraseReport:
    records: list[ErasedRecord]
    version: int
    steps_without_result: list[str] = field(default_factory=list)
    out_of_reach: list[str] = field(default_factory=list)
    """What may still have the values, beside the sources, backups and destinations."""
    failed: dict[str, str] = field(default_factory=dict)
    """By file, why its tree is as it was."""
    failed_checks: list[str] = field(default_factory=list)
    """With any, the published version keeps the records until a run passes them."""

    @property
    def ok(self) -> bool:
        return all(record.is_known for record in self.records) and not (
            self.failed or self.failed_checks
        )


def erase(
    out: Folder, key: str | Sequence[object], *, table: str | None = None, dry_run: bool = False
) -> EraseReport:
    """Removes every copy of some records from the store, and keeps them out from now on.

    Keys are given as for `explain`. `table` chooses among several rules. A key that no file has
    is not noted, since it may be mistyped. `dry_run` only reports what would be removed.
    """
    store = Store.open(out)
    records = store.change(lambda work: _Erasure(store, work).run(key, table, dry_run))
    report = EraseReport(records, (snapshot := store.newest()).version)
    if not dry_run and store.state().must_purge:
        report.failed = purge(PreparedJob.for_upkeep(store, snapshot))
        snapshot = store.newest()
        report.version = snapshot.version
        if store.state().must_purge:
            report.failed_checks = snapshot.entry.failed_checks
        report.steps_without_result = snapshot.steps_without_result()
    own = sorted(snapshot.entry.results.keys() - snapshot.entry.steps)
    report.out_of_reach = [f"your own asset {name}" for name in own]
    if store.medium.list(KEPT_FOLDER, 1):
        report.out_of_reach.append(f"the pages in {store.url}/{KEPT_FOLDER}")
    return report


class _Erasure:
    def __init__(self, store: Store, work: Transaction) -> None:
        self._store, self._work = store, work
        self._snapshot: Snapshot = store.newest()
        self._ledger: Ledger = store.ledger(work.state)
        self._schema = PreparedJob.for_upkeep(store, self._snapshot).schema
        self._good = self._ledger.good()
        plan = self._snapshot.manifest.plan_hash
        for receipt in (each for each in self._good if each.plan_hash != plan):
            raise TreespecError(
                f"the rows of {receipt.key} are of another spec than the tables, so they cannot "
                "be searched; finish a run first, or prune that file"
            )

    def run(
        self, key: str | Sequence[object], table: str | None, dry_run: bool
    ) -> list[ErasedRecord]:
        found = self._found(key, table)
        if not dry_run and (new := [each for each in found if each[0].rows]):
            files = {file for record, *_ in new for file in record.files}
            ids = pl.concat(ids for *_, ids in new)
            self._commit([digests for _, digests, _ in new], files, ids)
        return [record for record, *_ in found]

    def _found(
        self, key: str | Sequence[object], table: str | None
    ) -> list[tuple[ErasedRecord, ErasedRecords, pl.Series]]:
        schema, named = self._schema, named_records(self._schema, key, self._ledger)
        tables = [schema.table_of(rule).name for rule, _ in named]
        if table and table not in tables:
            raise TreespecError(f"no rule with such a key is on {table!r}{suggest(table, tables)}")
        copies, state = all_copies(self._snapshot, self._ledger), self._work.state
        before = ErasedRows.of(self._store, state, schema).records
        files, scan = self._ledger.results(self._good), self._ledger.rows(self._good).scan
        found = []
        for rule, words in named:
            if table not in (None, (top := schema.table_of(rule)).name):
                continue
            dtypes = copies.frames[top.name].collect_schema()
            cells = pl.select(typed_word(w, dtypes[n], schema).alias(n) for n, w in words.items())
            digest = digest_of(
                state.store_id, cells.select(record_key(top, rule.key, dtypes)).item()
            )
            hashing = hashing_of(schema, top, rule.key, files)
            columns = tuple(key_column(schema, top, name) for name in rule.key)
            erased = ErasedRecords(salt_of(top), columns, frozenset([digest]), hashing)
            rows = ErasedRows(schema, state.store_id, [erased]).rows(files, scan)
            was_erased = any(digest in each.digests for each in before)
            keys = rows[FILE].unique().sort().to_list()
            found.append(
                (ErasedRecord(top.name, words, rows.height, keys, was_erased), erased, rows[ID])
            )
        if len(known := {record.table for record, *_ in found if record.is_known}) > 1:
            raise TreespecError(f"{' and '.join(sorted(known))} both have such a key; add --table")
        return [each for each in found if not known or each[0].table in known]

    def _commit(self, erased: list[ErasedRecords], files: set[str], ids: pl.Series) -> None:
        """Takes the rows out of the segments, and notes the keys, in one commit."""
        work, page = self._work, LedgerPage()
        holding = sorted((r for r in self._good if r.key in files), key=lambda r: r.segment)
        for _, old in groupby(holding, lambda receipt: receipt.segment):
            rows = self._ledger.rows(receipts := list(old))
            # The rows that came from the source under an earlier spec have the record too.
            receipts = [replace(r, revision=r.revision + 1, is_origin=True) for r in receipts]
            page.segments += filter(None, [without_rows(work, self._schema, rows, receipts, ids)])
            page.receipts += receipts

        def change(state: StoreState) -> None:
            if state.ledger != work.state.ledger:
                raise OvertakenError
            state.ledger = LEDGER.extended(work, state.ledger, page)
            state.erasures = ERASURES.extended(work, state.erasures, Erasures(erased))
            state.removals += 1
            # A file that is being flattened just now is flattened again, without the records.
            state.fence = state.number + 1

        work.commit(change)
