"""From documents or a schema to a spec."""

from treespec_core.infer.changes import describe_changes
from treespec_core.infer.spec_text import infer_spec, left_out
from treespec_core.infer.summary import Summary, observe

__all__ = ["Summary", "describe_changes", "infer_spec", "left_out", "observe"]
