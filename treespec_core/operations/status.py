"""Reports what a store holds."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_

from treespec_core.spec.catalog import (
    BrokenRule,
    Catalog,
    Drift,
    FailedCheck,
    Reference,
    RejectedColumn,
    UnmappedPath,
)
from treespec_core.spec.redactions import redactions
from treespec_core.spec.schema import Schema
from treespec_core.spec.unmatched import UnmatchedPath, unmatched_paths
from treespec_core.store.ledger import Ledger
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.store import Folder, Store

_UNREDACTED = "a new `redact` reaches its stored rows only once they fit, or are pruned"


@dataclass(frozen=True)
class FailedFile:
    file: str
    line: int | None
    cause: str
    keeps_rows: bool = False
    """The tables have the rows of its last good version."""
    rules: tuple[str, ...] = ()
    """The rules that it breaks, each as `table.column:rule` or `validate`."""


@dataclass(frozen=True)
class TableCounts:
    rows: int
    duplicates: int
    """Rows that lost to another copy, or that were below a copy which lost or was deleted."""
    deleted: int
    keyless: int


@dataclass(frozen=True)
class UnknownCodes:
    table: str
    column: str
    code_list: str
    """Or the column that it references, as table.column."""
    rows: int
    codes: list[str]


@dataclass
class Status:
    files: dict[str, int]
    """How many are ok, have failed, and have vanished."""
    failed: list[FailedFile]
    vanished: list[str]
    tables_are_behind: bool
    """Files have been flattened or pruned since the tables were last combined."""
    version: int | None = None
    """That of the newest tables. It is not published while there are `failed_checks`."""
    failed_checks: list[FailedCheck] = field(default_factory=list)
    broken_rules: list[BrokenRule] = field(default_factory=list)
    """Under `quarantine` and `warn`."""
    tables: dict[str, TableCounts] = field(default_factory=dict)
    quarantined: dict[str, int] = field(default_factory=dict)
    """By table, the rows that are held back."""
    rejects: list[RejectedColumn] = field(default_factory=list)
    unmapped: list[UnmappedPath] = field(default_factory=list)
    unmatched: list[UnmatchedPath] = field(default_factory=list)
    """The paths of the spec that match nothing in any file."""
    drift: list[Drift] = field(default_factory=list)
    unknown_codes: list[UnknownCodes] = field(default_factory=list)
    rows_removed: dict[str, int] = field(default_factory=dict)
    """By file, the rows that its last change took away. A run lists only the files that it read."""


def status(out: Folder) -> Status:
    """Returns the files by state, the rows by table, and what did not fit."""
    store = Store.open(out)
    return status_of(store.ledger(), store.snapshot())


def status_of(ledger: Ledger, snapshot: Snapshot | None) -> Status:
    states, manifest = ledger.states, snapshot.manifest if snapshot else None
    left_out = manifest.left_out if manifest else {}
    failed, counts = [], Counter({"ok": 0, "failed": 0, "vanished": 0})
    for key, state in states.items():
        if failure := state.failure:
            keeps_rows = state.good is not None and key not in left_out
            failed.append(FailedFile(key, failure.line, failure.cause, keeps_rows, failure.rules))
        elif key in left_out:
            cause = f"its stored rows do not fit the new spec, and are left out: {left_out[key]}"
            failed.append(FailedFile(key, None, cause))
        if state.name != "pruned":
            counts["failed" if key in left_out else state.name] += 1
    if left_out and snapshot and redactions(Schema(snapshot.spec)):
        failed = [
            replace(f, cause=f"{f.cause} ({_UNREDACTED})") if f.file in left_out else f
            for f in failed
        ]
    vanished = [key for key, state in states.items() if state.name == "vanished"]
    is_behind = not manifest or manifest.files_hash != ledger.files_hash
    report = Status(
        dict(counts), failed, vanished, is_behind, snapshot.version if snapshot else None
    )
    report.rows_removed = {r.key: r.rows_removed for r in ledger.good() if r.rows_removed}
    if manifest:
        report.rejects, report.unmapped = manifest.rejects, manifest.unmapped
        report.broken_rules, report.failed_checks = manifest.broken_rules, manifest.failed_checks
        report.drift = manifest.drift
    if snapshot:
        report.unmatched = _unmatched(ledger, snapshot)
    for name, info in (catalog := snapshot.catalog if snapshot else {}).items():
        if info.kind != "report":
            duplicates = info.dropped - info.deleted
            report.tables[name] = TableCounts(info.rows, duplicates, info.deleted, info.keyless)
        if info.quarantined:
            report.quarantined[name] = info.quarantined
        report.unknown_codes += [
            UnknownCodes(
                name, column, _target(catalog, each), each.unknown_rows, each.unknown_codes
            )
            for column, each in info.references.items()
            if each.unknown_rows
        ]
    return report


def _target(catalog: Catalog, to: Reference) -> str:
    return to.table if catalog[to.table].kind == "code_list" else f"{to.table}.{to.column}"


def _unmatched(ledger: Ledger, snapshot: Snapshot) -> list[UnmatchedPath]:
    manifest = snapshot.manifest
    results = [each.result for each in ledger.good() if each.plan_hash == manifest.plan_hash]
    masks = {result.matched for result in results if result.rows}
    if not masks or None in masks:
        return []
    matched = reduce(or_, (int(mask or "", 16) for mask in masks))
    removed = {path for result in results for path in result.removed}
    return [
        *(
            UnmatchedPath("meta", "redact", p, None)
            for p in snapshot.spec.meta.redact
            if p not in removed
        ),
        *unmatched_paths(Schema(snapshot.spec), matched, [p.path for p in manifest.unmapped]),
    ]
