"""What flattening a rebuilt document has to know of how its source was read."""

from collections.abc import Sequence

import polars as pl

from treespec_core.flatten.results import FirstReading
from treespec_core.spec.columns import BREACH_SCHEMA, UNMAPPED
from treespec_core.spec.schema import Schema
from treespec_core.store.ledger import Ledger
from treespec_core.store.receipts import Receipt
from treespec_core.store.store import Store


def origins_of(
    store: Store, ledger: Ledger, receipts: Sequence[Receipt], schema: Schema
) -> dict[str, FirstReading]:
    """`receipts` are those whose rows are rebuilt, and `schema` is what will read them."""
    found = {}
    for plan in {each.plan_hash for each in receipts}:
        old, own = Schema(store.plan(plan)), [each for each in receipts if each.plan_hash == plan]
        breaches = BREACH_SCHEMA.to_frame()
        if old.breach_table:
            breaches = ledger.rows(own).scan(old.breach_table, BREACH_SCHEMA).collect()
        has_same_rows = _rows_depend_on(old) == _rows_depend_on(schema)
        for receipt in own:
            result, is_erased = receipt.result, receipt.rows_erased > 0
            found[receipt.key] = FirstReading(
                old,
                result.hashed_with,
                result.removed,
                breaches.filter(pl.col("file") == receipt.key) if breaches.height else breaches,
                is_thinned=is_erased
                or (old.spec.meta.unmapped == "drop" and UNMAPPED in result.rows),
                has_same_ids=has_same_rows and not is_erased,
            )
    return found


def _rows_depend_on(schema: Schema) -> list[object]:
    meta = schema.spec.meta
    links = [(k.parent, k.member, k.table, k.many, k.path, k.is_group) for k in schema.links]
    elements = [table.elements for table in schema.tables.values()]
    return [links, elements, meta.redact, meta.namespaces]
