"""The path language of fields and children."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

_QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""
_NAME, _NAME_IN_CONDITION = (
    re.compile(rf"(@)?(?:({_QUOTED})|(?:({bare}):)?({bare}))")
    for bare in (r"""[^/\[\]@'"=:|]+""", r"""[^/\[\]@'"=:|()]+""")
)
_PLACE = re.compile(r"\[\s*(?:(last\(\))|(position\(\)\s*>\s*)?(-?[0-9.]+))\s*\]")
_NOT = re.compile(r"\s*not\(")
_EQUALS = re.compile(rf"(?:=\s*({_QUOTED})\s*)?")
_LAST_PLACE = 10_000
_XML_NAME = re.compile(r"[^\W\d][\w.\-\u00b7\u0300-\u036f]*")

_NOT_A_NAME = re.compile(r"[()<>{}*!?+,;&^~\\]|\s(?:or|and|div|mod|-)\s|^\$\.|^\.")

WILDCARD = "*"
"""The last step of a child's path that takes any element which nothing more specific takes."""
OWN_NAME, OWN_URI = "name()", "namespace-uri()"
"""The paths of fields that hold the name and the namespace of the row's own element."""
SELF = "."
LAST = -1


@dataclass(frozen=True)
class Step:
    name: str
    prefix: str | None = None
    is_attribute: bool = False
    conditions: tuple["Condition", ...] = ()
    is_wildcard: bool = False
    is_quoted: bool = field(default=False, compare=False)
    place: int = 0
    """Its place among the siblings that have its name and meet its conditions, or LAST."""
    is_onward: bool = False
    """Whether it takes all of those from that place on."""
    is_self: bool = False
    """Whether it is the node's own element, which is a step only if it has a condition."""

    def __str__(self) -> str:
        name = self.name if self.is_wildcard or self.is_self else quote_step(self.name)
        prefix = f"{self.prefix}:" if self.prefix else ""
        return "@" * self.is_attribute + prefix + name + self.selector

    @property
    def selector(self) -> str:
        """Its conditions and its place, spelt in one way."""
        place = f"position()>{self.place - 1}" if self.is_onward else self.place
        parts = [*self.conditions, *filter(None, ["last()" if place == LAST else place])]
        return "".join(f"[{part}]" for part in parts)


Path = tuple[Step, ...]
"""The steps from a node's element. No steps at all is `.`, the element itself."""


@dataclass(frozen=True)
class Condition:
    path: Path
    value: str | None
    """None if the path only has to lead somewhere."""
    is_negated: bool = False

    def __str__(self) -> str:
        test = "/".join(map(str, self.path)) or SELF
        test += "" if self.value is None else f"={quoted_text(self.value)}"
        return f"not({test})" if self.is_negated else test


@cache
def parse_paths(text: str) -> tuple[Path, ...]:
    """Returns the paths of a text that has one, or several with `|` between them."""
    if text in (OWN_NAME, OWN_URI):
        return ((),)
    paths, end = [], -1
    while end < len(text):
        steps, end = _read_steps(text, end + 1, _NAME)
        if text[end : end + 1] not in ("", "|"):
            raise _unreadable(text, end, "'/', '|' or the end of the path")
        if any(step.is_wildcard and step is not steps[-1] for step in all_steps(steps)):
            raise ValueError(f"in the path {text!r}, only the last step can be '*'; add a node")
        if any(step.is_self and (step,) != steps for step in all_steps(steps)):
            raise ValueError(f"in the path {text!r}, '.' with a condition must stand alone")
        paths.append(steps)
    return tuple(paths)


def all_steps(path: Path) -> Iterator[Step]:
    """Yields the path's steps, and those of its conditions."""
    for step in path:
        yield step
        yield from (each for condition in step.conditions for each in all_steps(condition.path))


def is_misread(step: Step) -> bool:
    """Whether a name with no quotes looks like an operator or a function of another language."""
    is_bare = not (step.is_quoted or step.is_wildcard or step.is_self)
    return is_bare and bool(_NOT_A_NAME.search(step.name))


