"""Explains which copy of a record won, and why."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from treespec_core.combine.combined_tables import Combiner
from treespec_core.combine.copies import INTO, IS_NOTICE, Copies, judge, records, timeline
from treespec_core.combine.descend import hand_down
from treespec_core.errors import TreespecError
from treespec_core.flatten.python_values import as_text
from treespec_core.spec.catalog import column_of
from treespec_core.spec.columns import FILE, ID, LINE
from treespec_core.spec.models import DedupConfig, FieldSpec
from treespec_core.spec.redactions import HASH, RedactKey
from treespec_core.spec.schema import Schema
from treespec_core.spec.value_types import value_type
from treespec_core.store.ledger import Ledger
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.store import Folder, Store

_COPY = "_copy"


@dataclass
class Occurrence:
    """A copy of the record, or a deletion notice for it."""

    fate: Literal["kept", "superseded", "deleted", "notice", "quarantined"]
    file: str
    line: int | None
    order_by: dict[str, str | None]
    changes: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """Column to its value in the copy before, and in this one."""
    rows_below: dict[str, int] = field(default_factory=dict)


@dataclass
class Explanation:
    table: str
    key: dict[str, str]
    events: list[Occurrence]
    """Earliest first, and then those in quarantine."""
    reason: str


@dataclass
class ExplainReport:
    records: list[Explanation]

    @property
    def ok(self) -> bool:
        """Whether some file has each of the records."""
        return all(record.events for record in self.records)


def explain(out: Folder, key: str | Sequence[object]) -> ExplainReport:
    """Lists every copy of a record. `key` has a value for each column; more keys may follow."""
    store = Store.open(out)

    def explained() -> list[Explanation]:
        snapshot, ledger = store.newest(), store.ledger()
        schema, copies = Schema(snapshot.spec), all_copies(snapshot, ledger)
        named = named_records(schema, key, ledger)
        found = [_explain(schema, copies, *each) for each in named]
        if any(info.quarantined for info in snapshot.catalog.values()):
            with_held = all_copies(snapshot, ledger, with_held=True)
            for explanation, (rule, _) in zip(found, named, strict=True):
                _add_quarantined(explanation, rule, copies, with_held)
        return found

    found = store.until_done(explained)
    known = {tuple(each.key.values()) for each in found if each.events}
    return ExplainReport([e for e in found if e.events or tuple(e.key.values()) not in known])


def named_records(
    schema: Schema, key: str | Sequence[object], ledger: Ledger
) -> list[tuple[DedupConfig, dict[str, str]]]:
    """Returns each key that the values can stand for, with its rule."""
    words = [as_text(each) or "" for each in ([key] if isinstance(key, str) else key)]
    if not (rules := schema.spec.batching.rules):
        raise TreespecError("the store's spec has no dedup rule, so no record is known by a key")
    if not (fitting := [rule for rule in rules if len(words) % len(rule.key) == 0]):
        raise TreespecError(f"give a value for each column of the key: {', '.join(rules[0].key)}")
    return [
        (
            rule,
            {
                name: _as_stored(
                    word, schema.field_behind(schema.table_of(rule), name), schema, ledger
                )
                for name, word in zip(rule.key, words[start:], strict=False)
            },
        )
        for rule in fitting
        for start in range(0, len(words), len(rule.key))
    ]


def _as_stored(word: str, field: FieldSpec, schema: Schema, ledger: Ledger) -> str:
    """A hashed key can be given as it is in the files, or as it is in the tables."""
    if field.redact != "hash" or HASH.fullmatch(word) or not word.strip():
        return word
    key = RedactKey.of(schema.spec.meta)
    if (
        used := {each.result.hashed_with for each in ledger.good()}
    ) and key.fingerprint not in used:
        raise TreespecError(
            "meta.redact_key is not the key that the store's values are hashed with"
        )
    return key.hashed(word)


def all_copies(snapshot: Snapshot, ledger: Ledger, *, with_held: bool = False) -> Copies:
    """Returns the rows of the snapshot's spec before dedup."""
    receipts = [each for each in ledger.good() if each.plan_hash == snapshot.manifest.plan_hash]
    names = snapshot.manifest.published_names
    combiner = Combiner(Schema(snapshot.spec), ledger.results(receipts), names, with_held=with_held)
    return combiner.scanned(ledger.rows(receipts).scan)


