"""A spec as Dagster assets, checks, jobs, sensors and a schedule."""

from treespec_dagster.component import TreespecComponent
from treespec_dagster.definitions import build_definitions
from treespec_dagster.local.step_runner import DagsterPipelineRunner

__all__ = ["DagsterPipelineRunner", "TreespecComponent", "build_definitions"]
