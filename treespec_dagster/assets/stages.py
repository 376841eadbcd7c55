"""The assets of a spec, with the jobs that run them."""

from functools import cached_property
from typing import Any

import dagster as dg

from treespec_dagster.assets.combined import combined_assets
from treespec_dagster.assets.destination import destination_asset
from treespec_dagster.assets.fetched import fetched_asset
from treespec_dagster.assets.flattened import FlattenStage
from treespec_dagster.assets.io_manager import TreespecIOManager
from treespec_dagster.assets.source_files import freshness_checks
from treespec_dagster.assets.specs import AssetSpecs, GetAssetSpec, distinct_name
from treespec_dagster.assets.tree_index import tree_index_asset
from treespec_dagster.assets.trees import TreesStage
from treespec_dagster.automation.run_history import unfinished_runs
from treespec_dagster.failures import mark_lasting
from treespec_dagster.heartbeat import heartbeat_resource
from treespec_dagster.partitions import default_partition
from treespec_dagster.settings import Settings

UPKEEP_VERBS = ("prune", "erase", "check")


class Stages:
    def __init__(self, settings: Settings, get_asset_spec: GetAssetSpec | None = None) -> None:
        self.settings = settings
        self.specs = specs = AssetSpecs(settings, get_asset_spec)
        self.flatten = FlattenStage(settings, specs)
        self.trees = TreesStage(settings, "trees", specs.trees)
        self.assets = [self.flatten.asset, self.trees.asset]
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
        combined = combined_assets(settings, specs, self.flatten)
        index = tree_index_asset(settings, specs, self.trees)
        self.combine_job = self._add_job("combine", [combined, index])
        # A blocking check holds the index back within the run. It must not hold back the run.
        self.assets_of[self.combine_job] = []
        self.steps_job = self._add_job("steps", specs.steps, mark_lasting) if specs.steps else None
        self.load_jobs = {
            name: self._add_job(
                f"load_{distinct_name(name)}",
                [destination_asset(settings, name, spec, specs.keys_by_name)],
            )
            for name, spec in specs.destinations.items()
        }

    def definitions(self) -> dg.Definitions:
        settings, pipeline = self.settings, self.specs.pipeline
        io_manager = TreespecIOManager(
            out=settings.out,
            steps=list(pipeline.steps) if pipeline else [],
            preview_rows=settings.preview_rows,
        )
        return dg.Definitions(
            assets=[self.specs.source_files, *self.assets],
            asset_checks=freshness_checks(settings, self.specs.source_files.key),
            jobs=self.jobs,
            resources={
                settings.io_manager_key: io_manager,
                settings.heartbeat_key: heartbeat_resource(settings),
                settings.named("default_partition"): default_partition(settings),
                **self.specs.step_resources,
            },
        )

    @cached_property
    def keys(self) -> set[dg.AssetKey]:
        return {key for asset in self.assets for key in asset.keys}

    @cached_property
    def job_names(self) -> list[str]:
        names = [job.name for job in self.jobs] + list(map(self.settings.named, UPKEEP_VERBS))
        return [*names, self.flatten.failure_job_name, self.trees.failure_job_name]

    def own_runs(self, instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
        """Returns the unfinished runs of these jobs, and of any selection with these assets."""
        return [
            run
            for run in unfinished_runs(instance)
            if run.job_name in self.job_names or self.keys & (run.asset_selection or set())
        ]

    def _add_job(
        self, verb: str, assets: list[dg.AssetsDefinition], *hooks: dg.HookDefinition
    ) -> str:
        name = self.settings.named(verb)
        self.assets += assets
        self.assets_of[name] = assets
        self.jobs.append(
            dg.define_asset_job(name, assets, executor_def=dg.in_process_executor, hooks=set(hooks))
        )
        return name
