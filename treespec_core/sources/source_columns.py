"""The values of `batching.source_columns` for one file."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from treespec_core.sources.source_file import SourceFile, without_compression
from treespec_core.spec.models import SourceColumn


def source_values(
    file: SourceFile, columns: Mapping[str, SourceColumn], attributes: Mapping[str, Any]
) -> dict[str, Any]:
    """Returns each column's value. `attributes` has those that were read from the document."""
    name = file.key.rpartition("/")[2]
    values: dict[str, Any] = {}
    for column, spec in columns.items():
        match spec.from_:
            case "filename_stem":
                values[column] = PurePosixPath(without_compression(name)).stem
            case "filename":
                values[column] = name
            case "path":
                values[column] = file.path
            case "file_stat":
                values[column] = getattr(file, spec.path or "")
            case "attribute":
                values[column] = attributes.get(column)
    return values


def tree_attributes(tree: Any, columns: Mapping[str, SourceColumn]) -> dict[str, Any]:
    """Returns the value in the tree of each column that is `from: attribute`."""

    def follow(dotted: str) -> Any:
        value = tree
        for name in dotted.split("."):
            value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
        return value

    specs = columns.items()
    return {name: follow(spec.path or "") for name, spec in specs if spec.from_ == "attribute"}
