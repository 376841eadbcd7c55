"""The path language of fields and children."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

_BARE = r"""[^/\[\]@'"=:]+"""
_QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""
_NAME = re.compile(rf"(@)?(?:({_QUOTED})|(?:({_BARE}):)?({_BARE}))")
_EQUALS = re.compile(rf"=\s*({_QUOTED})\s*\]")
_XML_NAME = re.compile(r"[^\W\d][\w.\-\u00b7\u0300-\u036f]*")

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


Path = tuple[Step, ...]
"""The steps from a node's element. No steps at all is `.`, the element itself."""


@dataclass(frozen=True)
class Condition:
    path: Path
    value: str


@cache
def parse_path(text: str) -> Path:
    if text == OWN_NAME:
        return ()
    steps, end = _read_steps(text, 0)
    if end < len(text):
        raise _unreadable(text, end, "'/' or the end of the path")
    tested = (step for outer in steps for each in outer.conditions for step in each.path)
    if any(step.is_wildcard for step in (*steps[:-1], *tested)):
        raise ValueError(f"in the path {text!r}, only the last step can be '*'; add a node for it")
    return steps


def ends_in_wildcard(text: str | None) -> bool:
    return any(step.is_wildcard for step in parse_path(text or "."))


def quote_step(name: str) -> str:
    """Returns a step that matches exactly this element or JSON member."""
    return name if _XML_NAME.fullmatch(name) else "'" + name.replace("'", "''") + "'"


def combining_marks(text: str) -> str:
    """Returns the accents and vowel signs in the text, which `\\w` does not take for letters."""
    return "".join(each for each in text if unicodedata.category(each).startswith("M"))


def prefixes_in(path: Path) -> set[str]:
    below = (prefixes_in(condition.path) for step in path for condition in step.conditions)
    return {step.prefix for step in path if step.prefix}.union(*below)


def _read_steps(text: str, at: int) -> tuple[Path, int]:
    steps = []
    while True:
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
            steps.append(Step(name, prefix and prefix.strip(), bool(sign), conditions, is_wildcard))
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


def _unquote(quoted: str) -> str:
    return quoted[1:-1].replace(quoted[0] * 2, quoted[0])


def _unreadable(text: str, at: int, expected: str) -> ValueError:
    return ValueError(f"cannot read the path {text!r}: expected {expected} at character {at + 1}")
