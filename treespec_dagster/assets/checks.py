"""Asset checks. Those about the store as a whole are on the root's table."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import dagster as dg
import polars as pl

from treespec_core import Schema, Snapshot, Table, has_key, status, verify
from treespec_dagster.assets.metadata import as_table
from treespec_dagster.assets.specs import AssetSpecs
from treespec_dagster.settings import Settings

_SHOWN = 20

Findings = tuple[int, list[dict[str, Any]]]
"""How many there are, and where some of them are. Never a cell's value, which may be private."""


@dataclass(frozen=True)
class Check:
    spec: dg.AssetCheckSpec
    find: Callable[[Snapshot], Findings]
    severity: dg.AssetCheckSeverity

    def result(self, snapshot: Snapshot) -> dg.AssetCheckResult:
        count, places = self.find(snapshot)
        return dg.AssetCheckResult(
            passed=not count,
            asset_key=self.spec.asset_key,
            check_name=self.spec.name,
            severity=self.severity,
            metadata={"found": count, **({"where": as_table(places[:_SHOWN])} if count else {})},
        )


def table_checks(settings: Settings, specs: AssetSpecs) -> list[Check]:
    schema, checks = specs.schema, []

    def add(table: Table, find: Callable[..., Findings], *given: Any, warn: bool = False) -> None:
        key, description = specs.tables[table.name].key, inspect.getdoc(find)
        spec = dg.AssetCheckSpec(find.__name__, asset=key, description=description)
        severity = dg.AssetCheckSeverity.WARN if warn else dg.AssetCheckSeverity.ERROR
        checks.append(Check(spec, partial(find, *given), severity))

    for table in schema.tables.values():
        if table.primary_key or _is_deduplicated(schema, table):
            add(table, keys_unique, table)
        if table.up:
            add(table, no_orphans, table)
    add(schema.root, no_failed_files, settings)
    add(schema.root, no_rejects, warn=True)
    add(schema.root, no_new_unmapped_paths, warn=True)
    add(schema.root, no_unmatched_paths, settings, warn=True)
    if settings.check_rebuild:
        add(schema.root, faithful_rebuild, settings)
    return checks


def keys_unique(table: Table, snapshot: Snapshot) -> Findings:
    """No two rows share the dedup key, or else the primary key below one parent."""
    info, rows = snapshot.catalog[table.name], snapshot.table(table.name)
    present = rows.collect_schema()
    key = [name for name in info.dedup_key or info.primary_key if name in present]
    if not key:
        return 0, []
    scope = [] if info.dedup_key else [name for name in ("_parent_id",) if name in present]
    return _places(rows.filter(has_key(key), pl.struct(*scope, *key).is_duplicated()))


def no_orphans(table: Table, snapshot: Snapshot) -> Findings:
    """Every row's parent is in the tables."""
    rows = snapshot.table(table.name).filter(pl.col("_parent_id").is_not_null())
    orphans = [
        (rows.filter(pl.col("_parent_table") == parent) if len(table.parents) > 1 else rows).join(
            snapshot.table(parent).select("_id"), left_on="_parent_id", right_on="_id", how="anti"
        )
        for parent in table.parents
    ]
    return _places(pl.concat(orphans))


def no_failed_files(settings: Settings, snapshot: Snapshot) -> Findings:
    """The latest version of every source file was flattened."""
    failed = status(settings.store.url).failed
    return len(failed), [{"file": f.file, "line": f.line, "cause": f.cause} for f in failed]


def no_rejects(snapshot: Snapshot) -> Findings:
    """Every value fits its column's type. The table _rejects has those that do not."""
    columns = snapshot.manifest.rejects
    places = [{k: v for k, v in asdict(each).items() if k != "text"} for each in columns]
    return sum(each.count for each in columns), places


def no_new_unmapped_paths(snapshot: Snapshot) -> Findings:
    """The documents hold no unmapped path that they did not hold at the combine before."""
    new = [each for each in snapshot.manifest.unmapped if each.is_new]
    return len(new), [{"path": each.path, "file": each.file, "line": each.line} for each in new]


def no_unmatched_paths(settings: Settings, snapshot: Snapshot) -> Findings:
    """Every path of the spec matches something in some file."""
    unmatched = status(settings.store.url).unmatched
    return len(unmatched), list(map(asdict, unmatched))


def faithful_rebuild(settings: Settings, snapshot: Snapshot) -> Findings:
    """Every source file that is still there, and unchanged, can be rebuilt without loss."""
    report = verify(settings.store.url, workers=settings.workers)
    different = sorted(report.different.keys() - set(report.changed))
    different += [key for key, why in report.unchecked.items() if "cannot be rebuilt" in why]
    return len(different), [{"file": key} for key in different]


def _is_deduplicated(schema: Schema, table: Table) -> bool:
    rules = schema.spec.batching.rules
    return any(schema.table_of(rule) is table or table.name in rule.tables for rule in rules)


def _places(rows: pl.LazyFrame) -> Findings:
    places = rows.select(file="_file", line="_line").collect()
    return places.height, places.head(_SHOWN).to_dicts()
