"""One partition for each source file."""

import re
from collections.abc import Sequence
from typing import cast
from urllib.parse import quote, unquote

import dagster as dg

from treespec_dagster.settings import Settings

PARTITION_TAG, RANGE_START, RANGE_END = (
    "dagster/partition",
    "dagster/asset_partition_range_start",
    "dagster/asset_partition_range_end",
)
NEW_FILES = "(new files)"
"""The one partition while no file has any. Dagster draws none as green, and cannot launch it."""

# Dagster's selection syntax gives these a meaning, and its UI trims spaces from the ends.
_UNSAFE = re.compile(r'[|,\[\]"\x00-\x1f\x7f]|%(?=[0-9A-Fa-f]{2})|\.(?=\.\.)|\A\s|\s\Z')


def partition_of(key: str) -> str:
    if key == NEW_FILES:
        return quote(key)
    return _UNSAFE.sub(lambda found: "%2E" if found[0] == "." else quote(found[0]), key)


def key_of(partition: str) -> str:
    return unquote(partition)


def range_tags(keys: Sequence[str]) -> dict[str, str]:
    return {RANGE_START: partition_of(keys[0]), RANGE_END: partition_of(keys[-1])}


def default_partition(settings: Settings) -> dg.ResourceDefinition:
    """Returns a resource that gives a run with no partition the placeholder.

    Without one, as in a plain `dg.materialize`, Dagster fails before and after our own code.
    """

    @dg.resource(description="Lets a run that names no partition take whatever is behind.")
    def default(context: dg.InitResourceContext) -> None:
        run, instance = context.run, context.instance
        if run and instance and not {PARTITION_TAG, RANGE_START} & run.tags.keys():
            instance.add_run_tags(run.run_id, {PARTITION_TAG: NEW_FILES})
            instance.add_dynamic_partitions(settings.named("files"), [NEW_FILES])
            cast(dict[str, str], run.tags)[PARTITION_TAG] = NEW_FILES

    return default


def known_keys(settings: Settings, instance: dg.DagsterInstance) -> list[str]:
    """Returns the keys that have a partition, in the order that ranges follow."""
    partitions = instance.get_dynamic_partitions(settings.named("files"))
    return [key_of(each) for each in partitions if each != NEW_FILES]


def has_placeholder(settings: Settings, instance: dg.DagsterInstance) -> bool:
    return instance.has_dynamic_partition(settings.named("files"), NEW_FILES)


def add_partitions(settings: Settings, instance: dg.DagsterInstance, keys: Sequence[str]) -> None:
    for start in range(0, len(keys), 5000):  # SQLite limits the values in one statement.
        partitions = list(map(partition_of, keys[start : start + 5000]))
        instance.add_dynamic_partitions(settings.named("files"), partitions)


def delete_partitions(
    settings: Settings, instance: dg.DagsterInstance, keys: Sequence[str]
) -> None:
    for key in keys:
        instance.delete_dynamic_partition(settings.named("files"), partition_of(key))


def shown_states(
    settings: Settings, instance: dg.DagsterInstance, asset: dg.AssetKey, keys: Sequence[str]
) -> dict[str, str]:
    """Returns the UI's state for each key that was tried: MATERIALIZED, FAILED or IN_PROGRESS."""
    key_by_partition = {partition_of(key): key for key in keys}
    states = instance.get_status_by_partition(asset, list(key_by_partition), settings.partitions)
    return {key_by_partition[each]: state.name for each, state in (states or {}).items() if state}
