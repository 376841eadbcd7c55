"""The paths of a spec that matched nothing in any file, each with the nearest that files have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from treespec_core.spec.paths import parse_paths, quote_step
from treespec_core.spec.routes import folded
from treespec_core.spec.schema import Link, Schema, Table

_LEAST_LIKENESS = 0.75
_MOST_CHANGED = 2
_MOST_SEARCHED = 2000

_Index = dict[str, list[list[str]]]
"""Unmapped paths, each as its steps, by the folded name of one step."""


@dataclass(frozen=True)
class UnmatchedPath:
    table: str
    name: str
    """The field or child."""
    path: str
    nearest: str | None
    """The most similar path that files have and that the spec does not map."""


def unmatched_paths(schema: Schema, matched: int, unmapped: Sequence[str]) -> list[UnmatchedPath]:
    """Lists likely misspellings first. `matched` has the `path_bits` of the paths that matched."""
    by_parent: _Index = {}
    by_name: _Index = {}
    for path in unmapped[:_MOST_SEARCHED]:
        if len(steps := path.split("/")) > 2 and steps[-1] != "text()":
            by_parent.setdefault(folded(steps[-2]), []).append(steps)
            by_name.setdefault(folded(steps[-1].lstrip("@")), []).append(steps)
    found = [
        UnmatchedPath(table.name, name, text, _nearest(schema, table, text, by_parent, by_name))
        for table in schema.tables.values()
        if table.is_root or any(matched & schema.path_bits[up.parent, up.member] for up in table.up)
        for name, text in _paths(schema, table)
        if not matched & schema.path_bits[table.name, name]
    ]
    return sorted(found, key=lambda each: each.nearest is None)


def _paths(schema: Schema, table: Table) -> Iterator[tuple[str, str]]:
    written = schema.spec.nodes[table.node].fields or {}
    for name, field in table.fields.items():
        may_be_for_a_hook = schema.spec.meta.hooks and not written[name].path
        if all(parse_paths(field.path or ".")) and not may_be_for_a_hook:
            yield name, field.path or ""
    yield from ((link.member, _path_of(schema, link)) for link in table.down)


def _path_of(schema: Schema, link: Link) -> str:
    return link.path or quote_step(schema.tables[link.table].elements[0])


def _nearest(
    schema: Schema, table: Table, text: str, by_parent: _Index, by_name: _Index
) -> str | None:
    """Looks for a like name under the same parent, or else for the same name anywhere below."""
    scores: dict[str, float] = {}
    own = _element_names(schema, table)
    for path in parse_paths(text):
        names = [folded(step.name) for step in path]
        for at, step in enumerate(path):
            for parent in names[at - 1 : at] if at else sorted(own):
                for steps in by_parent.get(parent, ()):
                    above = [folded(each) for each in steps[-at - 2 : -1]]
                    if above[0] in own and above[1:] == names[:at]:
                        likeness = _likeness(step.name, steps[-1])
                        scores["/".join(steps)] = max(likeness, scores.get("/".join(steps), 0))
        for steps in by_name.get(folded(path[-1].name), ()):
            if not own.isdisjoint(map(folded, steps[:-1])):
                scores.setdefault("/".join(steps), _LEAST_LIKENESS)
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] >= _LEAST_LIKENESS else None


def _element_names(schema: Schema, table: Table) -> set[str]:
    """Returns the names that may end the path to one of the table's elements."""
    names = {*table.elements, *(link.member for link in table.up)}
    for link in table.up:
        paths = parse_paths(_path_of(schema, link))
        names |= {path[-2].name for path in paths if link.is_group and len(path) > 1}
        names |= {path[-1].name for path in paths}
        if (link.is_group or link.is_to_self) and link.parent not in schema.below[table.name]:
            names |= _element_names(schema, schema.tables[link.parent])
    return set(map(folded, names))


def _likeness(wanted: str, met: str) -> float:
    matcher = SequenceMatcher(None, folded(wanted), folded(met.lstrip("@")))
    if matcher.quick_ratio() < _LEAST_LIKENESS:
        return 0
    # A misspelling changes few letters, however long the name that they share.
    changed = sum(
        max(j - i, m - k) for tag, i, j, k, m in matcher.get_opcodes() if tag == "replace"
    )
    return matcher.ratio() if changed <= _MOST_CHANGED else 0
