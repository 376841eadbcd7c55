"""Runs a pipeline in this process."""

import logging
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from treespec_core.pipeline.attempt import STEP_FAILURES, Clock, attempt_step, describe_failure
from treespec_core.pipeline.builder import PipelineSpec
from treespec_core.pipeline.relations import Frame
from treespec_core.pipeline.runner_protocol import (
    BaseRunner,
    StepResult,
    StepStatus,
    collect_results,
)

log = logging.getLogger("treespec_core.pipeline")


class SimplePipelineRunner(BaseRunner):
    """Runs steps one by one. With no `cache_folder`, cached results last as long as the runner."""

    def __init__(self, cache_folder: str | Path | None = None, *, clock: Clock = time) -> None:
        super().__init__(cache_folder)
        self._clock = clock

    def _run_steps(
        self, spec: PipelineSpec, values: Mapping[str, Any], frames: dict[str, Frame]
    ) -> dict[str, StepResult]:
        return collect_results(spec, lambda name: self._run_step(spec, name, values, frames))

    def _run_step(
        self, spec: PipelineSpec, name: str, values: Mapping[str, Any], frames: dict[str, Frame]
    ) -> StepResult:
        """Tries a step as often as it may, and adds its result to `frames`."""
        step, clock = spec.steps[name], self._clock
        started = clock.time()
        for attempt in range(1, step.max_attempts + 1):
            try:
                output, cached, _ = attempt_step(
                    spec, step, frames, values, self._cache, log, clock
                )
            except STEP_FAILURES as failure:
                error = describe_failure(failure)
                log.debug("step %r failed", step.name, exc_info=True)
            else:
                frames[name] = output
                return StepResult(
                    StepStatus.SUCCESS, output, clock.time() - started, attempt, cached
                )
            if step.retry and attempt < step.max_attempts:
                wait = step.retry.wait_after(attempt)
                log.warning("step %r will be tried again in %g s: %s", step.name, wait, error)
                clock.sleep(wait)
        return StepResult(StepStatus.FAILED, None, clock.time() - started, attempt, error=error)
