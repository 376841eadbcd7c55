"""The combined tables: one computation, and an asset for each table."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from treespec_core import DerivedTables, StoreError, Survey, combine_tables
from treespec_dagster.assets.checks import table_checks
from treespec_dagster.assets.metadata import preview, table_metadata
from treespec_dagster.assets.specs import AssetSpecs
from treespec_dagster.failures import RETRY_POLICY, explained_failures, failure
from treespec_dagster.settings import Settings


def combined_assets(settings: Settings, specs: AssetSpecs) -> dg.AssetsDefinition:
    checks = table_checks(settings, specs)
    steps = list(specs.pipeline.steps) if specs.pipeline else []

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
            if (survey := Survey(job)).has_nothing_to_combine:
                raise StoreError(
                    f"no file has been flattened into {settings.store.url}, so there is nothing"
                    " to combine. Check `out`, or materialize `flattened` first"
                )
            # Checks that are run by themselves judge the tables as they are.
            if context.selected_asset_keys:
                combine_tables(survey)
                DerivedTables(job.store).claim(steps, will_run=bool(job.runnable_steps))
            snapshot = job.store.newest()
            exported = f"{job.store.url}/tables" if job.store.has_export() else None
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
                        **(
                            {"path": dg.MetadataValue.path(f"{exported}/{name}.parquet")}
                            if exported
                            else {}
                        ),
                    },
                    data_version=dg.DataVersion(snapshot.id),
                )
        for check in checks:
            if check.spec.key in context.selected_asset_check_keys:
                yield check.result(snapshot)

    return combined
