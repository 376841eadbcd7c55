"""The combined tables: one computation, and an asset for each table."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from treespec_core import DerivedTables, StoreError, Survey, combine_tables, purge
from treespec_dagster.assets.checks import table_checks
from treespec_dagster.assets.contract_checks import contract_checks
from treespec_dagster.assets.data_versions import input_tags
from treespec_dagster.assets.flattened import FlattenStage
from treespec_dagster.assets.specs import AssetSpecs
from treespec_dagster.assets.table_events import table_events
from treespec_dagster.failures import RETRY_POLICY, explained_failures, failure
from treespec_dagster.settings import Settings


def can_purge(survey: Survey) -> bool:
    """A purge that came before the steps would publish the tables without their results."""
    return survey.state.must_purge and not (survey.state.pending or survey.tables_are_behind)


def combined_assets(
    settings: Settings, specs: AssetSpecs, flatten: FlattenStage
) -> dg.AssetsDefinition:
    checks = table_checks(settings, specs)
    checks += contract_checks(settings, specs, checks)
    steps = list(specs.pipeline.steps) if specs.pipeline else []

    def is_launched_with_files(run: dg.DagsterRun) -> bool:
        if run.asset_selection is None:
            return run.job_name != settings.named("combine")
        return flatten.key in run.asset_selection or "dagster/backfill" in run.tags

    @dg.multi_asset(
        name=settings.named("combined"),
        specs=[spec.replace_attributes(skippable=True) for spec in specs.tables.values()],
        check_specs=[check.spec for check in checks],
        can_subset=True,
        retry_policy=RETRY_POLICY,
        required_resource_keys={settings.heartbeat_key},
    )
    def combined(context: dg.AssetExecutionContext) -> Iterator[Any]:
        # Checks that are run by themselves judge the tables as they are.
        instance, selected = context.instance, context.selected_asset_keys
        if selected and is_launched_with_files(context.run):
            # Nobody could choose a file that has no partition, as one that has just been fetched.
            with explained_failures(context):
                keys = flatten.without_partition(instance)
            yield from flatten.take(context, keys)
        seen = input_tags(instance, [specs.source_files.key, flatten.key])
        with explained_failures(context):
            job = settings.job()
            if (survey := Survey(job)).has_nothing_to_combine:
                raise StoreError(
                    f"no file has been flattened into {settings.store.url}, so there is nothing"
                    " to combine. Check `out` and the source, or materialize `flattened` first"
                )
            if selected:
                combine_tables(survey)
                DerivedTables(job.store).claim(steps, will_run=bool(job.runnable_steps))
                if can_purge(survey):
                    purge(job)
            snapshot = job.store.newest()
        if missing := specs.tables.keys() - snapshot.catalog.keys():
            message = f"the spec no longer has the table {min(missing)}; reload the definitions"
            raise failure(context, "passing", message)
        if snapshot.entry.failed_checks:
            context.log.warning("The tables are held back, since %s.", snapshot.why_incomplete())
        elif selected:
            yield from table_events(settings, specs, instance, snapshot, seen, selected)
        for check in checks:
            if check.spec.key in context.selected_asset_check_keys:
                yield check.result(snapshot)

    return combined
