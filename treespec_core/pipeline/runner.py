"""Running a pipeline in this process."""

import logging
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from treespec_core.pipeline.attempt import STEP_FAILURES, Clock, attempt_step, describe_failure
from treespec_core.pipeline.builder import PipelineSpec
from treespec_core.pipeline.cache import StepCache
from treespec_core.pipeline.params import bind_params
from treespec_core.pipeline.relations import Frame
from treespec_core.pipeline.runner_protocol import StepResult, StepStatus, skip_if_blocked
from treespec_core.pipeline.steps import StepDefinition

log = logging.getLogger("treespec_core.pipeline")


class SimplePipelineRunner:
    """Runs steps one by one. With no `cache_folder`, cached results last as long as the runner."""

    def __init__(self, cache_folder: str | Path | None = None, *, clock: Clock = time) -> None:
        self._cache = StepCache(cache_folder)
        self._clock = clock

    def run(
        self,
        spec: PipelineSpec,
        params: Mapping[str, Any] | None = None,
        *,
        tables: Mapping[str, Frame] | None = None,
    ) -> dict[str, StepResult]:
        values = bind_params(spec.params, params)
        frames = dict(tables or {})
        spec.check_tables(frames)
        results: dict[str, StepResult] = {}
        for name, step in spec.steps.items():
            result = skip_if_blocked(spec, name, results) or self._run(spec, step, frames, values)
            results[name] = result
            if result.output is not None:
                frames[name] = result.output
        return results

    def _run(
        self,
        spec: PipelineSpec,
        step: StepDefinition,
        frames: Mapping[str, Frame],
        values: Mapping[str, Any],
    ) -> StepResult:
        clock = self._clock
        started = clock.time()
        for attempt in range(1, step.max_attempts + 1):
            try:
                output, cached = attempt_step(spec, step, frames, values, self._cache, log, clock)
            except STEP_FAILURES as failure:
                error = describe_failure(failure)
                log.debug("step %r failed", step.name, exc_info=True)
            else:
                return StepResult(
                    StepStatus.SUCCESS, output, clock.time() - started, attempt, cached
                )
            if step.retry and attempt < step.max_attempts:
                wait = step.retry.wait_after(attempt)
                log.warning("step %r will be tried again in %g s: %s", step.name, wait, error)
                clock.sleep(wait)
        return StepResult(StepStatus.FAILED, None, clock.time() - started, attempt, error=error)
