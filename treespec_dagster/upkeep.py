"""The jobs that prune, erase and check a store. Those that destroy data ask first."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import dagster as dg
from pydantic import Field

from treespec_core import Survey, TreespecError, check, erase, purge
from treespec_dagster.assets.data_versions import DATA_VERSION, provenance
from treespec_dagster.assets.metadata import as_table
from treespec_dagster.assets.source_files import source_event
from treespec_dagster.assets.stages import UPKEEP_VERBS, Stages
from treespec_dagster.assets.table_events import table_events
from treespec_dagster.assets.tree_index import index_metadata
from treespec_dagster.failures import explained_failures
from treespec_dagster.partitions import RANGE_START, delete_partitions

_FILES_NAMED = 20


class PruneConfig(dg.Config):
    confirm: int = Field(0, description="How many files are to go. A launch with 0 names them.")


class EraseConfig(dg.Config):
    key: list[str] = Field(
        description="The record's dedup key, as for `treespec erase`. It stays in this run's "
        "configuration until you delete the run."
    )
    table: str | None = Field(None, description="The record's table, if several have the key.")
    confirm: int = Field(0, description="How many rows are to go. A launch with 0 counts them.")


class CheckConfig(dg.Config):
    repair: bool = Field(False, description="Mend what is damaged, as `check --repair` does.")


def upkeep_jobs(stages: Stages) -> list[dg.JobDefinition]:
    settings = stages.settings
    resources = {settings.heartbeat_key}

    @dg.op(name=settings.named("prune_files"), out={}, required_resource_keys=resources)
    def prune_files(context: dg.OpExecutionContext, config: PruneConfig) -> Iterator[Any]:
        """Removes the rows, trees and partitions of files that are no longer there."""
        with explained_failures(context):
            survey = Survey(job := settings.job())
            for folder in survey.listing.missing_folders:
                raise TreespecError(f"the folder {folder} is not there, so nothing is pruned")
            stored = {each.key: each.result.rows for each in survey.ledger.good()}
            keys = [key for key in survey.absent() if key in stored]
            if not (keys or survey.state.must_purge):
                context.log.info("No file has vanished, so there is nothing to prune.")
                return
            rows = sum(n for key in keys for name, n in stored[key].items() if name[0] != "_")
            what = f"{len(keys):,} vanished file(s), with {rows:,} row(s)"
            _require_confirmation(config.confirm, len(keys), what, keys)
            pruned = survey.note_absent(prune=True)
            failed = purge(job)
        # A run over a range fails if one of its ends is deleted. The sensors delete them later.
        if not any(RANGE_START in run.tags for run in stages.own_runs(context.instance)):
            delete_partitions(settings, context.instance, pruned)
        context.log.info(f"Pruned {what}: {_named(keys)}.")
        yield from _after_removal(stages, context.instance, failed)

    @dg.op(name=settings.named("erase_record"), out={}, required_resource_keys=resources)
    def erase_record(context: dg.OpExecutionContext, config: EraseConfig) -> Iterator[Any]:
        """Removes every copy of a record from the store, and keeps it out from now on."""
        with explained_failures(context):
            erasing = partial(erase, settings.store.url, config.key, table=config.table)
            records = erasing(dry_run=True).records
            if not any(record.is_known for record in records):
                raise TreespecError("no file has a record with that key, so nothing is erased")
            rows = sum(record.rows for record in records)
            files = sorted({file for record in records for file in record.files})
            what = f"{rows:,} row(s) of a record in {records[0].table}, from {len(files):,} file(s)"
            _require_confirmation(config.confirm, rows, what, files)
            report = erasing()
        others = ", ".join(["the source files", "backups", *report.out_of_reach])
        context.log.info(f"Erased {what}." if rows else "The record had already been erased.")
        context.log.warning(
            f"Treespec cannot reach {others}, previews, or a destination before its next load. "
            "Delete this job's runs, whose configuration has the key."
        )
        yield from _after_removal(stages, context.instance, report.failed)

    @dg.op(name=settings.named("check_store"), required_resource_keys=resources)
    def check_store(context: dg.OpExecutionContext, config: CheckConfig) -> None:
        """Reads every file of the store against its checksum."""
        with explained_failures(context):
            report = check(settings.store.url, repair=config.repair)
        for name, fault in report.mended.items():
            context.log.info(f"Mended {name}, which {fault}.")
        faults = [f"{name} {fault}" for name, fault in report.damaged.items()]
        faults += [f"{name}: {loss}" for name, loss in report.lost.items()]
        if faults:
            advice = [] if config.repair else ["To mend it, launch again with repair: true."]
            raise dg.Failure("\n".join([*faults, *advice]), allow_retries=False)
        context.log.info(f"All {report.checked:,} files of the store are sound.")

    def job_of(verb: str, op: dg.OpDefinition) -> dg.JobDefinition:
        @dg.job(
            name=settings.named(verb),
            description=op.description,
            executor_def=dg.in_process_executor,
            run_tags={"dagster/max_retries": "0"},
        )
        def job() -> None:
            op()

        return job

    return list(map(job_of, UPKEEP_VERBS, (prune_files, erase_record, check_store)))


def _require_confirmation(given: int, count: int, what: str, files: Sequence[str]) -> None:
    """A number, and not a switch, so that a launch cannot remove more than was shown."""
    if count and given != count:
        raise dg.Failure(
            f"Nothing was removed. This would remove for good {what}: {_named(files)}. "
            f"To go ahead, launch again with confirm: {count}",
            {"files": as_table([{"file": key} for key in files])},
            allow_retries=False,
        )


def _named(files: Sequence[str]) -> str:
    more = len(files) - _FILES_NAMED
    return ", ".join(files[:_FILES_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _after_removal(
    stages: Stages, instance: dg.DagsterInstance, failed: Mapping[str, str]
) -> Iterator[Any]:
    """Tells Dagster of the new tables, so that what is below them shows as unsynced."""
    settings, specs = stages.settings, stages.specs
    survey = Survey(settings.job())
    files = (each.result.file for each in survey.ledger.good())
    yield source_event(specs.source_files.key, settings.store, files)
    snapshot = settings.store.newest()
    yield from table_events(settings, specs, instance, snapshot, {})
    yield dg.AssetMaterialization(
        specs.tree_index.key,
        metadata=index_metadata(survey, len(failed)),
        tags={**provenance(instance, specs.tree_index), DATA_VERSION: snapshot.store_id},
    )
    if failed:
        trees = (f"the tree of {key} may still have the rows: {why}" for key, why in failed.items())
        raise dg.Failure("\n".join(trees), allow_retries=False)