def _explain(schema: Schema, copies: Copies, rule: DedupConfig, key: dict[str, str]) -> Explanation:
    table, frames = schema.table_of(rule).name, copies.frames
    dtypes = frames[table].collect_schema()
    is_it = [pl.col(name) == typed_word(word, dtypes[name], schema) for name, word in key.items()]
    rows = records(schema, frames, rule).filter(is_it).collect()
    deletions, zone = copies.notices(rule), schema.spec.meta.timezone
    judged = judge(rows.lazy(), deletions, rule, table, zone)
    ordered = timeline(judged, deletions, rule, zone).filter(is_it)
    below = hand_down(schema, frames, {table: rows.select(ID, pl.col(ID).alias(_COPY))})
    values = {row[ID]: row for row in rows.select(ID, *copies.own[table]).to_dicts()}

    events: list[Occurrence] = []
    before: dict[str, str | None] = {}
    for row in ordered.to_dicts():
        order_by = {name: as_text(row[name]) for name in rule.order_by}
        events.append(event := Occurrence(_fate(row), row[FILE], row[LINE], order_by))
        if row[IS_NOTICE]:
            continue
        now = {name: as_text(value) for name, value in values[row[ID]].items() if name != ID}
        event.changes = {n: (was, now[n]) for n, was in before.items() if was != now[n]}
        counts = {name: int((found[_COPY] == row[ID]).sum()) for name, found in below.items()}
        event.rows_below, before = {name: count for name, count in counts.items() if count}, now
    reason = _reason(rule, events)
    if nested := frames[table].filter(is_it).select(pl.len()).collect().item() - rows.height:
        reason += f" ({nested} more with this key are nested in other records, and follow those)"
    return Explanation(table, key, events, reason)


def _add_quarantined(
    explanation: Explanation, rule: DedupConfig, copies: Copies, with_held: Copies
) -> None:
    rows, key = with_held.frames[explanation.table], explanation.key.items()
    dtypes = rows.collect_schema()
    rows = rows.filter(pl.col(n) == typed_word(word, dtypes[n], copies.schema) for n, word in key)
    held = rows.join(copies.frames[explanation.table].select(ID), on=ID, how="anti")
    for row in (found := held.sort(FILE, ID).collect().to_dicts()):
        order_by = {name: as_text(row[name]) for name in rule.order_by}
        explanation.events.append(Occurrence("quarantined", row[FILE], row[LINE], order_by))
    if found and len(found) == len(explanation.events):
        explanation.reason = "every copy is in quarantine"
    elif found:
        explanation.reason += ", of those that are not in quarantine"


def typed_word(word: str, dtype: pl.DataType, schema: Schema) -> pl.Expr:
    column = column_of("", dtype)
    kind = value_type(FieldSpec(type=column.type, scale=column.scale), schema.spec.meta.timezone)
    return pl.lit(pl.select(kind.parse(pl.lit(word)).cast(dtype, strict=False)).item(), dtype)


def _fate(row: dict[str, Any]) -> Literal["kept", "superseded", "deleted", "notice"]:
    if row[IS_NOTICE]:
        return "notice"
    return "deleted" if row[INTO] is None else "kept" if row[INTO] == row[ID] else "superseded"


def _reason(rule: DedupConfig, events: list[Occurrence]) -> str:
    fates = [event.fate for event in events]
    if not set(fates) - {"notice"}:
        return "no file has a copy of this record"
    if "kept" not in fates:
        return "deleted: no copy is later than the latest deletion notice"
    after_notice = " later than the latest deletion notice" if "notice" in fates else ""
    rivals = [event for event in events if event.fate == "superseded"]
    if not rivals:
        return f"the only copy{after_notice}"
    end = "latest" if rule.strategy == "last_wins" else "earliest"
    winner = events[fates.index("kept")]
    ties = [event for event in rivals if event.order_by == winner.order_by]
    by = [", ".join(rule.order_by)] if rule.order_by else []
    by += ["file order"] if ties else []
    by += ["place in the file"] if any(event.file == winner.file for event in ties) else []
    return f"{rule.strategy}: the {end} copy{after_notice}, by {', then '.join(by)}"
