"""The interface of a runner, its results, and the logic that runners share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from treespec_core.pipeline.builder import PipelineSpec
from treespec_core.pipeline.cache import StepCache
from treespec_core.pipeline.params import bind_params
from treespec_core.pipeline.relations import Frame


class StepStatus(StrEnum):
    SUCCESS = "success"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class StepResult:
    """How a step went. `duration` is in seconds; `error` says why it failed or was skipped."""

    status: StepStatus
    output: pl.DataFrame | None = field(default=None, repr=False)
    duration: float = 0.0
    attempts: int = 0
    cached: bool = False
    error: str | None = None

    @property
    def row_count(self) -> int | None:
        return None if self.output is None else self.output.height


class PipelineRunner(Protocol):
    def run(
        self,
        spec: PipelineSpec,
        params: Mapping[str, Any] | None = None,
        *,
        tables: Mapping[str, Frame] | None = None,
    ) -> dict[str, StepResult]:
        """Returns the results in dependency order. Wrong parameters raise before any step runs."""
        ...


class BaseRunner(ABC):
    """Checks a call before any step runs, and holds the cache."""

    def __init__(self, cache_folder: str | Path | None = None) -> None:
        self._cache = StepCache(cache_folder)

    def run(
        self,
        spec: PipelineSpec,
        params: Mapping[str, Any] | None = None,
        *,
        tables: Mapping[str, Frame] | None = None,
    ) -> dict[str, StepResult]:
        values, frames = bind_params(spec.params, params), dict(tables or {})
        spec.check_tables(frames)
        return self._run_steps(spec, values, frames) if spec.steps else {}

    @abstractmethod
    def _run_steps(
        self, spec: PipelineSpec, values: Mapping[str, Any], frames: dict[str, Frame]
    ) -> dict[str, StepResult]: ...


def collect_results(
    spec: PipelineSpec, result_of: Callable[[str], StepResult]
) -> dict[str, StepResult]:
    """Gets each step's result in dependency order, and skips the steps below a failure."""
    results: dict[str, StepResult] = {}
    skipped: dict[str, StepResult] = {}
    for name in spec.steps:
        results[name] = skipped.get(name) or result_of(name)
        if results[name].status is StepStatus.FAILED:
            skip = StepResult(StepStatus.SKIPPED, error=f"step {name!r} failed")
            skipped = dict.fromkeys(spec.below(name), skip) | skipped
    return results
