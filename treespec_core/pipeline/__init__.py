"""Steps that go on from the combined tables: declared once, run locally or as Dagster assets."""

from treespec_core.errors import PipelineError
from treespec_core.pipeline.attempt import STEP_FAILURES, attempt_step, describe_failure
from treespec_core.pipeline.builder import PipelineBuilder, PipelineSpec
from treespec_core.pipeline.cache import StepCache
from treespec_core.pipeline.fingerprints import fingerprint, rows_fingerprint
from treespec_core.pipeline.params import ParamSpec, Text, bind_params, split_params
from treespec_core.pipeline.relations import Frame, Relation, fold_params, relation
from treespec_core.pipeline.runner import SimplePipelineRunner
from treespec_core.pipeline.runner_protocol import (
    BaseRunner,
    PipelineRunner,
    StepResult,
    StepStatus,
    collect_results,
)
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
# For writing a runner.
__all__ += [
    "STEP_FAILURES",
    "BaseRunner",
    "Frame",
    "StepCache",
    "Text",
    "attempt_step",
    "bind_params",
    "collect_results",
    "describe_failure",
    "fingerprint",
    "rows_fingerprint",
    "split_params",
]
