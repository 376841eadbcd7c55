"""The `nodes` part of a spec."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from treespec_core.spec.models.fields import FieldSpec
from treespec_core.spec.models.model import (
    ColumnName,
    Model,
    NameList,
    PathText,
    TableName,
    as_list,
)


def _as_field(value: Any) -> Any:
    return {"path": value} if value is None or isinstance(value, str | list) else value


def _as_renames(value: Any) -> Any:
    names = as_list(value)
    if not isinstance(names, list):
        return names
    pairs = (name.items() if isinstance(name, dict) else [(str(name), name)] for name in names)
    return dict(pair for group in pairs for pair in group)


class ChildSpec(Model):
    node: str
    cardinality: Literal["one", "many"]
    path: PathText | None = None
    """By default, elements named as the node, directly or in a wrapper named as the member."""
    group: bool = False
    """Whether each match starts a row that also takes the siblings after it."""
    table: str | None = None
    """The node's table, repeated for the reader."""
    join_key: Annotated[
        dict[ColumnName, str],
        BeforeValidator(_as_renames, json_schema_input_type=str | list[str] | dict[str, str]),
    ] = {}
    """Parent columns copied into the child: a name, a list, or {name in child: name in parent}."""


class NodeSpec(Model):
    table: TableName
    was: NameList = []
    """The table's name before it was renamed, or all its earlier names, the first first."""
    description: str | None = None
    element: NameList = []
    """The name of its element, or several. By default, the node's own name."""
    primary_key: NameList = []
    fields: (
        dict[
            ColumnName,
            Annotated[
                FieldSpec,
                BeforeValidator(
                    _as_field, json_schema_input_type=str | list[str] | FieldSpec | None
                ),
            ],
        ]
        | None
    ) = None
    """Without this key the node is open: every attribute and leaf element is a string column."""
    children: dict[ColumnName, ChildSpec] = {}
