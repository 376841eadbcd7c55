"""The asset `tree_index`, which stands between the tables and the trees.

Dagster marks every partition as unsynced when an asset with no partitions above it changes, and a
combine changes few trees. So this asset takes the mark in their place, and keeps its data version.
"""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from treespec_core import Survey
from treespec_dagster.assets.data_versions import latest_record
from treespec_dagster.assets.file_stage import FileStage
from treespec_dagster.assets.metadata import Metadata
from treespec_dagster.assets.specs import AssetSpecs
from treespec_dagster.automation.run_history import VERSION_TAG
from treespec_dagster.failures import RETRY_POLICY, explained_failures
from treespec_dagster.partitions import key_of, known_keys, shown_states
from treespec_dagster.settings import Settings

_PAGE = 1000


def tree_index_asset(
    settings: Settings, specs: AssetSpecs, trees: FileStage
) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=settings.named("tree_index"),
        specs=[specs.tree_index],
        retry_policy=RETRY_POLICY,
        required_resource_keys={settings.heartbeat_key},
    )
    def tree_index(context: dg.AssetExecutionContext) -> Iterator[Any]:
        instance = context.instance
        with explained_failures(context):
            survey = Survey(settings.job())
            version, behind = survey.job.store.newest().store_id, set(survey.trees_behind())
        shown = shown_states(settings, instance, trees.key, known_keys(settings, instance))
        # The sensors build what is behind. A person cannot know which other trees a file changes.
        is_by_hand = VERSION_TAG not in context.run.tags
        keys = behind & shown.keys() if is_by_hand else set()
        if not latest_record(instance, specs.tree_index.key):
            # Trees that were built before there was an index would stay marked as unsynced.
            keys |= shown.keys()
        if is_by_hand or shown.keys() - survey.trees.keys():
            for key, op in _flattened_since_last_time(instance, specs):
                is_taken_along = is_by_hand and op == settings.named("combined")
                # Nothing else would tell Dagster that a file which has changed still has no tree.
                if is_taken_along or (key in shown and key not in survey.trees):
                    keys.add(key)
        yield dg.MaterializeResult(
            metadata=index_metadata(survey, len(behind)), data_version=dg.DataVersion(version)
        )
        yield from trees.take(context, sorted(keys))

    return tree_index


def index_metadata(survey: Survey, behind: int) -> Metadata:
    return {"trees": len(survey.trees), "to build or remove": behind}


def _flattened_since_last_time(
    instance: dg.DagsterInstance, specs: AssetSpecs
) -> Iterator[tuple[str, str | None]]:
    """Yields each file's key, with the op that flattened it."""
    last, cursor, has_more = latest_record(instance, specs.tree_index.key), None, True
    since = last.storage_id if last else None
    wanted = dg.AssetRecordsFilter(specs.flattened.key, after_storage_id=since)
    while has_more:
        page = instance.fetch_materializations(wanted, _PAGE, cursor)
        cursor, has_more = page.cursor, page.has_more
        for record in page.records:
            if record.partition_key:
                yield key_of(record.partition_key), record.event_log_entry.step_key
