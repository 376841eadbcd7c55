"""The combined tables: one computation, and an asset for each table."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from treespec_core import StoreError, Survey, combine_tables, open_store
from treespec_core.pipeline import bind_params
from treespec_dagster.assets.checks import table_checks
from treespec_dagster.assets.metadata import preview, table_metadata
from treespec_dagster.assets.specs import AssetSpecs
from treespec_dagster.failures import RETRY_POLICY, explained_failures, failure
from treespec_dagster.settings import Settings


def combined_assets(settings: Settings, specs: AssetSpecs) -> dg.AssetsDefinition:
    checks = table_checks(settings, specs)
    steps = list(specs.pipeline.steps) if specs.pipeline else []

    def will_run_steps() -> bool:
        """Loads wait for the steps, unless a parameter has no value."""
        params = specs.pipeline.params if specs.pipeline else {}
        return bind_params(params, settings.params, partly=True).keys() >= params.keys()

    @dg.multi_asset(
        name=settings.named("combined"),
        specs=[spec.replace_attributes(skippable=True) for spec in specs.tables.values()],
        check_specs=[check.spec for check in checks],
        can_subset=True,
        retry_policy=RETRY_POLICY,
    )
    def combined(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with explained_failures(context):
            job = settings.job()
            if Survey(job).has_nothing_to_combine:
                raise StoreError(
                    f"no file has been flattened into {settings.store.folder}, so there is nothing"
                    " to combine. Check `out`, or materialize `flattened` first"
                )
            store, derived = job.store, job.store.derived
            derived.claim(steps)
            # Checks that are run by themselves judge the tables as they are.
            if context.selected_asset_keys and combine_tables(job):
                remove = derived.expire if will_run_steps() else derived.discard
                for step in steps:
                    remove(step)
            snapshot = open_store(store.folder)
        if missing := specs.tables.keys() - snapshot.catalog.keys():
            message = f"the spec no longer has the table {min(missing)}; reload the definitions"
            raise failure(context, "passing", message)
        for name, spec in specs.tables.items():
            if spec.key in context.selected_asset_keys:
                yield dg.MaterializeResult(
                    asset_key=spec.key,
                    metadata={
                        **table_metadata(snapshot.catalog[name]),
                        **preview(snapshot.table(name), settings.preview_rows),
                        "path": dg.MetadataValue.path(store.table_path(name)),
                    },
                    data_version=dg.DataVersion(snapshot.id),
                )
        for check in checks:
            if check.spec.key in context.selected_asset_check_keys:
                yield check.result(snapshot)

    return combined
