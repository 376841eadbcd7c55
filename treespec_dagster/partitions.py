"""One partition for each source file."""

import re
from collections.abc import Sequence
from urllib.parse import quote, unquote

import dagster as dg

from treespec_dagster.settings import Settings

# Dagster's selection syntax gives these a meaning, and its UI trims spaces from the ends.
_UNSAFE = re.compile(r'[|,\[\]"\x00-\x1f\x7f]|%(?=[0-9A-Fa-f]{2})|\.(?=\.\.)|\A\s|\s\Z')


def partition_of(key: str) -> str:
    return _UNSAFE.sub(lambda found: "%2E" if found[0] == "." else quote(found[0]), key)


def key_of(partition: str) -> str:
    return unquote(partition)


def known_keys(settings: Settings, instance: dg.DagsterInstance) -> list[str]:
    """Returns the keys that have a partition, in the order that ranges follow."""
    return list(map(key_of, instance.get_dynamic_partitions(settings.named("files"))))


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
    partitions = list(map(partition_of, keys))
    states = instance.get_status_by_partition(asset, partitions, settings.partitions) or {}
    return {key_of(partition): state.name for partition, state in states.items() if state}
