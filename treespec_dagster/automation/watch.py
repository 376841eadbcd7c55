"""The sensor that starts no runs, and so is always on. It keeps what the UI shows true."""

import json
import time

import dagster as dg

from treespec_core import Survey
from treespec_dagster.assets.data_versions import latest_record
from treespec_dagster.assets.source_files import FRESHNESS_CHECK, freshness, last_arrival
from treespec_dagster.assets.stages import Stages
from treespec_dagster.automation.lost_runs import Silence, fail_lost_runs
from treespec_dagster.automation.run_history import unfinished_runs
from treespec_dagster.partitions import (
    NEW_FILES,
    PARTITION_TAG,
    RANGE_START,
    add_partitions,
    has_placeholder,
    known_keys,
)
from treespec_dagster.settings import Settings


def watch_sensor(stages: Stages) -> dg.SensorDefinition:
    settings, source = stages.settings, stages.specs.source_files.key
    own_checks = {key for asset in stages.assets for key in asset.check_keys}

    @dg.sensor(
        name=settings.named("watch"),
        description="Starts no runs. Fails lost ones, and says whether the feed has gone quiet.",
        minimum_interval_seconds=settings.interval_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def watch(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        instance, repository = context.instance, context.repository_def
        noted = json.loads(context.cursor or "{}")
        checks = repository.asset_checks_defs_by_key.keys() - own_checks if repository else set()
        before = {run: Silence(*each) for run, each in noted.get("runs", {}).items()}
        lost, noted["runs"] = fail_lost_runs(stages, instance, checks, before)
        # One file's partition shows that there are some, at a cost that does not grow with them.
        last = latest_record(instance, stages.flatten.key)
        has_file = last and instance.has_dynamic_partition(
            settings.named("files"), last.partition_key or ""
        )
        if not has_file or has_placeholder(settings, instance):
            offer_partitions(settings, instance)
        events = []
        if settings.fresh_hours and (record := latest_record(instance, source)):
            result = freshness(settings.fresh_hours, last_arrival(instance, source))
            # The UI shows a result only if it is from a later second than the asset's event.
            shown = [record.storage_id, result["passed"], time.time() < record.timestamp + 1]
            if noted.get("freshness") != shown:
                events.append(dg.AssetCheckEvaluation(source, FRESHNESS_CHECK, **result))
                noted["freshness"] = shown
        said = f"Failed as lost: {', '.join(lost)}." if lost else "No run is known to be lost."
        return dg.SensorResult(skip_reason=said, asset_events=events, cursor=json.dumps(noted))

    return watch


def offer_partitions(settings: Settings, instance: dg.DagsterInstance) -> None:
    """Sees to it that there is a partition to launch: the files' own, or else the placeholder."""
    name, has_files = settings.named("files"), bool(known_keys(settings, instance))
    if not has_files and (settings.takes_files_at_set_times or not settings.automate):
        survey = Survey(settings.job())
        keys = {file.key for file in survey.listing.files} | {r.key for r in survey.ledger.good()}
        add_partitions(settings, instance, sorted(keys))
        has_files = bool(keys)
    if not has_files:
        instance.add_dynamic_partitions(name, [NEW_FILES])
    elif has_idle_placeholder(settings, instance):
        instance.delete_dynamic_partition(name, NEW_FILES)


def has_idle_placeholder(settings: Settings, instance: dg.DagsterInstance) -> bool:
    return has_placeholder(settings, instance) and not any(
        NEW_FILES in (run.tags.get(PARTITION_TAG), run.tags.get(RANGE_START))
        for run in unfinished_runs(instance)
    )
