"""The source columns of one file, for a program that reads the file itself."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from treespec_core.sources.source_columns import source_values, tree_attributes
from treespec_core.sources.source_file import SourceFile
from treespec_core.sources.storage import local_file
from treespec_core.spec.models import SourceColumn


def extract_source_columns(
    file_path: str | PathLike[str],
    source_column_specs: Mapping[str, SourceColumn | Mapping[str, str]],
    tree_root: Any = None,
) -> dict[str, Any]:
    """Returns each column's value, for one local file and the tree that was read from it."""
    path = Path(file_path)
    specs = {name: SourceColumn.model_validate(each) for name, each in source_column_specs.items()}
    needs_stat = any(spec.from_ == "file_stat" for spec in specs.values())
    file = local_file(path) if needs_stat else SourceFile(path.name, str(path), "", 0)
    return source_values(file, specs, tree_attributes(tree_root, specs))
