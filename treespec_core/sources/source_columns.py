"""The values of `batching.source_columns` for one file."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

from treespec_core.sources.source_file import SourceFile, without_compression
from treespec_core.sources.storage import local_file
from treespec_core.spec.models import SourceColumn


def source_values(
    file: SourceFile, columns: Mapping[str, SourceColumn], attributes: Mapping[str, Any]
) -> dict[str, Any]:
    """`attributes` has what the document itself gave, by column."""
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
    def follow(dotted: str) -> Any:
        value = tree
        for name in dotted.split("."):
            value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
        return value

    specs = columns.items()
    return {name: follow(spec.path or "") for name, spec in specs if spec.from_ == "attribute"}


def extract_source_columns(
    file_path: str | PathLike[str],
    source_column_specs: Mapping[str, SourceColumn | Mapping[str, str]],
    tree_root: Any = None,
) -> dict[str, Any]:
    """Column to value, for one local file and the tree that was read from it."""
    path = Path(file_path)
    specs = {name: SourceColumn.model_validate(each) for name, each in source_column_specs.items()}
    needs_stat = any(spec.from_ == "file_stat" for spec in specs.values())
    file = local_file(path) if needs_stat else SourceFile(path.name, str(path), "", 0)
    return source_values(file, specs, tree_attributes(tree_root, specs))
