"""Guessing from their names which new paths have taken the place of old ones."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping
from difflib import SequenceMatcher
from operator import eq
from typing import TypeVar

from treespec_core.spec.paths import parse_paths
from treespec_core.spec.routes import folded
from treespec_core.spec.schema import Table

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
    table: Table,
    fits: Callable[[Old, Names], bool] = lambda old, new: True,
) -> dict[Old, Names]:
    """Pairs some of a table's paths with new ones, the likest first, and none twice."""
    written = [*(each.path for each in table.fields.values()), *(link.path for link in table.down)]
    known = [paths[0] for text in written if (paths := names_along(text or "."))]
    counts = [Counter(_plain(names)[-1] for names in group) for group in (known, new)]
    common = {name for each in counts for name, count in each.items() if count > 1}
    scored = [
        (-score, at, names, key)
        for at, (key, paths) in enumerate(old.items())
        for names in new
        if fits(key, names) and (score := max((_score(p, names, common) for p in paths), default=0))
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


def _score(old: Names, new: Names, common: Collection[str]) -> float:
    """Returns 0 for paths that are not alike.

    A name that many paths end in says little: `Creditor/Name` has not moved to `Debtor/Name`.
    """
    old, new = _plain(old), _plain(new)
    in_common = SequenceMatcher(None, old, new).ratio()
    if old[-1] == new[-1] and (_is_within(old, new) or _is_within(new, old)):
        return 4 + in_common
    if _is_within(old, new, lambda one, other: _likeness(one, other) >= _LEAST_LIKENESS):
        return 2 + in_common
    return 1 + in_common if old[-1] == new[-1] and old[-1] not in common else 0


def _is_within(few: Names, many: Names, agree: Callable[[str, str], bool] = eq) -> bool:
    """Whether `many` has the steps of `few` in order, perhaps with others between them."""
    steps = iter(many)
    return all(any(agree(name, step) for step in steps) for name in few)


def _likeness(one: str, other: str) -> float:
    shorter, longer = sorted((one, other), key=len)
    is_part = len(shorter) >= _SHORTEST_PART and shorter in longer
    return max(SequenceMatcher(None, one, other).ratio(), _LEAST_LIKENESS * is_part)
