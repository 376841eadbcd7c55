"""The descriptions and rules of a table's fields, as far as all their declarations agree."""

from collections.abc import Iterator
from functools import lru_cache

from treespec_core.inference.facts import Statement
from treespec_core.inference.shapes import BY_NAME, ShapeGroup, Steps
from treespec_core.spec.models import FieldSpec, TypeName
from treespec_core.spec.rules import FieldRule

Setting = bool | str | list[str]


def stated_description(group: ShapeGroup) -> str | None:
    texts = {each.description for each in group.facts.statements} - {None}
    return texts.pop() if len(texts) == 1 else None


def stated_rules(row: ShapeGroup, steps: Steps, field: FieldSpec) -> Iterator[tuple[str, Setting]]:
    if not (statements := (steps[-1] if steps else row).facts.statements):
        return
    is_in_all_files = bool(steps) and steps[-1].facts.filled >= row.facts.count
    if is_in_all_files and field.default is None and _is_required(row, steps):
        yield "required", True
    first, *others = statements
    for key, value in first.rules:
        if all((key, value) in each.rules for each in others) and _fits(key, value, field.type):
            yield key, list(value) if isinstance(value, tuple) else value


def _is_required(row: ShapeGroup, steps: Steps) -> bool:
    """A table may be shared by elements of several types, and each has to require it."""
    for parent, step in zip((row, *steps), steps, strict=False):
        if (
            step.is_wildcard
            or step.selection != BY_NAME
            or not _all_required(step.facts.statements)
        ):
            return False
        declared = (shape for shape in parent.shapes if shape.facts.statements)
        tags = {shape.tag for shape in step.shapes}
        if any(tags.isdisjoint(c.tag for c in (s.same_as or s).children) for s in declared):
            return False
    return True


def _all_required(statements: frozenset[Statement]) -> bool:
    return bool(statements) and all(each.is_required for each in statements)


@lru_cache(maxsize=1024)
def _fits(key: str, value: str | tuple[str, ...], kind: TypeName) -> bool:
    setting = list(value) if isinstance(value, tuple) else value
    try:
        FieldRule(
            "", "", key, FieldSpec.model_validate({"type": kind, key: setting}), "UTC"
        ).check()
    except ValueError:
        return False
    return True
