"""The user's own code that goes with a spec: hooks, a parser and classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from treespec_core.errors import SpecError, suggest
from treespec_core.spec.classes import Classes, ClassField, class_fields, type_name
from treespec_core.spec.hooks import HookRegistry, hooked_nodes
from treespec_core.spec.imports import import_object
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec

Parser = Callable[[Path, Any], Any]


@dataclass(frozen=True)
class Extensions:
    hooks: HookRegistry
    parser: Parser | None
    classes: Classes

    @classmethod
    def of(
        cls,
        spec: TreeSpec,
        hooks: HookRegistry | None = None,
        parser: Parser | None = None,
        classes: Classes | None = None,
        root_class: type | None = None,
    ) -> Self:
        """Collects the code that is given, and imports the rest from the paths in `meta`."""
        hooks = hooks or _named(spec, "hooks", HookRegistry) or HookRegistry()
        known = dict(classes or _named(spec, "classes", Mapping) or {})
        if root_class:
            known[spec.meta.root_element] = root_class
        for node in sorted({*hooked_nodes(hooks), *known} - spec.nodes.keys()):
            nearest = suggest(node, spec.nodes)
            raise SpecError(f"a hook or class is registered for the unknown node {node!r}{nearest}")
        return cls(hooks, parser or _named(spec, "parser", Callable), _with_nested(spec, known))

    def fields_of(self, node: str) -> dict[str, ClassField]:
        """Returns the fields of the node's class, or none if it has no class."""
        return _fields(node, self.classes)


def build_hooks(spec: TreeSpec) -> HookRegistry:
    """Imports only the spec's hooks, so that rebuilding works when its parser is gone."""
    hooks: HookRegistry = _named(spec, "hooks", HookRegistry) or HookRegistry()
    return hooks


def _named(spec: TreeSpec, key: str, expected: Any) -> Any:
    if (path := getattr(spec.meta, key)) is None:
        return None
    if not isinstance(found := import_object(path, spec.folder), expected):
        raise SpecError(f"meta.{key}: {path} is not a {expected.__name__}")
    return found


def _fields(node: str, classes: Classes) -> dict[str, ClassField]:
    return class_fields(classes[node], *classes.values()) if node in classes else {}


def _with_nested(spec: TreeSpec, classes: dict[str, type]) -> Classes:
    """Gives each child that has no class the one that its parent's class annotates."""
    queue = list(classes)
    for node in queue:
        for member, child in spec.nodes[node].children.items():
            field = _fields(node, classes).get(member)
            if field and field.is_nested and child.node not in classes:
                classes[child.node] = field.kind
                queue.append(child.node)
    return classes


def with_class_fields(spec: TreeSpec, classes: Classes) -> TreeSpec:
    """Returns the spec with fields for each open node that has a class.

    They are the class's plain fields, without its children, copied keys and source columns.
    """
    if not classes:
        return spec
    schema, nodes = Schema(spec), dict(spec.nodes)
    for table in schema.tables.values():
        if table.is_open and table.node in classes:
            joined = {name for link in table.up for name in link.join_key}
            inherited = {
                name
                for each in schema.above(table)
                if each is not table
                for name in _fields(each.node, classes)
                if name in spec.meta.propagate_keys
            }
            supplied = {*joined, *inherited, *schema.source_columns(table)}
            supplied |= {link.member for link in table.down}
            fields = {
                name: FieldSpec(type=type_name(field.kind))
                for name, field in _fields(table.node, classes).items()
                if not (field.is_nested or field.container or name in supplied or name[0] == "_")
            }
            nodes[table.node] = nodes[table.node].model_copy(update={"fields": fields})
    return spec.model_copy(update={"nodes": nodes})