def ends_in_wildcard(text: str | None) -> bool:
    return any(step.is_wildcard for path in parse_paths(text or ".") for step in path)


def continued(path: str, text: str) -> str:
    """Returns the text of a path that goes on from another, for messages."""
    if text == ".":
        return path
    return f"{path}/({text})" if len(parse_paths(text)) > 1 else f"{path}/{text}"


def quote_step(name: str) -> str:
    """Returns a step that matches exactly this element or JSON member."""
    return name if _XML_NAME.fullmatch(name) else quoted_text(name)


def quoted_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def combining_marks(text: str) -> str:
    """Returns the accents and vowel signs in the text, which `\\w` does not take for letters."""
    return "".join(each for each in text if unicodedata.category(each).startswith("M"))


def _read_steps(text: str, at: int, names: re.Pattern[str]) -> tuple[Path, int]:
    steps = []
    while True:
        at = _after_spaces(text, at)
        if not (match := names.match(text, at)):
            raise _unreadable(text, at, "a name")
        sign, quoted, prefix, bare = match.groups()
        name = _unquote(quoted) if quoted else bare.strip()
        step = Step(name, prefix and prefix.strip(), bool(sign), is_quoted=bool(quoted))
        if not quoted and name in (WILDCARD, SELF):
            if sign or prefix:
                raise _unreadable(text, at, f"a name, or '{name}' with no '@' or prefix")
            step = replace(step, is_wildcard=name == WILDCARD, is_self=name == SELF)
        if not quoted and (name in ("", "..") or name.endswith("()")):
            raise _unreadable(text, at, "a name (there is no '..', and a function stands alone)")
        step, at = _read_selector(text, match.end(), step)
        if step.selector or not step.is_self:
            steps.append(step)
        at = _after_spaces(text, at)
        if sign or not text.startswith("/", at):
            return tuple(steps), at
        at += 1


def _read_selector(text: str, at: int, step: Step) -> tuple[Step, int]:
    while text.startswith("[", at):
        if step.is_attribute:
            raise ValueError(f"in the path {text!r}, only an element can have a condition")
        if step.place:
            raise _unreadable(text, at, "nothing after the place; put conditions before it")
        if found := _PLACE.match(text, at):
            step, at = _placed(step, found), found.end()
        else:
            condition, at = _read_condition(text, at + 1)
            step = replace(step, conditions=(*step.conditions, condition))
    return step, at


def _placed(step: Step, found: re.Match[str]) -> Step:
    last, after, number = found.groups()
    if step.is_wildcard or step.is_self:
        raise _unreadable(found.string, found.start(), "a name before the place")
    if not (last or (number.isdigit() and 1 <= int(number) <= _LAST_PLACE)):
        raise _unreadable(found.string, found.start(), f"a place from 1 to {_LAST_PLACE:,}")
    return replace(step, place=LAST if last else int(number) + bool(after), is_onward=bool(after))


def _read_condition(text: str, at: int) -> tuple[Condition, int]:
    negation = _NOT.match(text, at)
    path, at = _read_steps(text, negation.end() if negation else at, _NAME_IN_CONDITION)
    equals = _EQUALS.match(text, at)
    assert equals
    if not (end := re.compile(r"\)\s*\]" if negation else r"\]").match(text, equals.end())):
        raise _unreadable(text, at, "a condition such as [@code='A'], [Type/Code] or [not(Id)]")
    return Condition(path, equals[1] and _unquote(equals[1]), bool(negation)), end.end()


def _after_spaces(text: str, at: int) -> int:
    return len(text) - len(text[at:].lstrip())


def _unquote(quoted: str) -> str:
    return quoted[1:-1].replace(quoted[0] * 2, quoted[0])


def _unreadable(text: str, at: int, expected: str) -> ValueError:
    return ValueError(f"cannot read the path {text!r}: expected {expected} at character {at + 1}")
