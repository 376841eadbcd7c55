"""The asset `fetched`."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from treespec_core import FetchReport, fetch
from treespec_dagster.assets.data_versions import DATA_VERSION
from treespec_dagster.assets.metadata import Metadata
from treespec_dagster.failures import explained_failures, failure
from treespec_dagster.settings import Settings

_FAILURES_SHOWN = 20
_VERSION = {DATA_VERSION: "see source_files"}
"""A fetch that brings nothing must not mark the tables as unsynced."""


def fetched_asset(settings: Settings, spec: dg.AssetSpec) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=settings.named("fetched"),
        specs=[spec.replace_attributes(skippable=True)],
        required_resource_keys={settings.heartbeat_key},
    )
    def fetched(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with explained_failures(context):
            report = fetch(settings.given_spec)
        if report.ok:
            yield dg.MaterializeResult(metadata=fetch_metadata(report), tags=_VERSION)
            return
        yield fetch_event(spec.key, report)
        raise failure(context, "passing", _failures(report))

    return fetched


def fetch_event(
    key: dg.AssetKey, report: FetchReport
) -> dg.AssetMaterialization | dg.AssetObservation:
    """Returns the event for a fetch that was done, or that failed, outside the asset's output."""
    kind = dg.AssetMaterialization if report.ok else dg.AssetObservation
    return kind(key, metadata=fetch_metadata(report), tags=_VERSION)


def fetch_metadata(report: FetchReport) -> Metadata:
    return {
        "pages": len(report.files),
        "bytes": report.bytes,
        "unchanged": report.unchanged,
        "requests": report.requests,
        "missing": len(report.missing),
        "seconds": float(report.seconds),
    } | ({"failed": _failures(report)} if report.failed else {})


def _failures(report: FetchReport) -> str:
    lines = [f"{each.url}: {each.cause}" for each in report.failed[:_FAILURES_SHOWN]]
    more = len(report.failed) - len(lines)
    return "\n".join([*lines, f"and {more:,} more"] if more else lines)
