"""Inferring a spec from documents or from an XML Schema."""

from treespec_core.inference.spec_changes import describe_changes
from treespec_core.inference.spec_text import infer_spec, left_out
from treespec_core.inference.summary import Summary, observe

__all__ = ["Summary", "describe_changes", "infer_spec", "left_out", "observe"]
