"""Running a pipeline through Dagster, with no server and no store."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dagster as dg
import polars as pl
from dagster._core.execution.stats import RunStepKeyStatsSnapshot

from treespec_core.pipeline import PipelineSpec, StepResult, StepStatus
from treespec_core.pipeline.cache import StepCache
from treespec_core.pipeline.params import bind_params
from treespec_core.pipeline.relations import Frame
from treespec_core.pipeline.results import skip_if_blocked
from treespec_dagster.steps import dagster_name, step_definitions


class DagsterPipelineRunner:
    """Materializes the steps as assets in this process. `instance` keeps a record of the run."""

    def __init__(
        self, cache_folder: str | Path | None = None, *, instance: dg.DagsterInstance | None = None
    ) -> None:
        self._cache = StepCache(cache_folder)
        self._instance = instance

    def run(
        self,
        spec: PipelineSpec,
        params: Mapping[str, Any] | None = None,
        *,
        tables: Mapping[str, Frame] | None = None,
    ) -> dict[str, StepResult]:
        values = bind_params(spec.params, params)
        spec.check_tables(tables or {})
        if not spec.steps:
            return {}
        prefix = dagster_name(spec.name)
        table_keys = {name: dg.AssetKey([prefix, "combined", name]) for name in spec.tables}
        frames = _Frames({key: (tables or {})[name] for name, key in table_keys.items()})
        with (
            TemporaryDirectory() as scratch,
            nullcontext(self._instance)
            if self._instance
            else dg.DagsterInstance.ephemeral() as instance,
        ):
            definitions = step_definitions(
                spec,
                tables=table_keys,
                key_prefix=[prefix, "derived"],
                io_manager_key="io_manager",
                derived_folder=Path(scratch),
                params=values,
                cache=self._cache,
            )
            assets = [a for a in definitions.assets or () if isinstance(a, dg.AssetsDefinition)]
            run = dg.materialize(
                [*assets, *map(dg.AssetSpec, table_keys.values())],
                resources={"io_manager": frames, **(definitions.resources or {})},
                run_config={"loggers": {"console": {"config": {"log_level": "WARNING"}}}},
                instance=instance,
                raise_on_error=False,
            )
            stats = {step.step_key: step for step in instance.get_run_step_stats(run.run_id)}
        results: dict[str, StepResult] = {}
        for name, asset in zip(spec.steps, assets, strict=True):
            results[name] = skip_if_blocked(spec, name, results) or step_result(
                run, stats[asset.op.name]
            )
        return results


def step_result(run: dg.ExecuteInProcessResult, stats: RunStepKeyStatsSnapshot) -> StepResult:
    duration = (stats.end_time or 0) - (stats.start_time or 0)
    attempts = stats.attempts or 1
    if failure := run.failure_data_for_node(stats.step_key):
        ours = failure.user_failure_data
        error = ours.description if ours else failure.error_display_string
        return StepResult(StepStatus.FAILED, None, duration, attempts, error=error)
    [materialization] = run.asset_materializations_for_node(stats.step_key)
    cached = bool(materialization.metadata["cached"].value)
    output = run.output_for_node(stats.step_key)
    return StepResult(StepStatus.SUCCESS, output, duration, attempts, cached)


class _Frames(dg.IOManager):
    def __init__(self, frames: dict[dg.AssetKey, Frame]) -> None:
        self._frames = frames

    def handle_output(self, context: dg.OutputContext, obj: pl.DataFrame) -> None:
        self._frames[context.asset_key] = obj

    def load_input(self, context: dg.InputContext) -> pl.LazyFrame:
        return self._frames[context.asset_key].lazy()
