"""What every runner takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol

import polars as pl

from treespec_core.pipeline.builder import PipelineSpec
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
        """Each step's result, in dependency order. Wrong parameters raise before any step runs."""
        ...


def skip_if_blocked(
    spec: PipelineSpec, name: str, earlier: Mapping[str, StepResult]
) -> StepResult | None:
    """The result of a step that lies below a failure."""
    for above, result in earlier.items():
        if result.status is StepStatus.FAILED and name in spec.below(above):
            return StepResult(StepStatus.SKIPPED, error=f"step {above!r} failed")
    return None
