"""The path language of fields and children."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

_BARE = r"""[^/\[\]@'"=:|]+"""
_QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""
_NAME = re.compile(rf"(@)?(?:({_QUOTED})|(?:({_BARE}):)?({_BARE}))")
_EQUALS = re.compile(rf"=\s*({_QUOTED})\s*\]")
_XML_NAME = re.compile(r"[^\W\d][\w.\-\u00b7\u0300-\u036f]*")

_NOT_A_NAME = re.compile(r"[()<>{}*!?+,;&^~\\]|\s(?:or|and|div|mod|-)\s|^\$\.|^\.")

WILDCARD = "*"
"""The last step of a child's path that takes any element which nothing more specific takes."""
OWN_NAME = "name()"
"""The path of a field that holds the name of the row's own element. It has no steps."""


@dataclass(frozen=True)
class Step:
    name: str
    prefix: str | None = None
    is_attribute: bool = False
    conditions: tuple["Condition", ...] = ()
    is_wildcard: bool = False
    is_quoted: bool = field(default=False, compare=False)


Path = tuple[Step, ...]
"""The steps from a node's element. No steps at all is `.`, the element itself."""


@dataclass(frozen=True)
class Condition:
    path: Path
    value: str


@cache
def parse_paths(text: str) -> tuple[Path, ...]:
    """Returns the paths of a text that has one, or several with `|` between them."""
    if text == OWN_NAME:
        return ((),)
    paths, end = [], -1
    while end < len(text):
        steps, end = _read_steps(text, end + 1)
        if text[end : end + 1] not in ("", "|"):
            raise _unreadable(text, end, "'/', '|' or the end of the path")
        if any(step.is_wildcard and step is not steps[-1] for step in all_steps(steps)):
            raise ValueError(f"in the path {text!r}, only the last step can be '*'; add a node")
        paths.append(steps)
    return tuple(paths)


def all_steps(path: Path) -> Iterator[Step]:
    """Yields the path's steps, and those of its conditions."""
    for step in path:
        yield step
        yield from (each for condition in step.conditions for each in condition.path)


def is_misread(step: Step) -> bool:
    """Whether a name with no quotes looks like an operator or a function of another language."""
    return not (step.is_quoted or step.is_wildcard) and bool(_NOT_A_NAME.search(step.name))


def ends_in_wildcard(text: str | None) -> bool:
    return any(step.is_wildcard for path in parse_paths(text or ".") for step in path)


def continued(path: str, text: str) -> str:
    """Returns the text of a path that goes on from another, for messages."""
    if text == ".":
        return path
    return f"{path}/({text})" if len(parse_paths(text)) > 1 else f"{path}/{text}"


def quote_step(name: str) -> str:
    """Returns a step that matches exactly this element or JSON member."""
    return name if _XML_NAME.fullmatch(name) else "'" + name.replace("'", "''") + "'"


def combining_marks(text: str) -> str:
    """Returns the accents and vowel signs in the text, which `\\w` does not take for letters."""
    return "".join(each for each in text if unicodedata.category(each).startswith("M"))


def _read_steps(text: str, at: int) -> tuple[Path, int]:
    steps = []
    while True:
        at = _after_spaces(text, at)
        if not (match := _NAME.match(text, at)):
            raise _unreadable(text, at, "a name")
        sign, quoted, prefix, bare = match.groups()
        name = _unquote(quoted) if quoted else bare.strip()
        is_wildcard = not quoted and name == WILDCARD
        if is_wildcard and (sign or prefix):
            raise _unreadable(text, at, "a name, or '*' with no '@' or prefix")
        if not quoted and (name in ("", "..") or name.endswith("()")):
            raise _unreadable(text, at, "a name (there is no '..', and name() stands alone)")
        conditions, at = _read_conditions(text, match.end())
        is_self = not quoted and name == "."
        if conditions and (sign or is_self):
            raise ValueError(f"in the path {text!r}, only an element can have a condition")
        if not is_self:
            prefix = prefix and prefix.strip()
            steps.append(Step(name, prefix, bool(sign), conditions, is_wildcard, bool(quoted)))
        at = _after_spaces(text, at)
        if sign or not text.startswith("/", at):
            return tuple(steps), at
        at += 1


def _read_conditions(text: str, at: int) -> tuple[tuple[Condition, ...], int]:
    conditions = []
    while text.startswith("[", at):
        path, at = _read_steps(text, at + 1)
        match = _EQUALS.match(text, at)
        if not match or any(step.conditions for step in path):
            raise _unreadable(text, at, "a condition such as [@code='A'] or [Type/Code='A']")
        conditions.append(Condition(path, _unquote(match[1])))
        at = match.end()
    return tuple(conditions), at


def _after_spaces(text: str, at: int) -> int:
    return len(text) - len(text[at:].lstrip())


def _unquote(quoted: str) -> str:
    return quoted[1:-1].replace(quoted[0] * 2, quoted[0])


def _unreadable(text: str, at: int, expected: str) -> ValueError:
    return ValueError(f"cannot read the path {text!r}: expected {expected} at character {at + 1}")
