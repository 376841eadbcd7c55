"""Short, unique names for paths. They depend on the set of paths, and not on its order."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from treespec_core.infer.words import vocabulary, words_of
from treespec_core.spec.discovered import MAX_NAME_BYTES

_VAGUE = vocabulary(
    "id identifier name nm code cd value type tp text title description date dt time year month "
    "day amount amt currency status url uri system display reference ref number item start end "
    "low high unit prtry othr"
)
_LONGEST_STEM = 3


class Wish(NamedTuple):
    """A path that wants a name."""

    steps: tuple[str, ...]
    """Their names. An attribute's starts with @."""
    identity: str
    """Differs between any two wishes."""


def choose_names(wishes: Sequence[Wish], taken: Collection[str] = ()) -> list[str]:
    """Each gets its last step, and whichever steps above it tell it from its rivals."""
    used = {name.lower() for name in taken}
    kept = [_stem(wish.steps) for wish in wishes]

    def name(index: int) -> str:
        return _joined(wishes[index].steps[at] for at in sorted(kept[index]))

    has_grown = True
    while has_grown:
        has_grown = False
        for plain, group in _grouped(map(name, range(len(wishes)))).items():
            for index in group:
                rivals = [wishes[other].steps for other in group if other != index]
                more = _telling(wishes[index].steps, kept[index], rivals, plain in used)
                kept[index] |= more
                has_grown |= bool(more)

    names = [""] * len(wishes)
    groups = _grouped(map(name, range(len(wishes))))
    for plain, group in sorted(groups.items()):
        for index in sorted(group, key=lambda index: _claim(wishes[index], plain)):
            names[index] = _free_name(plain, wishes[index], used, groups)
            used.add(names[index])
    return names


def _stem(steps: tuple[str, ...]) -> set[int]:
    """The last step, and those above it for as long as they say too little alone."""
    first = len(steps) - 1
    while first > max(0, len(steps) - _LONGEST_STEM) and _is_vague(steps[first]):
        first -= 1
    return set(range(first, len(steps)))


def _is_vague(step: str) -> bool:
    return step.startswith("@") or "_".join(words_of(step)) in _VAGUE or step.isdigit()


def _telling(
    steps: tuple[str, ...], kept: set[int], rivals: list[tuple[str, ...]], is_taken: bool
) -> set[int]:
    """The one step that the fewest rivals share, and of several such the outermost."""
    spare = [at for at in range(len(steps)) if at not in kept]
    if is_taken and not rivals:
        return set(spare[-1:])
    sharing = {at: sum(steps[at] in rival for rival in rivals) for at in spare}
    best = min(spare, key=sharing.__getitem__, default=None)
    return {best} if best is not None and sharing[best] < len(rivals) else set()


def _joined(steps: Iterable[str]) -> str:
    """`PartyName/Name` is party_name."""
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
    others = [f"{plain}_attribute"] * wish.steps[-1].startswith("@") + [in_full]
    for name in [plain, *(other for other in others if other and other not in wanted)]:
        if name not in used and len(name.encode()) <= MAX_NAME_BYTES:
            return name
    digest = xxh3_64_hexdigest(wish.identity.encode())[:6]
    room = MAX_NAME_BYTES - len(digest) - 1
    while len(plain.encode()) > room:
        plain = plain.partition("_")[2] or plain[:-1]
    return f"{plain}_{digest}"
