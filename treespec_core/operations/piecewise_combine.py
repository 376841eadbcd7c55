"""Combines only the records that changed files touch, a bounded amount of rows at a time.

A row is a record's or its file's. A file's own rows depend on nothing else. For the records, an
index lists every copy and deletion notice, so the winners are chosen without reading their rows.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import polars as pl

from treespec_core.combine.align import no_rows
from treespec_core.combine.combined_tables import Combiner
from treespec_core.combine.copies import INTO, Copies, has_key, judge, without_rejected_keys
from treespec_core.combine.descend import RowsByTable, descend, stacked
from treespec_core.combine.differences import conformed_to
from treespec_core.combine.row_keys import (
    IDENTITY,
    keyed_report,
    owner_of,
    record_key,
    with_identity,
)
from treespec_core.operations.workers import BATCH_BYTES, in_batches, in_threads
from treespec_core.progress import Progress
from treespec_core.spec.columns import FILE, ID, LINE, OWNER, PARENT_ID
from treespec_core.spec.models import DedupConfig
from treespec_core.spec.schema import Schema, Table
from treespec_core.store.ledger import Ledger
from treespec_core.store.receipts import Receipt
from treespec_core.store.segments import SegmentRows
from treespec_core.store.stored_tables import ROW, StoredTables, file_of
from treespec_core.store.table_update import TableUpdate

_COPIES_JUDGED_AT_ONCE = 100_000
_BULK_ROWS = 10_000
"""In a file that is too large for one batch, a table with more rows is taken a slice at a time."""
_WEIGHT, _BATCH = "_weight", "_batch"


def can_go_piecewise(schema: Schema, dtypes: Mapping[str, pl.Schema]) -> bool:
    """Whether each record's rows follow from its own copies and notices alone."""
    batching = schema.spec.batching
    below_records = {
        name for rule in batching.rules for name in schema.below[schema.table_of(rule).name]
    }
    for rule in batching.rules:
        top = schema.table_of(rule).name
        if rule.tables or (top in schema.below[top] and not rule.cascade):
            return False
        if deletes := rule.deletes:
            pairs = zip(rule.key, deletes.key, strict=True)
            kinds = [(dtypes[top][ours], dtypes[deletes.table][theirs]) for ours, theirs in pairs]
            if deletes.table in below_records or any(
                a.base_type() != b.base_type() for a, b in kinds
            ):
                return False
    return batching.concat == "vertical"


class _Rows(NamedTuple):
    table: str
    rows: pl.DataFrame
    source_bytes: int


@dataclass
class Scope:
    """The stored rows that a combine replaces: some files' own, and those of some records."""

    files: list[str]
    owners: list[pl.Series] = field(default_factory=list)
    files_of_owners: set[str] = field(default_factory=set)

    def rows(self, stored: StoredTables, table: str, columns: pl.Schema) -> pl.LazyFrame | None:
        has_owners = OWNER in columns and self.owners
        keys = sorted({*self.files, *self.files_of_owners}) if has_owners else self.files
        if not (file := file_of(columns)) or (rows := stored.of_files(table, keys)) is None:
            return None
        wanted = pl.col(file).is_in(self.files)
        if has_owners:
            wanted |= pl.col(OWNER).is_in(pl.concat(self.owners).implode())
        return rows.filter(pl.col(file).is_between(pl.lit(keys[0]), pl.lit(keys[-1])), wanted)


