"""Runs a spec's pipeline on the combined tables, and publishes the results."""

from collections.abc import Mapping
from dataclasses import dataclass

from treespec_core.operations.survey import Survey
from treespec_core.pipeline import (
    SimplePipelineRunner,
    StepResult,
    StepStatus,
    fingerprint,
    rows_fingerprint,
)
from treespec_core.store.derived import DerivedTables, NewResult
from treespec_core.store.state import Inputs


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


def run_steps(survey: Survey) -> list[StepReport]:
    """Completes the version with the results of the steps that succeed now, and of no others."""
    job, snapshot, pipeline = survey.job, survey.snapshot, survey.job.pipeline
    if not snapshot or snapshot.entry.failed_checks or not (pipeline or snapshot.entry.steps):
        return []
    derived = DerivedTables(job.store)
    if not pipeline:
        derived.claim(())
        return []
    runner = SimplePipelineRunner(derived.cache_location)
    results = runner.run(pipeline, job.parameters, tables=snapshot.tables())
    made: dict[str, NewResult] = {}
    for name, result in results.items():
        if result.output is None:
            continue
        step = pipeline.steps[name]
        inputs = Inputs(
            tables={each: snapshot.id for each in step.depends_on if each in pipeline.tables},
            steps={each: made[each].fingerprint for each in step.depends_on if each in made},
            parameters={each.name: fingerprint(job.parameters[each.name]) for each in step.params},
        )
        made[name] = NewResult(
            result.output, rows_fingerprint(result.output, ordered=False), inputs
        )
    derived.update({name: made.get(name) for name in results}, pipeline.steps, snapshot.id)
    return StepReport.of(results)
