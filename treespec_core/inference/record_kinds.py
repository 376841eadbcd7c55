"""Giving a table each to records of several kinds, which a member or an attribute tells apart."""

import re
from collections import Counter
from itertools import combinations

from treespec_core.inference.data_names import keys_among
from treespec_core.inference.facts import MAX_KINDS, plain_tag
from treespec_core.inference.pools import Pool, Subset
from treespec_core.inference.precedents import ROOT
from treespec_core.inference.shapes import (
    BUILT_IN_PREFIXES,
    Counted,
    Selection,
    Shape,
    ShapeGroup,
    Variant,
)
from treespec_core.spec.json_elements import member_name
from treespec_core.spec.paths import Condition, Step
from treespec_core.spec.routes import split_tag

_KIND = re.compile(r"#?[^\W\d_][\w.:/# -]*(?<=\w)")
_FEWEST_PATHS, _FEWEST_OWN_PATHS = 4, 2

_Path = tuple[str, ...]


def parts_by_kind(pool: Pool) -> list[Subset]:
    """Returns a part for each kind and one for the rest, or nothing if they share a table."""
    counts: Counter[str] = Counter()
    for shape in pool.shapes:
        for variant, counted in shape.variants.items():
            counts.update({variant[0]: sum(c.facts.count for c in counted)} if variant[1:] else {})
    if not counts or not all(shape.facts.count for shape in pool.shapes):
        return []
    steps = {tag: _step_to(tag, pool.shapes[0].is_json) for tag in sorted(counts)}
    used = [tag for tag, step in steps.items() if _is_used(step, pool.selectors)]
    tag = max(used or steps, key=counts.__getitem__)
    kinds = [each for each in pool.variants if each[:1] == (tag,) and _KIND.fullmatch(each[1])]
    rest = [each for each in pool.variants if each not in kinds]
    if not used and (pool.selectors or not _deserve_tables(pool, steps[tag], kinds, rest)):
        return []

    def selection(value: str | None, label: str) -> Selection:
        condition = Condition((steps[tag],), value, is_negated=value is None)
        return Selection(str(steps[tag]), f"[{condition}]", label, is_self=pool.is_root)

    parts = [Subset([each], selection(each[1], _label(each[1]))) for each in kinds]
    return [*parts, Subset(rest, selection(None, f"other {'' if pool.is_root else pool.name}"))]


def _step_to(tag: str, is_json: bool) -> Step:
    uri, name = split_tag(tag.removeprefix("@"))
    return Step(member_name(name) if is_json else name, BUILT_IN_PREFIXES.get(uri), tag[0] == "@")


def _is_used(step: Step, selectors: set[str]) -> bool:
    return any(each.startswith((f"[{step}=", f"[not({step})")) for each in selectors)


def _label(value: str) -> str:
    """Returns a kind without its prefix or the start of its address."""
    return re.split("[:/#]", value)[-1]


def _deserve_tables(pool: Pool, step: Step, kinds: list[Variant], rest: list[Variant]) -> bool:
    if not 2 <= len(kinds) <= MAX_KINDS or not _are_records(pool):
        return False
    name = step.name.lstrip("@")
    if any(c.name == name and c.facts.repeats for shape in pool.shapes for c in shape.children):
        return False
    by_label: dict[str, list[Variant]] = {}
    for each in kinds:
        by_label.setdefault(_label(each[1]), []).append(each)
    shares = [_shares(pool.shapes, variants) for variants in by_label.values()]
    verdicts = [_differ(one, other) for one, other in combinations(shares, 2)]
    if not any(verdicts) or 2 * sum(verdicts) < len(verdicts) or _is_key(pool):
        return False
    return not any(c.name.lstrip("@") == name for each in pool.only(*rest) for c in each.children)


def _are_records(pool: Pool) -> bool:
    """Whether they are rows, or the bulk of what a row or a document holds."""
    if pool.is_root or pool.facts.repeats:
        return True
    is_in_row = pool.place[0] == ROOT or any(parent.facts.repeats for parent in pool.parents)
    return is_in_row and 2 * len(_shares(pool.shapes)) > len(_shares(pool.parents))


def _is_key(pool: Pool) -> bool:
    if pool.is_root:
        return False
    parent = ShapeGroup(pool.parents[:1])
    return any(key.name == pool.name for key in keys_among(parent.elements, parent))


def _shares(shapes: list[Shape], variants: list[Variant] | None = None) -> dict[_Path, float]:
    """Returns how often a record has each value or list, on average. Lists are not looked into."""
    records = [
        each
        for shape in shapes
        for variant in (shape.variants if variants is None else variants)
        for each in shape.variants.get(variant, ())
    ]
    count, times = sum(record.facts.count for record in records), Counter[_Path]()
    queue: list[tuple[_Path, Counted]] = [((), record) for record in records]
    for path, parent in queue:
        lists = {each.step for each in parent.below if each.facts.repeats}
        for child in parent.below:
            tag = plain_tag(child.step)
            its_path = (*path, "@" * (tag[0] == "@") + _step_to(tag, shapes[0].is_json).name)
            if tag in lists or child.facts.filled:
                times[its_path] += child.facts.count
            if tag not in lists:
                queue.append((its_path, child))
    return {path: each / count for path, each in times.items() if each}


def _differ(one: dict[_Path, float], other: dict[_Path, float]) -> bool:
    """Whether half of the values that either usually has are never in the other."""
    ours, theirs = ({path for path, share in its.items() if share >= 0.5} for its in (one, other))
    if min(len(ours), len(theirs)) < _FEWEST_PATHS:
        return False  # These are forms of one value, such as a time and a period.
    own = len(ours - other.keys()), len(theirs - one.keys())
    return min(own) >= _FEWEST_OWN_PATHS and 2 * sum(own) >= len(ours | theirs)
