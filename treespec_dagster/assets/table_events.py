"""What Dagster is told about the tables of a snapshot."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import dagster as dg

from treespec_core import ChangeCounts, ExpiredVersionError, Snapshot
from treespec_dagster.assets.data_versions import (
    DATA_VERSION,
    SNAPSHOT_TAG,
    InputTags,
    latest_event,
    merged,
    provenance,
    tag_of,
)
from treespec_dagster.assets.lineage import table_lineage
from treespec_dagster.assets.metadata import Metadata, preview, table_metadata
from treespec_dagster.assets.specs import AssetSpecs
from treespec_dagster.settings import Settings


def table_events(
    settings: Settings,
    specs: AssetSpecs,
    instance: dg.DagsterInstance,
    snapshot: Snapshot,
    seen: InputTags,
    selected: Collection[dg.AssetKey] = (),
) -> Iterator[Any]:
    """Yields a result for each selected table. A combine makes them all, so others get an event.

    `seen` is what Dagster knew of the files when the combine began.
    """
    last = latest_event(instance, specs.tables[specs.schema.root.name].key)
    is_shown = tag_of(last, SNAPSHOT_TAG) == snapshot.id
    counts = {} if is_shown else _counts_since(last, snapshot)
    exported = f"{settings.store.url}/tables" if settings.store.has_export() else None
    for name, spec in specs.tables.items():
        if name not in snapshot.catalog or (is_shown and spec.key not in selected):
            continue
        metadata: Metadata = {"version": snapshot.version}
        if counts is not None:
            changed = counts.get(name, ChangeCounts())
            metadata["rows inserted"] = changed.inserted
            metadata["rows updated"] = changed.updated
            metadata["rows deleted"] = changed.deleted
        metadata |= table_metadata(snapshot.catalog[name])
        metadata |= table_lineage(snapshot, name, specs.source_files.key, specs.table_keys)
        metadata |= preview(snapshot.table(name), settings.preview_rows)
        if exported:
            metadata["path"] = dg.MetadataValue.path(f"{exported}/{name}.parquet")
        version, tags = snapshot.manifest.stamps[name], merged(seen, spec)
        tags[SNAPSHOT_TAG] = snapshot.id
        if spec.key in selected:
            yield dg.MaterializeResult(
                asset_key=spec.key,
                metadata=metadata,
                data_version=dg.DataVersion(version),
                tags=tags,
            )
        else:
            tags = {**provenance(instance, spec), **tags, DATA_VERSION: version}
            yield dg.AssetMaterialization(spec.key, metadata=metadata, tags=tags)


def _counts_since(
    last: dg.AssetMaterialization | None, snapshot: Snapshot
) -> dict[str, ChangeCounts] | None:
    """Counts from the version last shown, so that what the command line did is in the plot too."""
    shown = last.metadata["version"].value if last and "version" in last.metadata else None
    since = min(shown, snapshot.version - 1) if isinstance(shown, int) else 0
    with suppress(ExpiredVersionError):
        return snapshot.change_counts(since)
    return None
