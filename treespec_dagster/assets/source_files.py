"""What is shown of `source_files`: when the store last took something in, and if that is recent."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from treespec_core import SourceFile, Store, hash_of
from treespec_dagster.assets.data_versions import DATA_VERSION, latest_event
from treespec_dagster.settings import Settings

FRESHNESS_CHECK = "is_fresh"
_LAST_ARRIVAL = "last arrival"


def source_event(
    key: dg.AssetKey, store: Store, files: Iterable[SourceFile]
) -> dg.AssetMaterialization:
    """Returns the event that marks the tables as unsynced. Of one file, the last counts."""
    state, now = store.state(), time.time()
    # A copy can keep the time at which its original was changed, but not the other one.
    arrivals = {file.key: min(now, file.ctime or file.mtime or now) for file in files}
    metadata: dict[str, Any] = {"files": len(arrivals)}
    if arrivals:
        metadata[_LAST_ARRIVAL] = dg.MetadataValue.timestamp(max(arrivals.values()))
    version = hash_of(state.store_id, state.number)
    return dg.AssetMaterialization(key, metadata=metadata, tags={DATA_VERSION: version})


def last_arrival(instance: dg.DagsterInstance, key: dg.AssetKey) -> float | None:
    event = latest_event(instance, key)
    value = event.metadata.get(_LAST_ARRIVAL) if event else None
    return value.value if isinstance(value, dg.TimestampMetadataValue) else None


def freshness(hours: float, arrival: float | None) -> dict[str, Any]:
    """Returns the arguments for the check's result."""
    description = "No file has been taken yet."
    if arrival is not None:
        when = datetime.fromtimestamp(arrival, UTC)
        description = f"The last good file that was taken arrived on {when:%Y-%m-%d at %H:%M} UTC."
    return {
        "passed": arrival is not None and time.time() - arrival <= hours * 3600,
        "severity": dg.AssetCheckSeverity.WARN,
        "description": description,
    }


def freshness_checks(settings: Settings, key: dg.AssetKey) -> list[dg.AssetChecksDefinition]:
    if (hours := settings.fresh_hours) is None:
        return []

    @dg.multi_asset_check(
        name=settings.named(FRESHNESS_CHECK),
        specs=[
            dg.AssetCheckSpec(
                FRESHNESS_CHECK,
                asset=key,
                description=f"A new or changed file has arrived in the last {hours:g} hours.",
            )
        ],
    )
    def is_fresh(context: dg.AssetCheckExecutionContext) -> Iterable[dg.AssetCheckResult]:
        yield dg.AssetCheckResult(**freshness(hours, last_arrival(context.instance, key)))

    return [is_fresh]
