"""Finds the rows of erased records, which the store knows only by digests of their keys."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Self

import polars as pl

from treespec_core.combine.align import Scan
from treespec_core.combine.combined_tables import Combiner
from treespec_core.combine.copies import Copies, has_key
from treespec_core.combine.descend import hand_down
from treespec_core.combine.row_keys import record_key, salt_of
from treespec_core.errors import SpecError
from treespec_core.flatten.results import Flattened
from treespec_core.operations.erased_keys import as_when_erased, cannot_keep_out, current_key
from treespec_core.spec.columns import FILE, ID, KEY, REJECTS, file_column, held_rows_of
from treespec_core.spec.schema import Schema, Table
from treespec_core.store.receipts import Receipt
from treespec_core.store.segments import Segment, SegmentRows, SegmentWriter
from treespec_core.store.state import ERASURES, ErasedRecords, StoreState
from treespec_core.store.store import Store
from treespec_core.store.transaction import Transaction


def digest_of(store_id: str, record: str) -> str:
    return sha256(f"{store_id} {record}".encode()).hexdigest()[:32]


@dataclass(frozen=True)
class ErasedRows:
    schema: Schema
    store_id: str
    records: Sequence[ErasedRecords]

    @classmethod
    def of(cls, store: Store, state: StoreState, schema: Schema) -> Self:
        return cls(schema, state.store_id, ERASURES.read(store.blobs, state.erasures).records)

    def check_spec(self) -> None:
        """Raises if the spec alone shows that it would bring erased records back."""
        for erased in self.records:
            current_key(self.schema, self._table_of(erased), erased)

    def rows(self, files: Sequence[Flattened], scan: Scan) -> pl.DataFrame:
        """Returns `_id` and `_file` of the copies and deletion notices, and of the rows below."""
        copies = Combiner(self.schema, files, {}, with_held=True).scanned(scan, is_joined=False)
        found = [pl.DataFrame(schema={ID: pl.Int64, FILE: pl.String})]
        for erased in self.records:
            top = self._table_of(erased)
            for name, key in self._holders(top, erased, copies):
                if (
                    name == top.name
                    and hashing_of(self.schema, top, key, files) != erased.hashed_with
                ):
                    raise SpecError(
                        f"records were erased from this store by {', '.join(key)} of {top.name}, "
                        "and hashing that in another way would bring them back; keep `redact` and "
                        "its key as they were"
                    )
                rows = as_when_erased(copies.frames[name], key, erased).filter(has_key(key))
                keyed = rows.select(ID, FILE, record_key(top, key, rows.collect_schema())).collect()
                is_erased = [digest_of(self.store_id, k) in erased.digests for k in keyed[KEY]]
                heads = keyed.filter(pl.Series(is_erased, dtype=pl.Boolean)).select(ID, FILE)
                below = hand_down(self.schema, copies.frames, {name: heads})
                found += [heads, *below.values()]
        return pl.concat(found).unique()

    def _table_of(self, erased: ErasedRecords) -> Table:
        tables = (table for table in self.schema.tables.values() if salt_of(table) == erased.table)
        if not (table := next(tables, None)):
            raise cannot_keep_out(erased)
        return table

    def _holders(
        self, top: Table, erased: ErasedRecords, copies: Copies
    ) -> Iterator[tuple[str, Sequence[str]]]:
        """Yields the tables whose rows name a record, each with the columns that do."""
        rule, key = self.schema.dedup_rules.get(top.name), current_key(self.schema, top, erased)
        if not set(key) <= set(copies.frames[top.name].collect_schema()):
            raise cannot_keep_out(erased)
        yield top.name, key
        if rule and rule.deletes and rule.key == key:
            yield rule.deletes.table, rule.deletes.key


def hashing_of(
    schema: Schema, table: Table, key: Sequence[str], files: Sequence[Flattened]
) -> tuple[str, ...]:
    """Returns what `ErasedRecords.hashed_with` is for keys of these files."""
    are_hashed = [schema.field_behind(table, name).redact == "hash" for name in key]
    fingerprint = next((file.hashed_with for file in files if file.hashed_with), "")
    return tuple(fingerprint * each for each in are_hashed) if any(are_hashed) else ()


def without_rows(
    work: Transaction,
    schema: Schema,
    rows: SegmentRows,
    receipts: Sequence[Receipt],
    ids: pl.Series,
) -> Segment | None:
    """Writes the rows of one segment's files again, but for some. Changes the receipts to match."""
    writer, emptied = SegmentWriter(work), set[str]()
    kept: dict[str, Counter[str]] = {receipt.key: Counter() for receipt in receipts}
    for table in (*schema.tables, *schema.reports, *map(held_rows_of, schema.tables)):
        file = file_column(table)
        if table == REJECTS:
            emptied = {key for key, counts in kept.items() if not counts}
        for piece in rows.pieces(table):
            is_gone = pl.col(ID).is_in(ids.implode()) if ID in piece else pl.lit(False)
            piece = piece.filter(~is_gone.fill_null(False), ~pl.col(file).is_in(emptied))
            writer.add(table, piece)
            for key, count in piece[file].value_counts().rows():
                kept[key][table] += count
    for receipt in receipts:
        was, now = receipt.result, kept[receipt.key]
        receipt.rows_erased += sum(was.rows.get(table, 0) - now[table] for table in schema.tables)
        receipt.result = replace(was, rows=dict(now), attributes=was.attributes if now else {})
        receipt.segment = writer.name
    return writer.finish(receipts)
