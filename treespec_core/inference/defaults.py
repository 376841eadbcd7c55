"""Turning an XML Schema's default and fixed values into the defaults of fields."""

from collections.abc import Hashable, Sequence

from treespec_core.inference.shapes import Shape, ShapeGroup
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.paths import parse_paths
from treespec_core.spec.value_types import value_type


def declared_default(group: ShapeGroup, path: str) -> dict[str, str]:
    """Returns the field options for a default that all of its declarations share, if any."""
    if len(defaults := group.facts.defaults) != 1 or (value := next(iter(defaults))) is None:
        return {}
    is_on_row = group.is_attribute and len(parse_paths(path)[0]) == 1
    return {"default": value} | ({} if is_on_row else {"default_as": "xsd"})


def holds(field: FieldSpec, text: str) -> bool:
    return field.type != "xml" and value_type(field).fits(text)


def with_default(field: FieldSpec, group: ShapeGroup, path: str) -> FieldSpec:
    """Returns the field with its path and default. It becomes text if the default does not fit."""
    options = {} if field.type == "xml" else declared_default(group, path)
    if options and not holds(field, options["default"]):
        field = FieldSpec()
    return field.model_copy(update={"path": path, **options})


def buckets_by_defaults(roots: Sequence[Shape], declared: Sequence[Shape]) -> dict[Shape, Hashable]:
    """Puts elements whose defaults differ in different buckets, since a column has only one."""
    users: dict[Shape, list[Shape]] = {}
    by_tag: dict[str, set[frozenset[str | None]]] = {}
    for shape in (shapes := list(declared)):
        shapes += shape.children
        by_tag.setdefault(shape.tag, set()).add(shape.facts.defaults)
        for part in filter(None, [*shape.children, shape.same_as]):
            users.setdefault(part, []).append(shape)
    within: dict[Shape, set[tuple[str, str]]] = {}
    for shape in shapes:
        for value in shape.facts.defaults if len(by_tag[shape.tag]) > 1 else ():
            for each in (queue := [shape]) if value is not None else ():
                if (found := (shape.tag, str(value))) not in within.setdefault(each, set()):
                    within[each].add(found)
                    queue += users.get(each, [])
    buckets: dict[Shape, Hashable] = {shape: frozenset(found) for shape, found in within.items()}
    pairs = [(seen, root) for seen in roots for root in declared if seen.name == root.name]
    for seen, its in pairs if buckets else ():
        if its in buckets:
            buckets.setdefault(seen, buckets[its])
        parts = {each.name: each for each in (its.same_as or its).elements}
        if seen.facts.count:
            pairs += [(each, parts[each.name]) for each in seen.elements if each.name in parts]
    return buckets
