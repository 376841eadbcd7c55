"""Nested XML and JSON files to typed, deduplicated tables, and back."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from treespec_core.errors import TreespecError
    from treespec_core.objects.batch_flattener import BatchFlattener
    from treespec_core.objects.builders import BatchBuilder, TreeBuilder
    from treespec_core.objects.class_reader import parse_xml
    from treespec_core.objects.file_columns import extract_source_columns
    from treespec_core.objects.plain_rows import Tables
    from treespec_core.objects.row_dedup import apply_cascade_dedup, apply_dedup
    from treespec_core.objects.tree_flattener import TreeFlattener
    from treespec_core.operations.run import run
    from treespec_core.spec.hooks import HookRegistry
    from treespec_core.spec.models import (
        BatchingConfig,
        DedupConfig,
        DedupTableConfig,
        SourceColumn,
    )
    from treespec_core.spec.tree_spec import TreeSpec
    from treespec_core.store.store import open_store

__all__ = [
    "BatchBuilder",
    "BatchFlattener",
    "BatchingConfig",
    "DedupConfig",
    "DedupTableConfig",
    "HookRegistry",
    "SourceColumn",
    "Tables",
    "TreeBuilder",
    "TreeFlattener",
    "TreeSpec",
    "TreespecError",
    "apply_cascade_dedup",
    "apply_dedup",
    "extract_source_columns",
    "open_store",
    "parse_xml",
    "run",
]

_MODULES = {
    "objects.batch_flattener": ["BatchFlattener"],
    "operations.run": ["run"],
    "objects.builders": ["BatchBuilder", "TreeBuilder"],
    "objects.row_dedup": ["apply_cascade_dedup", "apply_dedup"],
    "errors": ["TreespecError"],
    "objects.class_reader": ["parse_xml"],
    "objects.tree_flattener": ["TreeFlattener"],
    "objects.file_columns": ["extract_source_columns"],
    "spec.hooks": ["HookRegistry"],
    "spec.models": ["BatchingConfig", "DedupConfig", "DedupTableConfig", "SourceColumn"],
    "objects.plain_rows": ["Tables"],
    "spec.tree_spec": ["TreeSpec"],
    "store.store": ["open_store"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Imports on first use, so that `treespec --help` does not wait for Polars."""
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
