"""Finding the conditions and places that choose a secret by something that is itself redacted.

A redactor and the walker after it would then choose differently, and the secret would be stored.
"""

from collections.abc import Iterator
from typing import NamedTuple

from treespec_core.spec.paths import WILDCARD, Path, Step, parse_paths
from treespec_core.spec.redactions import paths_to_remove
from treespec_core.spec.routes import folded
from treespec_core.spec.schema import Schema, Table

_ROOT = "/"

Names = tuple[str, ...]
"""The last names on the way to something."""


class _Secret(NamedTuple):
    text: str
    names: Names
    is_removed: bool = False
    is_selected: bool = False
    """Whether only some of the siblings with its name are removed."""


def redacted_selectors(schema: Schema) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yields the place in the spec of each such path, with what is wrong."""
    secrets = list(_secrets(schema))
    for table in schema.tables.values():
        ways = {("fields", name): table.fields[name].path for name in table.redacted}
        for link in table.down:
            if any(schema.tables[n].redacted for n in (link.table, *schema.below[link.table])):
                ways["children", link.member] = link.path
        for at, text in ways.items():
            starts = ((path, start) for path in parse_paths(text or ".") for start in _ends(table))
            for step, secret in (each for way in starts for each in _tested(*way, secrets)):
                yield (
                    ("nodes", table.node, *at),
                    f"{step} leads to a redacted value, but depends on {secret.text}, which "
                    "redaction changes; choose by something that stays, or leave the choice out",
                )
                break


def _secrets(schema: Schema) -> Iterator[_Secret]:
    for text in schema.spec.meta.redact:
        for path in filter(None, paths_to_remove(schema.root, text)):
            yield _Secret(text, (_ROOT, *_names(path)), True, bool(path[-1].selector))
    for table in schema.tables.values():
        for text in (table.fields[name].path or "." for name in table.redacted):
            ways = ((*start, *_names(path)) for path in parse_paths(text) for start in _ends(table))
            yield from (_Secret(text, names) for names in ways if names)


def _ends(table: Table) -> set[Names]:
    """Returns the name by which each way to the table ends, or no name if that is not known."""
    found: set[Names] = {(_ROOT,)} if table.is_root else set()
    for link in table.up:
        is_named = link.path and not (link.is_group or link.is_to_self)
        found |= {_names(p[-1:]) for p in parse_paths(link.path or "")} if is_named else {()}
    return found


def _names(path: Path) -> Names:
    return tuple(folded(step.name) for step in path if not step.is_self)


def _tested(path: Path, start: Names, secrets: list[_Secret]) -> Iterator[tuple[Step, _Secret]]:
    for count, step in enumerate(path, 1):
        here = (*start, *_names(path[:count]))
        if step.place:
            yield from ((step, s) for s in secrets if s.is_selected and _end_alike(here, s.names))
        for condition in step.conditions:
            end = (*here, *_names(condition.path))
            on_the_way = [end[:length] for length in range(len(here) + 1, len(end))]
            for secret in secrets:
                is_changed = secret.is_removed or condition.value is not None
                if any(_end_alike(each, secret.names) for each in on_the_way + [end] * is_changed):
                    yield step, secret
            yield from _tested(condition.path, here, secrets)


def _end_alike(one: Names, other: Names) -> bool:
    pairs = list(zip(reversed(one), reversed(other), strict=False))
    return bool(pairs) and all(a == b or WILDCARD in (a, b) for a, b in pairs)
