"""The `code_lists` part of a spec."""

from pydantic import Field

from treespec_core.spec.models.model import Model, NameList


class CodeList(Model):
    source: str
    """A CSV file with a header row, or XML or JSON files that `spec` reads."""
    key: str
    """The column that holds the code."""
    columns: NameList = []
    """The coded columns, each as table.column."""
    spec: str | None = None
    """The spec that turns the source into tables."""
    table: str | None = None
    """Which table of that spec is the list. By default, the one that has the key."""
    separator: str = Field(default=",", min_length=1, max_length=1)
    """The character between a CSV file's values."""
