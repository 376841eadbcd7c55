"""The assets of a spec, with the jobs that run them."""

from typing import Any

import dagster as dg

from treespec_core import DerivedTables
from treespec_dagster.assets import flattened, trees
from treespec_dagster.assets.combined import combined_assets
from treespec_dagster.assets.destination import destination_asset
from treespec_dagster.assets.fetched import fetched_asset
from treespec_dagster.assets.file_stage import FileStage
from treespec_dagster.assets.io_manager import TreespecIOManager
from treespec_dagster.assets.specs import AssetSpecs, GetAssetSpec, distinct_name
from treespec_dagster.failures import mark_lasting
from treespec_dagster.settings import Settings


class Stages:
    def __init__(self, settings: Settings, get_asset_spec: GetAssetSpec | None = None) -> None:
        self.settings = settings
        self.specs = specs = AssetSpecs(settings, get_asset_spec)
        self.flatten = FileStage(settings, "flatten", specs.flattened, flattened.flatten)
        self.trees = FileStage(settings, "trees", specs.trees, trees.build)
        self._assets = [self.flatten.asset, self.trees.asset]
        self.jobs: list[Any] = []
        self.assets_of: dict[str, list[dg.AssetsDefinition]] = {
            self.trees.range_job.name: [self.trees.asset]
        }
        for stage in (self.flatten, self.trees):
            self.jobs += [stage.range_job, stage.list_job]

        self.fetch_job = None
        if specs.fetched:
            self._add_job("fetch", [fetched_asset(settings, specs.fetched)])
            self.fetch_job = self.jobs[-1]
        self.combine_job = self._add_job("combine", [combined_assets(settings, specs)])
        self.steps_job = self._add_job("steps", specs.steps, mark_lasting) if specs.steps else None
        self.load_jobs = {
            name: self._add_job(
                f"load_{distinct_name(name)}", [destination_asset(settings, name, spec)]
            )
            for name, spec in specs.destinations.items()
        }

    def definitions(self) -> dg.Definitions:
        settings, pipeline = self.settings, self.specs.pipeline
        io_manager = TreespecIOManager(
            base_dir=DerivedTables(settings.store).location,
            out=settings.store.url,
            steps=list(pipeline.steps) if pipeline else [],
            preview_rows=settings.preview_rows,
        )
        return dg.Definitions(
            assets=[self.specs.source_files, *self._assets],
            jobs=self.jobs,
            resources={settings.io_manager_key: io_manager, **self.specs.step_resources},
        )

    def _add_job(
        self, verb: str, assets: list[dg.AssetsDefinition], *hooks: dg.HookDefinition
    ) -> str:
        name = self.settings.named(verb)
        self._assets += assets
        self.assets_of[name] = assets
        self.jobs.append(
            dg.define_asset_job(name, assets, executor_def=dg.in_process_executor, hooks=set(hooks))
        )
        return name
