"""The tags from which Dagster works out whether an asset is unsynced.

It adds them to an asset's output. An event that stands for one file needs them written out.
"""

from collections.abc import Iterable, Mapping

import dagster as dg

DATA_VERSION = "dagster/data_version"
SNAPSHOT_TAG = "treespec/snapshot"
"""On a table's event: the tables that it is one of. Its data version is its own."""

InputTags = Mapping[dg.AssetKey, Mapping[str, str]]


def latest_record(instance: dg.DagsterInstance, key: dg.AssetKey) -> dg.EventLogRecord | None:
    return next(iter(instance.fetch_materializations(key, limit=1).records), None)


def latest_event(instance: dg.DagsterInstance, key: dg.AssetKey) -> dg.AssetMaterialization | None:
    return record.asset_materialization if (record := latest_record(instance, key)) else None


def tag_of(event: dg.AssetMaterialization | None, name: str) -> str | None:
    return (event.tags or {}).get(name) if event else None


def provenance(instance: dg.DagsterInstance, spec: dg.AssetSpec) -> dict[str, str]:
    """Returns the tags which say that an asset was made from its dependencies as they are now."""
    inputs = input_tags(instance, (dep.asset_key for dep in spec.deps))
    return {"dagster/code_version": spec.code_version or "treespec", **merged(inputs, spec)}


def input_tags(instance: dg.DagsterInstance, keys: Iterable[dg.AssetKey]) -> InputTags:
    found = {}
    for key in keys:
        name, record = key.to_user_string(), latest_record(instance, key)
        version = tag_of(record.asset_materialization, DATA_VERSION) if record else None
        found[key] = {
            f"dagster/input_data_version/{name}": version or "INITIAL",
            f"dagster/input_event_pointer/{name}": str(record.storage_id) if record else "NULL",
        }
    return found


def merged(inputs: InputTags, spec: dg.AssetSpec) -> dict[str, str]:
    """Returns the tags of those inputs that the asset depends on."""
    return {k: v for dep in spec.deps for k, v in inputs.get(dep.asset_key, {}).items()}
