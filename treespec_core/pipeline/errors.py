"""What goes wrong in a pipeline."""

from treespec_core.errors import TreespecError


class PipelineError(TreespecError):
    """A pipeline is declared wrongly, or was given wrong parameters."""
