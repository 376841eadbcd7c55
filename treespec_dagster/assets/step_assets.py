"""A pipeline's steps as assets."""

import inspect
from collections.abc import Callable, Mapping, Sequence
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
)
from treespec_dagster.assets.step_config import params_resource
from treespec_dagster.settings import dagster_name

PARAMETER_VERSIONS = "parameter versions"
OUTLINE_CHANGED = "the steps, their inputs or their parameters have changed; reload the definitions"


def step_definitions(
    pipeline: PipelineSpec,
    *,
    tables: Mapping[str, dg.AssetKey],
    key_prefix: Sequence[str],
    io_manager_key: str,
    derived: DerivedTables | None,
    params: Mapping[str, Any] | None = None,
    group_name: str | None = None,
    cache: StepCache | None = None,
    before_step: Callable[[dg.AssetExecutionContext], PipelineSpec] | None = None,
) -> dg.Definitions:
    """Defines an asset for each step, and the resource `<key prefix>_params` for parameters.

    The IO manager stores results in `derived`, if there is a store. `params` replace the
    parameters' defaults. `before_step` gives the pipeline whose code is to run.
    """
    pipeline.check_tables(tables)
    prefix = dagster_name("_".join(key_prefix))
    params_key = f"{prefix}_params"
    keys = {**tables, **{name: dg.AssetKey([*key_prefix, name]) for name in pipeline.steps}}
    step_cache = cache or StepCache(derived.cache_location if derived else None)

    def step_asset(step: StepDefinition) -> dg.AssetsDefinition:
        # Dagster reserves some input names, such as "context", that a step or table may have.
        inputs = {f"input_{place}": name for place, name in enumerate(step.depends_on)}

        @dg.failure_hook(name=f"{prefix}_{step.name}_discard")
        def discard_results(_: dg.HookContext) -> None:
            if derived:
                derived.update(dict.fromkeys([step.name, *pipeline.below(step.name)]))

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
            required_resource_keys={params_key},
            retry_policy=_retry_policy(step.retry),
            hooks={discard_results},
        )
        def compute(
            context: dg.AssetExecutionContext, **frames: pl.LazyFrame
        ) -> dg.Output[pl.DataFrame]:
            current = before_step(context) if before_step else pipeline
            if derived:
                derived.claim(pipeline.steps)
            values = getattr(context.resources, params_key)
            named = {name: frames[argument] for argument, name in inputs.items()}
            try:
                output, cached = attempt_step(
                    current, current.steps[step.name], named, values, step_cache, context.log
                )
            except STEP_FAILURES as error:
                raise dg.Failure(describe_failure(error)) from error
            used = {f"params/{param.name}": str(values[param.name]) for param in step.params}
            versions = {
                PARAMETER_VERSIONS: {p.name: fingerprint(values[p.name]) for p in step.params}
            }
            return dg.Output(output, metadata={"cached": cached, **used, **versions})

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
