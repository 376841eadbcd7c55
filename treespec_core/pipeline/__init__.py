"""Steps that go on from the combined tables: declared once, run locally or as Dagster assets."""

from treespec_core.errors import PipelineError
from treespec_core.pipeline.builder import PipelineBuilder, PipelineSpec
from treespec_core.pipeline.params import ParamSpec
from treespec_core.pipeline.relations import Relation, fold_params, relation
from treespec_core.pipeline.runner import SimplePipelineRunner
from treespec_core.pipeline.runner_protocol import PipelineRunner, StepResult, StepStatus
from treespec_core.pipeline.steps import (
    EmptyPolicy,
    RetryConfig,
    StepContext,
    StepDefinition,
    source,
    step,
)

__all__ = [
    "EmptyPolicy",
    "ParamSpec",
    "PipelineBuilder",
    "PipelineError",
    "PipelineRunner",
    "PipelineSpec",
    "Relation",
    "RetryConfig",
    "SimplePipelineRunner",
    "StepContext",
    "StepDefinition",
    "StepResult",
    "StepStatus",
    "fold_params",
    "relation",
    "source",
    "step",
]
