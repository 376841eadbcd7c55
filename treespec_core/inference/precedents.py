"""How an existing spec takes each element, so that its tables keep their shape."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from treespec_core.inference.published import Published
from treespec_core.spec.paths import SELF, parse_paths
from treespec_core.spec.routes import folded

ROOT = "/"
"""Stands for the name of a root element. The root itself is its child `.`."""
GROUP = "group"
"""Stands for the selector of an element that starts a group."""

Place = tuple[str, str]
"""The names of a parent and its child. All elements at such a place are taken in the same way."""


class Way(NamedTuple):
    """The path of a field or, if it has a `child`, of a link to that table."""

    table: str
    path: str
    child: str | None = None
    is_group: bool = False
    has_inferred_condition: bool = False


class Precedents:
    def __init__(self, ways: Sequence[Way] = (), roots: Iterable[str] = ()) -> None:
        self._selectors: dict[Place, set[str]] = {}
        by_table: dict[str, list[Way]] = {}
        for way in ways:
            by_table.setdefault(way.table, []).append(way)
        queue = [(table, ROOT) for table in roots]
        if queue:
            self._selectors[ROOT, SELF] = {""}
        for table, name in queue:
            below = (each for way in by_table.get(table, ()) for each in self._note(way, name))
            queue += [each for each in dict.fromkeys(below) if each not in queue]

    @staticmethod
    def of_published(published: Published) -> "Precedents":
        ways = []
        for table, its in published.tables.items():
            for name, path in its.paths.items():
                text, children = "/".join(step.text for step in path) or SELF, its.links
                is_group = any(step.is_group for step in path)
                below = [child for member, child in children if member == name]
                ways += [Way(table, text, child, is_group, True) for child in below]
                ways += [] if below else [Way(table, text)]
        return Precedents(ways, [name for name, its in published.tables.items() if its.roots])

    def selectors(self, parent: str, name: str) -> set[str]:
        """Returns the selectors that paths have there. An empty one takes it by name."""
        return self._selectors.get((folded(parent), folded(name)), set())

    def _note(self, way: Way, start: str) -> list[tuple[str, str]]:
        """Notes each step, and returns the child table with each name that its paths start at."""
        ends = []
        for path in parse_paths(way.path):
            parent = start
            for step in path:
                is_end = step is path[-1]
                counts = not step.conditions or (is_end and way.has_inferred_condition)
                selector = GROUP if is_end and way.is_group else step.selector * counts
                if not step.is_attribute:
                    place = folded(parent), folded(step.name)
                    self._selectors.setdefault(place, set()).add(selector)
                if selector == GROUP:
                    parent = group_name(parent, step.name)
                elif not step.is_self:
                    parent = step.name
            ends += [(way.child, parent)] if way.child else []
        return ends


def group_name(parent: str, start: str) -> str:
    """Returns what stands for the parent's name among the siblings of a group."""
    return f"{parent}/{start}"
