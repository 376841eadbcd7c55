"""Choosing short, unique names for paths. They depend on the set of paths, not on its order."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from treespec_core.inference.words import is_vague, words_of
from treespec_core.spec.discovered import MAX_NAME_BYTES

_DIGEST_LENGTH = 6


class NameRequest(NamedTuple):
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
    requests: Sequence[NameRequest],
    taken: Collection[str],
    kept: Mapping[int, str],
    is_retired: Callable[[str], bool],
) -> list[str]:
    """Chooses names, keeping those in `kept` (by index) and giving out no retired name."""
    names, closed = choose_names(requests, taken), set(taken)
    for index, name in kept.items():
        names[index] = name
    while late := [at for at, name in enumerate(names) if at not in kept and is_retired(name)]:
        closed.update(names)
        others = choose_names([requests[at] for at in late], closed)
        for index, name in zip(late, others, strict=True):
            names[index] = name
    return names


def choose_names(requests: Sequence[NameRequest], taken: Collection[str] = ()) -> list[str]:
    """Names each path by its last step, plus the steps that tell it from others of that name."""
    used = {name.lower() for name in taken}
    kept = [_stem(request) for request in requests]

    def name(index: int) -> str:
        return _joined(requests[index].steps[at] for at in sorted(kept[index]))

    while True:
        options: dict[int, list[int]] = {}
        for plain, group in _grouped(map(name, range(len(requests)))).items():
            sharing = Counter(step for index in group for step in set(requests[index].steps))
            for index in group:
                steps = requests[index].steps
                spare = {
                    at: sharing[step] for at, step in enumerate(steps) if at not in kept[index]
                }
                is_alone = len(group) == 1 and plain in used
                options[index] = [*spare][-1:] if is_alone else _telling(spare, len(group))
        if not any(options.values()):
            break
        # A step that alone tells one path apart is also the best word for its neighbours.
        proven = Counter(requests[i].steps[ats[0]] for i, ats in options.items() if len(ats) == 1)
        for index, ats in options.items():
            kept[index].update(sorted(ats, key=lambda at: -proven[requests[index].steps[at]])[:1])

    names = [""] * len(requests)
    groups = _grouped(map(name, range(len(requests))))
    for plain, group in sorted(groups.items()):
        for index in sorted(group, key=lambda index: _claim(requests[index], plain)):
            request = requests[index]
            if plain in taken and not request.kind:
                request = request._replace(kind="value")
            names[index] = _free_name(plain, request, used, groups)
            used.add(names[index])
    return names


def _stem(request: NameRequest) -> set[int]:
    """Returns the last step and, if that is vague, its parent and the nearest specific one."""
    steps, last = request.steps, len(request.steps) - 1
    if request.stem:
        return set(range(len(steps))[-request.stem :])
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


def _claim(request: NameRequest, name: str) -> tuple[int, bool, bool, str]:
    last = request.steps[-1]
    return len(request.steps), last.startswith("@"), last != name, request.identity


def _free_name(plain: str, request: NameRequest, used: set[str], wanted: Collection[str]) -> str:
    in_full = "_".join(word for step in request.steps for word in words_of(step))
    others = [in_full, request.kind and f"{plain}_{request.kind}"]
    for name in [plain, *(other for other in others if other and other not in wanted)]:
        if name not in used and len(name.encode()) <= MAX_NAME_BYTES:
            return name
    while len(plain.encode()) > MAX_NAME_BYTES - _DIGEST_LENGTH - 1:
        plain = plain.partition("_")[2] or plain[:-1]
    digests = (xxh3_64_hexdigest(request.identity.encode(), seed) for seed in count())
    names = (f"{plain}_{digest[:_DIGEST_LENGTH]}" for digest in digests)
    return next(name for name in names if name not in used)
