"""Running a pipeline through Dagster, with no server and no store."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import dagster as dg
import polars as pl

from treespec_core.pipeline import (
    BaseRunner,
    Frame,
    PipelineSpec,
    StepResult,
    StepStatus,
    collect_results,
)
from treespec_dagster.assets.step_assets import step_definitions
from treespec_dagster.settings import dagster_name


class DagsterPipelineRunner(BaseRunner):
    """Materializes the steps as assets in this process. `instance` keeps a record of the run."""

    def __init__(
        self, cache_folder: str | Path | None = None, *, instance: dg.DagsterInstance | None = None
    ) -> None:
        super().__init__(cache_folder)
        self._instance = instance

    def _run_steps(
        self, spec: PipelineSpec, values: Mapping[str, Any], frames: dict[str, Frame]
    ) -> dict[str, StepResult]:
        prefix = dagster_name(spec.name)
        table_keys = {name: dg.AssetKey([prefix, "combined", name]) for name in spec.tables}
        io_manager = _MemoryIOManager({key: frames[name] for name, key in table_keys.items()})
        with (
            nullcontext(self._instance)
            if self._instance
            else dg.DagsterInstance.ephemeral() as instance,
        ):
            definitions = step_definitions(
                spec,
                tables=table_keys,
                key_prefix=[prefix, "derived"],
                io_manager_key="io_manager",
                derived=None,
                params=values,
                cache=self._cache,
            )
            assets = [a for a in definitions.assets or () if isinstance(a, dg.AssetsDefinition)]
            run = dg.materialize(
                [*assets, *map(dg.AssetSpec, table_keys.values())],
                resources={"io_manager": io_manager, **(definitions.resources or {})},
                run_config={"loggers": {"console": {"config": {"log_level": "WARNING"}}}},
                instance=instance,
                raise_on_error=False,
            )
            return step_results(spec, assets, run, instance)


def step_results(
    pipeline: PipelineSpec,
    assets: Sequence[dg.AssetsDefinition],
    run: dg.ExecuteInProcessResult,
    instance: dg.DagsterInstance,
) -> dict[str, StepResult]:
    """Reads each step's result from a run. `assets` are in the order of the steps."""
    stats = {each.step_key: each for each in instance.get_run_step_stats(run.run_id)}

    def result_of(op: str) -> StepResult:
        duration = (stats[op].end_time or 0) - (stats[op].start_time or 0)
        attempts = stats[op].attempts or 1
        if error := error_of(run, op):
            return StepResult(StepStatus.FAILED, None, duration, attempts, error=error)
        [materialization] = run.asset_materializations_for_node(op)
        cached = bool(materialization.metadata["cached"].value)
        return StepResult(StepStatus.SUCCESS, run.output_for_node(op), duration, attempts, cached)

    ops = {name: asset.op.name for name, asset in zip(pipeline.steps, assets, strict=True)}
    return collect_results(pipeline, lambda name: result_of(ops[name]))


def error_of(run: dg.ExecuteInProcessResult, op: str) -> str | None:
    if not (failure := run.failure_data_for_node(op)):
        return None
    ours = failure.user_failure_data
    return (ours and ours.description) or failure.error_display_string


class _MemoryIOManager(dg.IOManager):
    def __init__(self, frames: dict[dg.AssetKey, Frame]) -> None:
        self._frames = frames

    def handle_output(self, context: dg.OutputContext, obj: pl.DataFrame) -> None:
        self._frames[context.asset_key] = obj

    def load_input(self, context: dg.InputContext) -> pl.LazyFrame:
        return self._frames[context.asset_key].lazy()
