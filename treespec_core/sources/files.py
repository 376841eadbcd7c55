"""A source file, and what its name says about it."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable
from dataclasses import dataclass
from posixpath import splitext
from typing import Any, Literal

from treespec_core.spec.routes import Format

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_JSON_LINES = (".jsonl", ".ndjson")
_JSON = (".json", ".geojson", ".topojson", ".jsonld", ".har", ".ipynb", *_JSON_LINES)

Shape = Literal["xml", "json", "json-array", "json-lines"]
"""How a document holds its roots: XML and plain JSON have one, the others any number."""


@dataclass(frozen=True)
class SourceFile:
    key: str
    location: str
    """A local path or a URL: of the file, or of the zip that it is in."""
    stamp: str
    """Changes whenever the content may have."""
    size: int
    mtime: float | None = None
    ctime: float | None = None
    member: str | None = None
    problem: str | None = None
    """Why it cannot be read, if that was already plain when it was listed."""

    @property
    def path(self) -> str:
        return f"{self.location}/{self.member}" if self.member else self.location


def suffix_of(name: str) -> str:
    return splitext(name)[1].lower()


def with_suffixes_in_any_case(pattern: str) -> str:
    """So that the glob `*.xml` does not pass over `A.XML` in silence."""

    def in_any_case(suffixes: re.Match[str]) -> str:
        return "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in suffixes[0])

    return re.sub(r"(\.[A-Za-z0-9]+)+$", in_any_case, pattern)


def without_compression(name: str) -> str:
    suffix = suffix_of(name)
    return name[: -len(suffix)] if suffix in COMPRESSIONS else name


def format_of(key: str) -> Format:
    return "json" if suffix_of(without_compression(key)) in _JSON else "xml"


def is_json_lines(key: str) -> bool:
    return suffix_of(without_compression(key)) in _JSON_LINES


def usual_shape(key: str) -> Shape:
    """For a document that has not been read from markup."""
    return "json-lines" if is_json_lines(key) else format_of(key)
