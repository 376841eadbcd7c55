"""The combined tables: one computation, and an asset for each table."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from treespec_core.errors import StoreError
from treespec_core.operations.combine_tables import combine_store
from treespec_core.pipeline.derived import DerivedTables
from treespec_core.pipeline.params import bind_params
from treespec_core.store.snapshots import CURRENT, table_path
from treespec_core.store.store import Ledger, Store, open_store
from treespec_dagster.assets.checks import table_checks
from treespec_dagster.assets.metadata import preview, table_metadata
from treespec_dagster.assets.specs import AssetSpecs
from treespec_dagster.failures import RETRY_POLICY, explained_failures, failure
from treespec_dagster.settings import Settings


def has_nothing_to_combine(store: Store, ledger: Ledger) -> bool:
    """A store whose files were all pruned has empty tables. One that never had any has none."""
    return all(each.name == "pruned" for each in ledger.states.values()) and not store.snapshot()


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
            if has_nothing_to_combine(settings.store, settings.store.ledger()):
                raise StoreError(
                    f"no file has been flattened into {settings.store.folder}, so there is nothing"
                    " to combine. Check `out`, or materialize `flattened` first"
                )
            store = Store.create(settings.store.folder)
            derived = DerivedTables(store.derived_folder)
            derived.claim(steps)
            # Checks that are run by themselves judge the tables as they are.
            if context.selected_asset_keys and combine_store(settings.read_spec(), store):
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
                        "path": dg.MetadataValue.path(table_path(store.folder / CURRENT, name)),
                    },
                    data_version=dg.DataVersion(snapshot.id),
                )
        for check in checks:
            if check.spec.key in context.selected_asset_check_keys:
                yield check.result(snapshot)

    return combined
