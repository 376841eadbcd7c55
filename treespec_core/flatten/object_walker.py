"""The walker for trees of dataclasses and dicts."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from treespec_core.errors import TreespecError
from treespec_core.flatten.limits import MAX_DEPTH, too_deep
from treespec_core.flatten.python_values import as_text, members_of
from treespec_core.spec.classes import holds_items
from treespec_core.spec.hooks import HookRegistry, Row, run_hooks
from treespec_core.spec.json_elements import ITEM
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.paths import (
    LAST,
    OWN_NAME,
    OWN_URI,
    Condition,
    Path,
    Step,
    parse_paths,
    quote_step,
)
from treespec_core.spec.schema import Link, Schema, Table


@dataclasses.dataclass(eq=False)
class ObjectRow:
    """The row that one object of a tree gives."""

    place: int
    """Its index among the rows of all tables, in the order of the walk."""
    table: Table
    link: Link | None
    parent: "ObjectRow | None"
    values: Row
    item: Any


def walk_objects(trees: Iterable[Any], schema: Schema, hooks: HookRegistry) -> list[ObjectRow]:
    """Returns the rows of the trees, after their hooks, with parents before their children."""
    rows: list[ObjectRow] = []

    def visit(item: Any, key: Any, link: Link | None, parent: ObjectRow | None, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise too_deep(None)
        table = schema.tables[link.table] if link else schema.root
        names = {} if key is None else dict.fromkeys(table.name_fields, key)
        values = run_hooks(hooks, table.node, "on_flatten", _own_values(item, table) | names)
        rows.append(row := ObjectRow(len(rows), table, link, parent, values, item))
        for below in table.down:
            children = _children(item, below, schema)
            if len(children) > 1 and not below.many:
                raise TreespecError(
                    f"{table.node}.{below.member} holds {len(children)} items, "
                    "but its cardinality is one"
                )
            for child_key, child in children:
                visit(child, child_key, below, row, depth + 1)

    for tree in trees:
        if members_of(tree) is None:
            kind = type(tree).__name__
            raise TreespecError(f"a tree is a dataclass instance or a dict, not {kind}")
        visit(tree, None, None, None, 1)
    return rows


def _children(item: Any, link: Link, schema: Schema) -> list[tuple[Any, Any]]:
    """Returns the item's children through a link, each after its name if a wildcard found it.

    A built tree holds a wildcard's children in a list under the member, so they have no name.
    """
    path = link.path or schema.tables[link.table].node
    if link.is_group and link.member not in (members_of(item) or {}):
        raise TreespecError(
            f"{link.member} is a group of siblings, which objects do not have; "
            f"give its rows as a list named {link.member}"
        )
    if not link.is_wildcard or isinstance((members_of(item) or {}).get(link.member), list | tuple):
        return [(None, child) for each in _find(item, link.member, path) for child in each]
    table = schema.tables[link.parent]
    texts = [each.path for each in table.fields.values()]
    texts += [each.path or quote_step(each.member) for each in table.down if not each.is_wildcard]
    others = [steps for text in texts for steps in parse_paths(text or ".")]
    return [each for steps in parse_paths(path) for each in _keyed(item, steps, others)]


def _keyed(item: Any, path: Path, others: list[Path]) -> list[tuple[Any, Any]]:
    """Returns the members that a wildcard takes, which are those that no other path names."""
    above, depth = path[:-1], len(path) - 1
    taken = {steps[depth].name for steps in others if steps[:depth] == above and steps[depth:]}
    return [
        (key, child)
        for holder in _follow(item, above)
        for key, value in (members_of(holder) or {}).items()
        if key not in taken
        for child in ([None] if value is None else _items(value))
        if _meets(child, path[-1])
    ]


def _own_values(item: Any, table: Table) -> Row:
    members = members_of(item)
    if not table.is_open:
        found = {name: _first(item, name, each.path or ".") for name, each in table.fields.items()}
        values = {name: each[0] if len(each) == 1 else each or None for name, each in found.items()}
        for name, field in table.fields.items():
            if field.default is not None and _takes_default(item, name, field, values[name]):
                values[name] = field.default
        return values
    if members is None:
        return {"value": item}
    children = {link.member for link in table.down} | {link.path for link in table.down}
    return {name: value for name, value in members.items() if name not in children}


def _takes_default(item: Any, name: str, field: FieldSpec, value: Any) -> bool:
    """Whether the field's default applies. None is null in a dict, but absent in a dataclass."""
    steps = parse_paths(field.path or ".")[0]
    if field.default_as and not any(step.is_attribute for step in steps):
        return bool(value == "")
    if value is not None or not steps or _is_null(item, name):
        return False
    holders, last = list(_follow(item, steps[:-1])), steps[-1]
    names = [f"@{last.name}", last.name] if last.is_attribute else [last.name]
    is_null = any(_is_null(holder, each) for holder in holders for each in names)
    return not is_null and (bool(holders) or not field.default_as)


def _is_null(item: Any, name: str) -> bool:
    return isinstance(item, Mapping) and name in item and item[name] is None


def _find(item: Any, name: str, path: str) -> list[list[Any]]:
    """Returns the values of the member of that name, or else those that each path leads to."""
    members = members_of(item) or {}
    if name in members:
        return [_items(members[name])]
    paths = () if path in (OWN_NAME, OWN_URI) else parse_paths(path)
    return [list(_follow(item, steps)) for steps in paths if steps or not members]


def _first(item: Any, name: str, path: str) -> list[Any]:
    found = [values for values in _find(item, name, path) if values]
    return min(found, key=lambda values: values == [""], default=[])


def _follow(item: Any, path: Path) -> Iterator[Any]:
    if not path:
        yield item
        return
    step, members = path[0], members_of(item) or {}
    marked = f"@{step.name}"
    value = members.get(marked if step.is_attribute and marked in members else step.name)
    if step.is_self or (step.name == ITEM and holds_items(type(item)) and not members):
        value = [item] if step.is_self else item
    meeting = [child for child in _items(value) if _meets(child, step)]
    for child in _in_place(meeting, step):
        yield from _follow(child, path[1:])


def _in_place(items: list[Any], step: Step) -> list[Any]:
    if step.place == LAST:
        return items[-1:]
    return items[step.place - 1 : None if step.is_onward else step.place] if step.place else items


def _meets(item: Any, step: Step) -> bool:
    return all(_holds(item, each) != each.is_negated for each in step.conditions)


def _holds(item: Any, condition: Condition) -> bool:
    texts = list(map(as_text, _follow(item, condition.path)))
    return bool(texts) if condition.value is None else condition.value in texts


def _items(value: Any) -> list[Any]:
    if isinstance(value, Set):
        return sorted(value, key=repr)
    if holds_items(type(value)) and not isinstance(value, Mapping):
        return list(value)
    return [] if value is None else [value]
