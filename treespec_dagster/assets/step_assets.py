"""A pipeline's steps as assets."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import dagster as dg
import polars as pl

from treespec_core import DerivedTables
from treespec_core.pipeline import (
    STEP_FAILURES,
    PipelineSpec,
    RetryConfig,
    StepCache,
    StepDefinition,
    attempt_step,
    describe_failure,
    fingerprint,
    rows_fingerprint,
)
from treespec_dagster.assets.lineage import TracedInputs, last_lineage
from treespec_dagster.assets.step_config import params_resource
from treespec_dagster.settings import dagster_name

PARAMETER_VERSIONS, ROWS_VERSION = "parameter versions", "rows version"
OUTLINE_CHANGED = "the steps, their inputs or their parameters have changed; reload the definitions"


def step_definitions(
    pipeline: PipelineSpec,
    *,
    tables: Mapping[str, dg.AssetKey],
    key_prefix: Sequence[str],
    io_manager_key: str,
    derived: Callable[[], DerivedTables] | None,
    resource_keys: Collection[str] = (),
    params: Mapping[str, Any] | None = None,
    group_name: str | None = None,
    cache: StepCache | None = None,
    before_step: Callable[[dg.AssetExecutionContext], PipelineSpec] | None = None,
) -> dg.Definitions:
    """Defines an asset for each step, and the resource `<key prefix>_params` for parameters.

    The IO manager stores results where `derived` says, if there is a store. `params` replace the
    parameters' defaults. `before_step` gives the pipeline whose code is to run.
    """
    pipeline.check_tables(tables)
    prefix = dagster_name("_".join(key_prefix))
    params_key = f"{prefix}_params"
    keys = {**tables, **{name: dg.AssetKey([*key_prefix, name]) for name in pipeline.steps}}
    cache = cache or StepCache(None)

    def step_asset(step: StepDefinition) -> dg.AssetsDefinition:
        # Dagster reserves some input names, such as "context", that a step or table may have.
        inputs = {f"input_{place}": name for place, name in enumerate(step.depends_on)}

        @dg.failure_hook(name=f"{prefix}_{step.name}_discard")
        def discard_results(_: dg.HookContext) -> None:
            if derived:
                derived().update(dict.fromkeys([step.name, *pipeline.below(step.name)]))

        @dg.asset(
            key=keys[step.name],
            ins={
                argument: dg.AssetIn(keys[name], dagster_type=pl.LazyFrame)
                for argument, name in inputs.items()
            },
            description=inspect.getdoc(step.fn) if inspect.isroutine(step.fn) else None,
            group_name=group_name or prefix,
            kinds={"polars"},
            code_version=pipeline.version,
            io_manager_key=io_manager_key,
            required_resource_keys={params_key, *resource_keys},
            retry_policy=_retry_policy(step.retry),
            hooks={discard_results},
        )
        def compute(
            context: dg.AssetExecutionContext, **frames: pl.LazyFrame
        ) -> dg.MaterializeResult[pl.DataFrame]:
            current = before_step(context) if before_step else pipeline
            if derived:
                derived().claim(pipeline.steps)
            values = getattr(context.resources, params_key)
            traced = TracedInputs({name: frames[argument] for argument, name in inputs.items()})
            kept = StepCache(derived().cache_location) if derived else cache
            try:
                output, cached, query = attempt_step(
                    current, current.steps[step.name], traced.frames, values, kept, context.log
                )
            except STEP_FAILURES as error:
                raise dg.Failure(describe_failure(error)) from error
            used = {f"params/{param.name}": str(values[param.name]) for param in step.params}
            versions = {
                PARAMETER_VERSIONS: {p.name: fingerprint(values[p.name]) for p in step.params},
                ROWS_VERSION: (version := rows_fingerprint(output, ordered=False)),
            }
            lineage = last_lineage(context) if query is None else traced.lineage(query, keys)
            metadata = {"cached": cached, **used, **versions, **lineage}
            return dg.MaterializeResult(
                value=output, metadata=metadata, data_version=dg.DataVersion(version)
            )

        return compute

    return dg.Definitions(
        assets=[step_asset(step) for step in pipeline.steps.values()],
        resources={params_key: params_resource(pipeline, params)},
    )


def outline(pipeline: PipelineSpec | None) -> str:
    """Hashes the parts of a pipeline that its assets and their configuration are made from."""
    steps = pipeline.steps.values() if pipeline else ()
    params = pipeline.params.values() if pipeline else ()
    return fingerprint(
        [(step.name, step.depends_on, [each.name for each in step.params]) for step in steps],
        [(each.name, each.type_name, each.default) for each in params],
    )


def _retry_policy(retry: RetryConfig | None) -> dg.RetryPolicy | None:
    if retry is None:
        return None
    backoff = dg.Backoff.EXPONENTIAL if retry.exponential and retry.backoff else None
    return dg.RetryPolicy(retry.attempts - 1, retry.backoff, backoff)