class PiecewiseCombine:
    def __init__(
        self,
        combiner: Combiner,
        ledger: Ledger,
        update: TableUpdate,
        dtypes: Mapping[str, pl.Schema],
        progress: Progress,
        workers: int | None,
    ) -> None:
        self._workers = workers
        self._combiner, self._schema, self._ledger = combiner, combiner.schema, ledger
        self._update, self._dtypes, self._progress = update, dtypes, progress
        self._rules = {self._schema.table_of(r).name: r for r in self._schema.spec.batching.rules}
        self.deleted: Counter[str] = Counter()
        """By table, how many more copies than before a notice has deleted."""
        self.keyless: Counter[str] = Counter()

    @cached_property
    def indexes(self) -> dict[str, pl.DataFrame]:
        """The stored tables that make up the index, with no rows."""
        copies = self._combiner.scanned(no_rows)
        entries = self._index_entries(copies, {}, [])
        return {name: frame.collect() for name, frame in entries}

    def run(self, fresh: Sequence[Receipt], stale: list[str], has_index: bool) -> Scope:
        """Adds the rows that follow from `fresh` files, and from the loss of the `stale` ones."""
        scope = Scope(sorted(stale))
        batches = in_batches(fresh, lambda receipt: receipt.result.content_size, 1)
        for done, (parts, slices) in enumerate(in_threads(self._outline, batches, self._workers)):
            self._progress("combine", done, 2 * len(batches))
            self._write([parts])
            self._write(in_threads(lambda each: self._combine_below(*each), slices, self._workers))
        for top, rule in self._rules.items():
            if heads := list(self._judged(top, rule, scope, has_index)):
                combine = partial(self._combine_records, self._update.current(), top, rule)
                self._write(in_threads(combine, _by_home(pl.concat(heads), rule), self._workers))
        return scope

    def _write(self, results: Iterable[list[_Rows]]) -> None:
        """Only this thread writes, so the parts are the same with any number of threads."""
        for parts in results:
            while parts:
                self._update.add(*parts.pop(0))

    def _outline(self, batch: list[Receipt]) -> tuple[list[_Rows], list[_Rows]]:
        """Returns the files' own rows and index entries, and slices of heads still to combine."""
        schema, combiner = self._schema, self._combiner
        scan = self._ledger.rows(batch).scan
        size = sum(receipt.result.content_size for receipt in batch)
        bulk = self._bulk_tables(batch) if size > 1.5 * BATCH_BYTES else set()
        copies = combiner.scanned(scan, _down_to(schema, {*bulk, *self._rules}))
        found = combiner.keys.from_roots(copies.frames, bulk)
        entries = self._index_entries(copies, found, batch)
        parts, slices = [_Rows(name, rows.collect(), size) for name, rows in entries], []
        for name in (name for name in found if name not in self._rules):
            table = schema.tables[name]
            rows = with_identity(copies.frames[name], table, found[name])
            if name not in bulk:
                parts.append(self._conformed(name, self._combiner.in_own_tree(name, rows), size))
                continue
            heads = rows.select(_head_columns(schema, table, rows)).collect()
            for piece in heads.iter_slices(heads.height * BATCH_BYTES // size + 1):
                slices.append(_Rows(name, piece, size * piece.height // heads.height))
        for name, rows in combiner.aligned.reports(scan).items():
            if any(receipt.result.rows.get(name) for receipt in batch):
                parts.append(_Rows(name, keyed_report(name, rows.collect()), size))
        return parts, slices

    def _bulk_tables(self, batch: list[Receipt]) -> set[str]:
        rows = sum((Counter(receipt.result.rows) for receipt in batch), Counter[str]())
        notices = {rule.deletes.table for rule in self._rules.values() if rule.deletes}
        return {
            name
            for name, below in self._schema.below.items()
            if rows[name] > _BULK_ROWS and name not in self._rules
            if not {*self._rules, *notices}.intersection(below)
        }

    def _index_entries(
        self, copies: Copies, found: RowsByTable, batch: list[Receipt]
    ) -> Iterator[tuple[str, pl.LazyFrame]]:
        for top, rule in self._rules.items():
            table = self._schema.tables[top]
            if top in found or not batch:
                rows = with_identity(copies.frames[top], table, found.get(top))
                rows = without_rejected_keys(rows, table, rule.key)
                columns = [
                    *_head_columns(self._schema, table, rows),
                    LINE,
                    *rule.key,
                    *rule.order_by,
                ]
                shares = {r.key: r.result.content_size / r.result.rows.get(top, 1) for r in batch}
                weight = pl.col(FILE).replace_strict(shares, default=0, return_dtype=pl.Float64)
                yield _copies_of(top), rows.select(*dict.fromkeys(columns), weight.alias(_WEIGHT))
            if (deletes := rule.deletes) and (deletes.table in found or not batch):
                notices = copies.notices(rule)
                assert notices is not None
                owner = owner_of(record_key(table, deletes.key, notices.collect_schema()))
                columns = [ID, FILE, LINE, *deletes.key, *deletes.order_by]
                yield _notices_of(top), notices.select(*dict.fromkeys(columns), owner)

    def _judged(
        self, top: str, rule: DedupConfig, scope: Scope, has_index: bool
    ) -> Iterator[pl.DataFrame]:
        """Yields the index's entries whose rows are to be read, and widens the scope to match."""
        names = [_copies_of(top), *[_notices_of(top)] * bool(rule.deletes)]
        update, empty = self._update, self.indexes
        old = [
            update.before.unordered(n)
            if has_index
            else empty[n].lazy().with_columns(pl.lit(0, pl.Int64).alias(ROW))
            for n in names
        ]
        new = [update.added(name) for name in names]
        is_stale = pl.col(FILE).is_in(scope.files)
        gone = (
            [rows.filter(is_stale).select(ROW, OWNER).collect() for rows in old]
            if scope.files and has_index
            else []
        )
        for name, rows in zip(names, gone, strict=False):
            update.remove(name, rows[ROW])
        arrived = [rows.select(OWNER).collect() for rows in new if rows is not None]
        if not (touched := [rows[OWNER] for rows in (*gone, *arrived)]):
            return
        owners = pl.concat(touched).unique()
        count = len(owners) // _COPIES_JUDGED_AT_ONCE + 1
        for some in (owners.filter(owners % count == at).implode() for at in range(count)):
            was = [rows.filter(pl.col(OWNER).is_in(some)).collect() for rows in old]
            now = [
                pl.concat(
                    [
                        before.filter(~is_stale),
                        *(
                            []
                            if more is None
                            else [more.filter(pl.col(OWNER).is_in(some)).collect()]
                        ),
                    ]
                )
                for before, more in zip(was, new, strict=True)
            ]
            yield self._to_read(
                rule, scope, self._judge(top, rule, was, -1), self._judge(top, rule, now, 1)
            )

    def _judge(
        self, top: str, rule: DedupConfig, entries: list[pl.DataFrame], sign: int
    ) -> pl.DataFrame:
        """Returns the entries of the copies that matter, and counts the others with this sign."""
        copies, zone = entries[0], self._schema.spec.meta.timezone
        if copies.is_empty():
            return copies.select(ROW, OWNER, FILE, ID, _WEIGHT)
        judged = judge(copies.lazy(), entries[1].lazy() if rule.deletes else None, rule, top, zone)
        self.deleted[top] += sign * judged[INTO].null_count()
        self.keyless[top] += sign * copies.filter(~has_key(rule.key)).height
        if _only_winners_matter(rule):
            copies = copies.join(judged.filter(pl.col(INTO) == pl.col(ID)), on=ID, how="semi")
        return copies.select(ROW, OWNER, FILE, ID, _WEIGHT)

    @staticmethod
    def _to_read(
        rule: DedupConfig, scope: Scope, was: pl.DataFrame, now: pl.DataFrame
    ) -> pl.DataFrame:
        if _only_winners_matter(rule):
            changed = pl.concat([was, now]).filter(pl.col(ROW).is_unique())[OWNER].implode()
            was, now = (each.filter(pl.col(OWNER).is_in(changed)) for each in (was, now))
        if was.height:
            scope.owners.append(was[OWNER].unique())
            scope.files_of_owners.update(was[FILE].unique())
        return now

    def _combine_records(
        self, index: StoredTables, top: str, rule: DedupConfig, batch: pl.DataFrame
    ) -> list[_Rows]:
        entries = index.of_files(_copies_of(top), batch[FILE].unique().sort().to_list())
        assert entries is not None
        is_near = pl.col(ROW).is_between(batch[ROW].min(), batch[ROW].max())
        heads = entries.filter(is_near, pl.col(ROW).is_in(batch[ROW].implode())).collect()
        size = int(batch[_WEIGHT].sum())
        if _only_winners_matter(rule):
            return self._combine_below(top, heads, size)
        notices = None
        if rule.deletes and _notices_of(top) in index.files.parts:
            rows = index.unordered(_notices_of(top))
            notices = rows.filter(pl.col(OWNER).is_in(batch[OWNER].implode())).collect().lazy()
        return self._combine_below(top, heads, size, rule, notices)

    def _combine_below(
        self,
        top: str,
        heads: pl.DataFrame,
        size: int,
        rule: DedupConfig | None = None,
        notices: pl.LazyFrame | None = None,
    ) -> list[_Rows]:
        """Reads some rows of a table with all that is below them. Returns what they come to."""
        files = heads[FILE].unique().sort()
        rows = self._ledger.rows([good for key in files if (good := self._ledger.states[key].good)])
        read = partial(self._read, rows)
        copied = [
            name for name in self._schema.copied_columns(self._schema.tables[top]) if name in heads
        ]
        own = read(top, heads[ID]).drop(copied, strict=False)
        own = own.join(heads.select(ID, *copied), on=ID, maintain_order="left")

        def children(table: Table, parents: RowsByTable) -> pl.DataFrame:
            return read(
                table.name, pl.concat(each[ID] for each in parents.values()).alias(PARENT_ID)
            )

        found = descend(self._schema, {top: own}, children)
        found[top] = stacked([own, found[top]]) if top in found else own
        uncopied = {
            name: self._in_file_order(name, found[name]).lazy()
            if name in found
            else self._combiner.read(name, no_rows)
            for name in dict.fromkeys([top, *self._schema.below[top]])
        }
        copies = self._combiner.copies(uncopied)
        copies.given_notices = {top: notices}
        outer = {top: conformed_to(heads.lazy(), IDENTITY).collect()}
        frames, _ = self._combiner.settled(copies, [rule] if rule else [], outer, [top])
        filled = (name for name in frames if name in found or name not in self._schema.tables)
        return [self._conformed(name, frames[name], size) for name in filled]

    def _read(self, rows: SegmentRows, table: str, ids: pl.Series) -> pl.DataFrame:
        return self._combiner.read(table, partial(rows.scan, ids=ids)).collect()

    def _in_file_order(self, name: str, rows: pl.DataFrame) -> pl.DataFrame:
        """A table that nests in itself was read a depth at a time."""
        return rows.sort(FILE, ID) if name in self._schema.below[name] else rows

    def _conformed(self, name: str, rows: pl.LazyFrame, size: int) -> _Rows:
        return _Rows(name, conformed_to(rows, self._dtypes[name]).collect(), size)


def _only_winners_matter(rule: DedupConfig) -> bool:
    return rule.cascade and rule.children == "replace" and not rule.history


def _copies_of(table: str) -> str:
    return f"_copies of {table}"


def _notices_of(table: str) -> str:
    return f"_notices of {table}"


def _head_columns(schema: Schema, table: Table, rows: pl.LazyFrame) -> list[str]:
    """Returns what a row has from above, so that its ancestors need not be read again."""
    present = rows.collect_schema()
    return [name for name in (FILE, *IDENTITY, *schema.copied_columns(table)) if name in present]


def _down_to(schema: Schema, last: set[str]) -> list[str]:
    """Returns the tables that can be reached from the root without going below one of `last`."""
    found = [schema.root.name]
    for name in found:
        below = (link.table for link in schema.tables[name].down if name not in last)
        found += [each for each in dict.fromkeys(below) if each not in found]
    return found


def _by_home(entries: pl.DataFrame, rule: DedupConfig) -> Iterator[pl.DataFrame]:
    """Cuts entries into batches of whole records, by the place of the likely winner."""
    entries = entries.sort(FILE, ID).with_row_index(_BATCH)
    home = pl.col(_BATCH).max() if rule.strategy == "last_wins" else pl.col(_BATCH).min()
    entries = entries.with_columns(home.over(OWNER)).sort(_BATCH, maintain_order=True)
    total = int(entries[_WEIGHT].sum())
    size = total / (total // BATCH_BYTES + 1) + 1
    # Within `over`, the sum would start again for each record.
    entries = entries.with_columns((pl.col(_WEIGHT).cum_sum() // size).alias(_BATCH))
    entries = entries.with_columns(pl.min(_BATCH).over(OWNER))
    return (rows for _, rows in entries.group_by(_BATCH, maintain_order=True))
