"""Writing YAML with comments, which PyYAML cannot do."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import yaml

_PLAIN = re.compile(r"[^\W\d][\w./@\-]*(?::\w[\w./@\-]*)*")
_NOT_TEXT = re.compile(r"y|n|yes|no|on|off|true|false|null", re.IGNORECASE)
_NEEDS_NO_ESCAPE = re.compile(r"[ !#-\[\]-~]*")
_COMMENT_COLUMN = 62


@dataclass
class Entry:
    key: str
    value: "str | list[Entry]"
    """YAML on one line, or the entries of a mapping."""
    comment: str = ""
    is_suggestion: bool = False
    """Whether the whole entry is commented out."""


def inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(k)}: {inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    if not isinstance(value, str):
        return str(value).lower()
    return value if _PLAIN.fullmatch(value) and not _NOT_TEXT.fullmatch(value) else quoted(value)


def quoted(text: str) -> str:
    if _NEEDS_NO_ESCAPE.fullmatch(text):
        return f'"{text}"'
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=sys.maxsize).strip()


def block_lines(entries: Iterable[Entry], margin: str = "") -> Iterator[str]:
    for entry in entries:
        start, value = margin + "# " * entry.is_suggestion, entry.value or "{}"
        line = f"{start}{inline(entry.key)}:" + (f" {value}" if isinstance(value, str) else "")
        yield f"{line:<{_COMMENT_COLUMN}}  # {entry.comment}" if entry.comment else line
        if not isinstance(value, str):
            yield from block_lines(value, start + "  ")


def flow_text(entries: Iterable[Entry]) -> str:
    """Returns the inside of a `{...}` mapping, which has no room for comments."""
    return ", ".join(
        f"{inline(entry.key)}: "
        + (entry.value if isinstance(entry.value, str) else f"{{{flow_text(entry.value)}}}")
        for entry in entries
        if not entry.is_suggestion
    )
