"""An asset check for each of the spec's rules, references and SQL checks, and one for drift."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import dagster as dg

from treespec_core import VALIDATE, FailedFile, Snapshot, field_rules, rule_id, status, tables_in
from treespec_dagster.assets.checks import Check, Findings
from treespec_dagster.assets.metadata import as_code
from treespec_dagster.assets.specs import AssetSpecs, distinct_name
from treespec_dagster.settings import Settings

_WARN, _ERROR = dg.AssetCheckSeverity.WARN, dg.AssetCheckSeverity.ERROR

_Declared = tuple[str, str, str, Callable[[Snapshot], Findings], dg.AssetCheckSeverity]
"""A check's table, name and description, what finds its faults, and how grave those are."""


def contract_checks(settings: Settings, specs: AssetSpecs, others: list[Check]) -> list[Check]:
    """None of them blocks, since the store itself holds back what breaks the contract."""
    taken, checks = {each.spec.key for each in others}, []
    for table, wanted, description, find, severity in _declared(settings, specs):
        asset, name = specs.tables[table].key, distinct_name(wanted)
        while (key := dg.AssetCheckKey(asset, name)) in taken:
            name += "_"
        taken.add(key)
        checks.append(
            Check(dg.AssetCheckSpec(name, asset=asset, description=description), find, severity)
        )
    return checks


def _declared(settings: Settings, specs: AssetSpecs) -> Iterator[_Declared]:
    schema, root = specs.schema, specs.schema.root.name
    meta = schema.spec.meta
    failed = lru_cache(maxsize=1)(lambda snapshot: status(settings.store.url).failed)
    severity = _WARN if meta.broken_rules == "warn" else _ERROR
    for name, sql in schema.spec.checks.items():
        table = next(iter(tables_in(sql, specs.tables)), root)
        description = f"This query gives no row: {as_code(sql)}"
        yield table, name, description, partial(_rows_of, name), _ERROR
    for rule in field_rules(schema):
        description = f"Every value of {rule.column} keeps the rule {as_code(str(rule))}."
        find = partial(_breaches, rule.id, failed)
        yield rule.table, f"{rule.column}_{rule.name}", description, find, severity
    if meta.validate_:
        description = f"Every document fits {' or '.join(meta.validate_)}."
        yield root, VALIDATE, description, partial(_breaches, VALIDATE, failed), severity
    for (table, column), target in schema.references.items():
        if (
            column in schema.tables[table].declared
            and schema.tables[table].declared[column].references
        ):
            description = f"Every value of {column} is in {'.'.join(target)}."
            yield (
                table,
                f"{column}_references",
                description,
                partial(_dangling, table, column),
                _WARN,
            )
    yield (
        root,
        "no_drift",
        "No column that is usually filled is empty in the latest files.",
        _drift,
        _WARN,
    )


def _rows_of(name: str, snapshot: Snapshot) -> Findings:
    for check in (each for each in snapshot.manifest.failed_checks if each.name == name):
        places = [
            {"file": row["_file"], "line": row.get("_line")} for row in check.rows if "_file" in row
        ]
        return max(check.count, 1), places or [{"to see why": "treespec status"}]
    return 0, []


def _breaches(
    rule: str, failed: Callable[[Snapshot], list[FailedFile]], snapshot: Snapshot
) -> Findings:
    """Counts the files that failed, or else the values."""
    for each in snapshot.manifest.broken_rules:
        if rule_id(each.table, each.column, each.rule) == rule:
            return each.count, [{"file": each.file, "line": each.line, "path": each.path}]
    files = [{"file": each.file} for each in failed(snapshot) if rule in each.rules]
    return len(files), files


def _dangling(table: str, column: str, snapshot: Snapshot) -> Findings:
    reference = snapshot.catalog[table].references.get(column)
    return reference.unknown_rows if reference else 0, [{"to see the values": "treespec status"}]


def _drift(snapshot: Snapshot) -> Findings:
    places = [
        {"column": f"{d.table}.{d.column}", "since": d.since, "now at": " or ".join(d.moved_to)}
        for d in snapshot.manifest.drift
    ]
    return len(places), places
