"""The parts of a spec. Checks that span several parts are in `validation`."""

from treespec_core.spec.models.batching import (
    UNION_TAGS,
    BatchingConfig,
    DedupConfig,
    DedupTableConfig,
    DeletesConfig,
    FileFormat,
    SourceColumn,
)
from treespec_core.spec.models.code_list import CodeList
from treespec_core.spec.models.fields import RULE_KEYS, FieldSpec, TypeName
from treespec_core.spec.models.meta import Meta
from treespec_core.spec.models.model import ImportPath, Model, NameList, PathText, TableName
from treespec_core.spec.models.nodes import NodeSpec

__all__ = [
    "RULE_KEYS",
    "UNION_TAGS",
    "BatchingConfig",
    "CodeList",
    "DedupConfig",
    "DedupTableConfig",
    "DeletesConfig",
    "FieldSpec",
    "FileFormat",
    "ImportPath",
    "Meta",
    "Model",
    "NameList",
    "NodeSpec",
    "PathText",
    "SourceColumn",
    "TableName",
    "TypeName",
]
