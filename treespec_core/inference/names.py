"""Choosing short, unique names for paths. They depend on the set of paths, not on its order."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from treespec_core.inference.words import is_vague, words_of
from treespec_core.spec.discovered import MAX_NAME_BYTES

_DIGEST_LENGTH = 6


class Wish(NamedTuple):
    """A path that needs a name."""

    steps: tuple[str, ...]
    """The name of each step. An attribute's starts with @."""
    identity: str
    """A text that differs between any two requests."""
    kind: str = ""
    """A word to add if no step tells this path from another with the same name."""
    stem: int | None = None
    """How many of the last steps the name must have. By default, enough not to be vague."""


def choose_lasting_names(
    wishes: Sequence[Wish],
    taken: Collection[str],
    kept: Mapping[int, str],
    is_retired: Callable[[str], bool],
) -> list[str]:
    """Chooses names, keeping those in `kept` (by index) and giving out no retired name."""
    names, closed = choose_names(wishes, taken), set(taken)
    for index, name in kept.items():
        names[index] = name
    while late := [at for at, name in enumerate(names) if at not in kept and is_retired(name)]:
        closed.update(names)
        for index, name in zip(
            late, choose_names([wishes[at] for at in late], closed), strict=True
        ):
            names[index] = name
    return names


def choose_names(wishes: Sequence[Wish], taken: Collection[str] = ()) -> list[str]:
    """Names each path by its last step, plus the steps that tell it from others of that name."""
    used = {name.lower() for name in taken}
    kept = [_stem(wish) for wish in wishes]

    def name(index: int) -> str:
        return _joined(wishes[index].steps[at] for at in sorted(kept[index]))

    while True:
        options: dict[int, list[int]] = {}
        for plain, group in _grouped(map(name, range(len(wishes)))).items():
            sharing = Counter(step for index in group for step in set(wishes[index].steps))
            for index in group:
                steps = wishes[index].steps
                spare = {
                    at: sharing[step] for at, step in enumerate(steps) if at not in kept[index]
                }
                is_alone = len(group) == 1 and plain in used
                options[index] = [*spare][-1:] if is_alone else _telling(spare, len(group))
        if not any(options.values()):
            break
        # A step that alone tells one path apart is also the best word for its neighbours.
        proven = Counter(wishes[i].steps[ats[0]] for i, ats in options.items() if len(ats) == 1)
        for index, ats in options.items():
            kept[index].update(sorted(ats, key=lambda at: -proven[wishes[index].steps[at]])[:1])

    names = [""] * len(wishes)
    groups = _grouped(map(name, range(len(wishes))))
    for plain, group in sorted(groups.items()):
        for index in sorted(group, key=lambda index: _claim(wishes[index], plain)):
            wish = wishes[index]
            if plain in taken and not wish.kind:
                wish = wish._replace(kind="value")
            names[index] = _free_name(plain, wish, used, groups)
            used.add(names[index])
    return names


def _stem(wish: Wish) -> set[int]:
    """Returns the last step and, if that is vague, its parent and the nearest specific one."""
    steps, last = wish.steps, len(wish.steps) - 1
    if wish.stem:
        return set(range(len(steps))[-wish.stem :])
    if last == 0 or not is_vague(steps[last]):
        return {last}
    telling = next((at for at in reversed(range(last)) if not is_vague(steps[at])), 0)
    return {telling, last - 1, last}


def _telling(sharing: dict[int, int], rivals: int) -> list[int]:
    """Returns the steps that the fewest of the rival paths share, outermost first."""
    fewest = min(sharing.values(), default=0)
    return [at for at, number in sharing.items() if number == fewest < rivals]


def _joined(steps: Iterable[str]) -> str:
    """Joins steps in snake_case without repeating words: `PartyName/Name` is party_name."""
    words: tuple[str, ...] = ()
    for more in map(words_of, steps):
        overlap = max(n for n in range(len(more) + 1) if n == 0 or words[-n:] == more[:n])
        words += more[overlap:]
    return "_".join(words) or "value"


def _grouped(names: Iterable[str]) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        groups.setdefault(name, []).append(index)
    return groups


def _claim(wish: Wish, name: str) -> tuple[int, bool, bool, str]:
    last = wish.steps[-1]
    return len(wish.steps), last.startswith("@"), last != name, wish.identity


def _free_name(plain: str, wish: Wish, used: set[str], wanted: Collection[str]) -> str:
    in_full = "_".join(word for step in wish.steps for word in words_of(step))
    others = [in_full, wish.kind and f"{plain}_{wish.kind}"]
    for name in [plain, *(other for other in others if other and other not in wanted)]:
        if name not in used and len(name.encode()) <= MAX_NAME_BYTES:
            return name
    while len(plain.encode()) > MAX_NAME_BYTES - _DIGEST_LENGTH - 1:
        plain = plain.partition("_")[2] or plain[:-1]
    digests = (xxh3_64_hexdigest(wish.identity.encode(), seed) for seed in count())
    names = (f"{plain}_{digest[:_DIGEST_LENGTH]}" for digest in digests)
    return next(name for name in names if name not in used)
