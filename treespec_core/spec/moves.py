"""Guessing from their names which new paths have taken the place of old ones."""

from collections.abc import Callable, Collection, Hashable, Mapping
from difflib import SequenceMatcher
from typing import TypeVar

from treespec_core.spec.paths import parse_paths
from treespec_core.spec.routes import folded

Old = TypeVar("Old", bound=Hashable)
Names = tuple[str, ...]
"""The names along a path. An attribute's starts with `@`."""

_LEAST_LIKENESS = 0.85
_SHORTEST_PART = 4


def names_along(text: str) -> list[Names]:
    """Returns those of each path in a field's or child's `path` that has any."""
    paths = (path for path in parse_paths(text) if path)
    return [tuple("@" * step.is_attribute + step.name for step in path) for path in paths]


def alike_paths(
    old: Mapping[Old, list[Names]],
    new: Collection[Names],
    fits: Callable[[Old, Names], bool] = lambda old, new: True,
) -> dict[Old, Names]:
    """Pairs old paths with new ones, the likest first, and none twice."""
    scored = [
        (-score, at, names, key)
        for at, (key, paths) in enumerate(old.items())
        for names in new
        if fits(key, names) and (score := max((_score(path, names) for path in paths), default=0))
    ]
    pairs: dict[Old, Names] = {}
    for _, _, names, key in sorted(scored, key=lambda each: each[:3]):
        if key not in pairs and names not in pairs.values():
            pairs[key] = names
    return pairs


def paths_beside(paths: list[Names], new: Collection[Names]) -> list[Names]:
    """Returns the new paths that are inside the parent of an old one."""
    parents = [_plain(path[:-1]) for path in paths]
    return sorted(
        names for names in new if any(_plain(names[:-1])[: len(each)] == each for each in parents)
    )


def _plain(names: Names) -> Names:
    return tuple(folded(name.removeprefix("@")) for name in names)


def _score(old: Names, new: Names) -> float:
    """The same last name counts most, and next a new step that resembles it. 0 is no likeness."""
    old, new = _plain(old), _plain(new)
    in_common = SequenceMatcher(None, old, new).ratio()
    if old[-1] == new[-1]:
        return 3 + in_common
    if len(old) > 1 and not in_common:
        return 0
    likeness = max((_likeness(old[-1], step) for step in new if step not in old[:-1]), default=0)
    return likeness + in_common if likeness >= _LEAST_LIKENESS else 0


def _likeness(one: str, other: str) -> float:
    shorter, longer = sorted((one, other), key=len)
    is_part = len(shorter) >= _SHORTEST_PART and shorter in longer
    return max(SequenceMatcher(None, one, other).ratio(), _LEAST_LIKENESS * is_part)
