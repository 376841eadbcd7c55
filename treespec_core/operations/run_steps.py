"""Runs a spec's pipeline on the combined tables, and publishes the results."""

from collections.abc import Mapping
from dataclasses import dataclass

from treespec_core.operations.job import PreparedJob
from treespec_core.pipeline import (
    SimplePipelineRunner,
    StepResult,
    StepStatus,
    fingerprint,
    rows_fingerprint,
)
from treespec_core.store.derived import Inputs
from treespec_core.store.store import open_store


@dataclass(frozen=True)
class StepReport:
    name: str
    status: StepStatus
    rows: int | None = None
    seconds: float = 0
    attempts: int = 1
    cached: bool = False
    error: str | None = None

    @staticmethod
    def of(results: Mapping[str, StepResult]) -> list["StepReport"]:
        return [
            StepReport(name, r.status, r.row_count, r.duration, r.attempts, r.cached, r.error)
            for name, r in results.items()
        ]


def run_steps(job: PreparedJob) -> list[StepReport]:
    """Leaves in the store the results of the steps that succeed now, and of no others."""
    derived, snapshot, pipeline = job.store.derived, open_store(job.store.folder), job.pipeline
    derived.claim(pipeline.steps if pipeline else ())
    if not pipeline:
        return []
    origin = fingerprint(snapshot.id, pipeline, job.parameters)
    # First, so that a run that is cut short leaves no result of older tables.
    for name in pipeline.steps:
        derived.expire(name, unless_from=origin)

    runner = SimplePipelineRunner(derived.cache_folder)
    results = runner.run(pipeline, job.parameters, tables=snapshot.tables())
    versions: dict[str, str] = {}
    for name, result in results.items():
        if result.output is None:
            derived.discard(name)
            continue
        step, versions[name] = pipeline.steps[name], rows_fingerprint(result.output, ordered=False)
        inputs = Inputs(
            tables={each: snapshot.id for each in step.depends_on if each in pipeline.tables},
            steps={each: versions[each] for each in step.depends_on if each in pipeline.steps},
            parameters={each.name: fingerprint(job.parameters[each.name]) for each in step.params},
        )
        derived.publish(name, result.output, versions[name], inputs, origin)
    return StepReport.of(results)
