"""Suggesting primary keys and a dedup rule, which a spec shows only as comments."""

from collections.abc import Sequence

from treespec_core.inference.draft import DraftField, DraftNode
from treespec_core.inference.likeness import identifies
from treespec_core.inference.record_samples import cell_key
from treespec_core.inference.words import (
    ANY_RECORD,
    KINDS,
    is_about_change,
    is_identifier,
    subject_of,
    vocabulary,
    words_of,
)

_LEAST_DISTINCT = 0.3
_DELETED = vocabulary("deleted delete deletion deletions removed tombstone")


def _proven_key(node: DraftNode) -> list[DraftField]:
    """Returns the identifier, after any type column, if the rows that share it are alike."""
    if not (field := _identifier(node)):
        return []
    level = sum(not step.is_attribute for step in field.steps)
    kinds = [each for each in _always_filled(node) if _is_kind_beside(each, field)]
    # Two types may share an id that the sample missed, or that a later file will have.
    general = [each for each in kinds if ANY_RECORD.issuperset(_own_words(each)[:-1])]
    for key in [[general[0]]] if general else [[], *([each] for each in kinds)]:
        if identifies(field.facts.copies, level, _cell_of(key[0]) if key else None):
            return [*key, field]
    return []


def _identifier(node: DraftNode) -> DraftField | None:
    """Returns an identifier that every row has and that mostly differs, preferring the nearest."""

    def rank(field: DraftField) -> tuple[int, bool, float]:
        elements = sum(not step.is_attribute for step in field.steps)
        is_own = field.name in ("id", f"{node.table}_id")
        return max(elements, 1), not is_own, -field.facts.distinct_share

    keys = [
        field
        for field in _always_filled(node)
        if field.facts.distinct_share >= _LEAST_DISTINCT
        and len(field.facts.sample) >= min(2, node.rows)
        and is_identifier(subject_of([node.table, *(step.name for step in field.steps)]))
    ]
    return min(keys, key=rank, default=None)


def _own_words(field: DraftField) -> tuple[str, ...]:
    return words_of(field.steps[-1].name) if field.steps else ()


def _is_kind_beside(field: DraftField, identifier: DraftField) -> bool:
    is_beside = field.steps[:-1] == identifier.steps[:-1] and field is not identifier
    return is_beside and not KINDS.isdisjoint(_own_words(field)[-1:])


def _cell_of(field: DraftField) -> int:
    return cell_key("@" * step.is_attribute + step.shapes[0].tag for step in field.steps)


def likely_dedup(nodes: Sequence[DraftNode]) -> dict[str, object] | None:
    """Suggests a rule for the root or, if it has no identifier, its largest child that has one."""
    root = nodes[0]
    children = sorted((child.node for child in root.children), key=lambda node: -len(node.fields))
    notices = [node for node in children if _is_about_deletion(root, node)]
    records = [node for node in children if node not in notices]
    is_envelope = root.rows == 1 and any(len(n.fields) > len(root.fields) for n in records)
    node = next(filter(_identifier, records if is_envelope else [root, *records]), None)
    if not node or not (key := likely_key(root, node)):
        return None
    names = [field.name for field in key]
    rule: dict[str, object] = {"table": node.table, "key": names, "strategy": "last_wins"}
    if changed := _changes(node):
        rule["order_by"] = [changed[0].name]
    rule |= {"cascade": True, "children": "replace"}
    for notice in notices if node is not root and len(key) == 1 else ():
        if (reference := _identifier(notice)) and reference.spec.type == key[0].spec.type:
            deletes: dict[str, object] = {"table": notice.table, "key": [reference.name]}
            times = [
                f.name for f in _times(notice) if changed and f.spec.type == changed[0].spec.type
            ]
            rule["deletes"] = deletes | ({"order_by": times[:1]} if times else {})
    return rule


def likely_key(root: DraftNode, node: DraftNode) -> list[DraftField]:
    """Suggests a key. In a feed of dated entries with deletion notices, the id needs no proof."""
    if (key := _proven_key(node)) or not (field := _identifier(node)):
        return key
    children = [child.node for child in root.children]
    has_notices = any(_is_about_deletion(root, each) and _identifier(each) for each in children)
    has_kind = any(_is_kind_beside(each, field) for each in node.fields)
    return [field] if node in children and has_notices and _changes(node) and not has_kind else []


def _always_filled(node: DraftNode) -> list[DraftField]:
    return [field for field in node.fields if 0 < node.rows == field.facts.filled]


def _times(node: DraftNode) -> list[DraftField]:
    return [field for field in _always_filled(node) if field.spec.type in ("datetime", "date")]


def _changes(node: DraftNode) -> list[DraftField]:
    return [field for field in _times(node) if is_about_change(field.name.split("_"))]


def _is_about_deletion(root: DraftNode, node: DraftNode) -> bool:
    paths = (child.path for child in root.children if child.node is node)
    return any(_DELETED.intersection(words_of(path)) for path in paths)
