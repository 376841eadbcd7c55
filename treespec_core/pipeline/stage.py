"""A spec's pipeline as the stage after combine."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from treespec_core.errors import PipelineError
from treespec_core.pipeline.builder import PipelineBuilder, PipelineSpec
from treespec_core.pipeline.derived import DerivedTables, parameter_versions
from treespec_core.pipeline.fingerprints import fingerprint
from treespec_core.pipeline.params import bind_params
from treespec_core.pipeline.runner import SimplePipelineRunner
from treespec_core.pipeline.runner_protocol import StepStatus
from treespec_core.spec.imports import import_object
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.snapshots import Snapshot


class BoundPipeline(NamedTuple):
    pipeline: PipelineSpec
    values: Mapping[str, Any]


@dataclass(frozen=True)
class StepReport:
    name: str
    status: StepStatus
    rows: int | None
    seconds: float
    attempts: int
    cached: bool
    error: str | None


def load_pipeline(spec: TreeSpec, table_names: Collection[str]) -> PipelineSpec | None:
    """The pipeline that the spec names, checked against the spec's tables."""
    if spec.pipeline is None:
        return None
    pipeline = import_object(spec.pipeline, spec.folder)
    if not isinstance(pipeline, PipelineSpec):
        hint = "; end it with .build()" if isinstance(pipeline, PipelineBuilder) else ""
        raise PipelineError(
            f"pipeline: {spec.pipeline} is a {type(pipeline).__name__}, not a PipelineSpec{hint}"
        )
    pipeline.check_tables(table_names)
    return pipeline


def bind_pipeline(
    spec: TreeSpec, table_names: Collection[str], params: Mapping[str, Any] | None
) -> BoundPipeline | None:
    """Everything that can be refused before a source file is read."""
    pipeline = load_pipeline(spec, table_names)
    if pipeline is not None:
        return BoundPipeline(pipeline, bind_params(pipeline.params, params))
    if params:
        raise PipelineError(
            f"parameter {next(iter(params))!r} is given, but the spec has no pipeline"
        )
    return None


def run_pipeline(bound: BoundPipeline | None, store: Snapshot) -> list[StepReport]:
    """Leave in the store the results of the steps that succeed now, and of no others."""
    derived = DerivedTables(store.derived_folder)
    derived.claim(bound.pipeline.steps if bound else ())
    if bound is None:
        return []
    pipeline, values = bound
    origin = fingerprint(store.id, pipeline, values)
    # First, so that a run that is cut short leaves no result of older tables.
    for name in pipeline.steps:
        derived.expire_unless_from(name, origin)

    runner = SimplePipelineRunner(derived.cache_folder)
    results = runner.run(pipeline, values, tables=store.tables())
    versions = {name: (f"table {name!r}", store.id) for name in pipeline.tables}
    for name, result in results.items():
        if result.output is None:
            derived.discard(name)
            continue
        step = pipeline.steps[name]
        inputs = dict(versions[each] for each in step.depends_on) | parameter_versions(step, values)
        versions[name] = f"step {name!r}", derived.publish(name, result.output, origin, inputs)
    return [
        StepReport(name, r.status, r.row_count, r.duration, r.attempts, r.cached, r.error)
        for name, r in results.items()
    ]
