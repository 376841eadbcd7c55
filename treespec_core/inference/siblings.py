"""Finding the siblings that make one row together, and those that are alternatives."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

from treespec_core.inference.kinds import parts_of
from treespec_core.inference.mixed_content import is_mixed_content
from treespec_core.inference.precedents import GROUP, Precedents, group_name
from treespec_core.inference.shapes import Shape, ShapeGroup
from treespec_core.spec.json_elements import member_name
from treespec_core.spec.paths import WILDCARD
from treespec_core.spec.routes import split_tag

_SAME_PARTS, _FEWEST_PARTS = 0.75, 4

Group = dict[str, bool]
"""The names of a group's siblings, the first first, and whether each repeats within the group."""


class Siblings:
    """The child elements of all the parents that have one name."""

    def __init__(self, name: str, parents: Sequence[Shape], precedents: Precedents) -> None:
        self._name, self._parents, self._precedents = name, parents, precedents
        self._shapes: dict[str, list[Shape]] = {}
        self._before: dict[str, set[str]] = {}
        """The names that documents had directly before each. An empty one stands for the start."""
        for child in (child for parent in parents for child in parent.elements):
            self._shapes.setdefault(child.name, []).append(child)
            tags = child.facts.follows if child.facts.count else ()
            self._before.setdefault(child.name, set()).update(
                member_name(tag) if child.is_json else split_tag(tag)[1] for tag in tags
            )

    def groups(self) -> list[Group]:
        groups: list[Group] = []
        for start, shapes in sorted(self._shapes.items()):
            if shapes[0].is_json or not (self._is_used(start) or self._repeats(start)):
                continue
            group = self._group_from(start)
            is_apart = group and all(group.keys().isdisjoint(each) for each in groups)
            if is_apart and self._can_be_grouped(group):
                groups.append(group)
        return groups

    def alternatives(self) -> list[str]:
        """Returns the names of elements that have the same parts, of which a parent has one."""
        is_used = bool(self._precedents.selectors(self._name, WILDCARD))
        new = [name for name in sorted(self._shapes) if not self._selectors(name)]
        if len(new) < 2 - is_used:
            return []
        parts = {
            name: frozenset().union(*map(parts_of, self._shapes[name]))
            for name in (self._shapes if not is_used else new)
            if not self._repeats(name) and all(each.has_parts for each in self._shapes[name])
        }
        for names, are_related in self._families(parts):
            is_new = len(names) > 1 and set(names) <= set(new)
            if (
                is_new
                and _are_alike([parts[n] for n in names], are_related)
                and self._exclude(names)
            ):
                return names
        return new if is_used and self._exclude(new) else []

    def _families(self, names: Collection[str]) -> list[tuple[list[str], bool]]:
        """Returns sets of names, each with whether the names are those of one thing's forms."""
        by_stem: dict[str, list[str]] = {}
        for name in names:
            by_stem.setdefault(re.sub(r"\d+$", "", name), []).append(name)
        forms = [name for name in names if name.startswith(self._name)]
        return [(forms, True), *((each, True) for each in by_stem.values()), (list(names), False)]

    def _exclude(self, names: list[str]) -> bool:
        """Whether no parent has, or by its schema may have, two of these."""
        for parent in self._parents:
            choices = [c.choice for c in parent.elements if c.name in names and not c.facts.count]
            if len(choices) > 1 and (0 in choices or len(set(choices)) > 1):
                return False
        are_single = not any(map(self._repeats, names))
        return are_single and self._earlier(names, self._shapes).isdisjoint(names)

    def _selectors(self, name: str) -> set[str]:
        return self._precedents.selectors(self._name, name)

    def _is_used(self, start: str) -> bool:
        return GROUP in self._selectors(start)

    def _repeats(self, name: str) -> bool:
        return any(shape.facts.repeats for shape in self._shapes[name])

    def _count(self, name: str) -> int:
        return sum(shape.facts.count for shape in self._shapes[name])

    def _earlier(self, names: Iterable[str], through: Collection[str]) -> set[str]:
        """Returns what may come before these, directly or with only `through` in between."""
        found: set[str] = set()
        for name in (queue := list(names)):
            queue += [each for each in self._before[name] - found if each in through]
            found |= self._before[name]
        return found

    def _group_from(self, start: str) -> Group:
        declared = {
            name: shape.sequence[1]
            for name, shapes in self._shapes.items()
            for shape in shapes
            if shape.sequence and shape.sequence[0] == start
        }
        inside = group_name(self._name, start)
        used = [name for name in self._shapes if self._precedents.selectors(inside, name)]
        if declared:
            names = {*declared, *used}
        elif self._count(start):
            names = {*self._seen_with(start), *used}
        else:
            return {}
        others = self._only_after(start, names - {start})
        if not self._is_used(start) and (names != {start, *others} or not others):
            return {}
        again = {name: name in self._earlier([name], others) for name in sorted(others)}
        group = {start: False} | {name: declared.get(name) or its for name, its in again.items()}
        is_new = not any(map(self._selectors, group))
        return (
            group
            if self._is_used(start) or (is_new and (declared or self._is_shown(group)))
            else {}
        )

    def _seen_with(self, start: str) -> set[str]:
        """Returns the names between two starts and, as a key's values, all those just after one."""
        between = self._only_after(start, self._earlier([start], self._shapes) - {"", start})
        between = {name for name in between if start in self._earlier([name], between)}
        after = {name for name, before in self._before.items() if before == {start}}
        return {start, *between, *(name for name in after if not self._selectors(name))}

    def _only_after(self, start: str, names: Collection[str]) -> set[str]:
        """Returns those of the names that never stand outside a group."""
        kept = set(names)
        while strays := {name for name in kept if not self._before[name] <= {start, *kept}}:
            kept -= strays
        return kept

    def _is_shown(self, group: Group) -> bool:
        """Whether the documents have a plain value, then something else, again and again."""
        start, *others = group
        partners = sum(self._count(name) for name in others if start in self._before[name])
        return (
            not any(shape.elements for shape in self._shapes[start])
            and not any(group.values())
            and start not in self._before[start]
            and not self._before[start].isdisjoint(others)
            and partners >= self._count(start)
        )

    def _can_be_grouped(self, group: Group) -> bool:
        """Whether every parent has these only after the first, and as data."""
        start = next(iter(group))
        for parent in self._parents:
            names = [child.name for child in parent.elements if child.name in group]
            declared = [c for c in parent.elements if c.name in group and not c.facts.count]
            is_other = any(not c.sequence or c.sequence[0] != start for c in declared)
            if names and (start not in names or len(names) > len(set(names)) or is_other):
                return False
        whole = ShapeGroup(self._parents)
        return not (whole.facts.loose_texts or whole.has_countless_names or is_mixed_content(whole))


def _are_alike(parts: list[frozenset[str]], are_related: bool) -> bool:
    if are_related:
        uses = Counter(part for each in parts for part in each)
        shared = {part for part, count in uses.items() if count > 1}
        fewest = min(map(len, parts))
        return all(2 * len(each & shared) >= fewest for each in parts)
    return all(
        len(one & other) >= max(_FEWEST_PARTS, _SAME_PARTS * len(one | other))
        for one, other in combinations(parts, 2)
    )
