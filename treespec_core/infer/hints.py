"""Likely keys and a likely dedup block, which a spec only ever shows as comments."""

from collections.abc import Sequence

from treespec_core.infer.draft import DraftField, DraftNode
from treespec_core.infer.words import is_identifier, subject_of, vocabulary, words_of

_LEAST_DISTINCT = 0.3
_CHANGED = vocabulary("updated update modified changed revised edited timestamp")
_DELETED = vocabulary("deleted delete deletion deletions removed tombstone")


def likely_key(node: DraftNode) -> DraftField | None:
    """An identifier that every row has and that mostly differs: the nearest, then the plainest."""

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


def likely_dedup(nodes: Sequence[DraftNode]) -> dict[str, object] | None:
    """For the records: the root, or if that has no key, its largest child that has."""
    root = nodes[0]
    children = sorted((child.node for child in root.children), key=lambda node: -len(node.fields))
    notices = [node for node in children if _is_about_deletion(root, node)]
    records = [node for node in children if node not in notices]
    is_envelope = root.rows == 1 and any(len(n.fields) > len(root.fields) for n in records)
    for node in records if is_envelope else [root, *records]:
        if key := likely_key(node):
            break
    else:
        return None
    rule: dict[str, object] = {"table": node.table, "key": [key.name], "strategy": "last_wins"}
    changed = [field for field in _times(node) if _CHANGED.intersection(field.name.split("_"))]
    if changed:
        rule["order_by"] = [changed[0].name]
    rule |= {"cascade": True, "children": "replace"}
    for notice in notices if node is not root else ():
        if (reference := likely_key(notice)) and reference.spec.type == key.spec.type:
            deletes: dict[str, object] = {"table": notice.table, "key": [reference.name]}
            times = [
                f.name for f in _times(notice) if changed and f.spec.type == changed[0].spec.type
            ]
            rule["deletes"] = deletes | ({"order_by": times[:1]} if times else {})
    return rule


def _always_filled(node: DraftNode) -> list[DraftField]:
    return [field for field in node.fields if 0 < node.rows == field.facts.filled]


def _times(node: DraftNode) -> list[DraftField]:
    return [field for field in _always_filled(node) if field.spec.type in ("datetime", "date")]


def _is_about_deletion(root: DraftNode, node: DraftNode) -> bool:
    paths = (child.path for child in root.children if child.node is node)
    return any(_DELETED.intersection(words_of(path)) for path in paths)
