"""A source file, and what its name says about it."""

from dataclasses import dataclass, field
from posixpath import splitext
from typing import Literal

from treespec_core.sources.unpacking import COMPRESSIONS, TAR_SUFFIXES
from treespec_core.spec.models import FileFormat
from treespec_core.spec.routes import Format

_FORMATS: dict[str, FileFormat] = {
    **dict.fromkeys([".xml", ".atom", ".rss"], "xml"),
    **dict.fromkeys([".json", ".geojson", ".topojson", ".jsonld", ".har", ".ipynb"], "json"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
}

DocumentShape = Literal["xml", "xml-joined", "json", "json-array", "json-lines"]
"""How a document holds its roots. XML and plain JSON have one, the others any number."""


@dataclass(frozen=True)
class SourceFile:
    key: str
    location: str
    """The local path or URL of the file, or of the outermost archive that it is in."""
    stamp: str
    """A text that changes whenever the content may have changed."""
    size: int
    mtime: float | None = None
    ctime: float | None = None
    member: str | None = None
    problem: str | None = None
    """Why the file cannot be read, if the listing already showed that."""

    @property
    def path(self) -> str:
        return f"{self.location}/{self.member}" if self.member else self.location


@dataclass
class Matches:
    """What one pattern matches."""

    files: list[tuple[str, SourceFile]] = field(default_factory=list)
    """Each file after its URL or real path. Of two entries for one file, the first is kept."""
    is_whole_folder: bool = False
    missing_folders: list[str] = field(default_factory=list)
    missing_paths: list[str] = field(default_factory=list)
    """The paths with no wildcard that do not exist. Each may be a file or a folder."""


def suffix_of(name: str) -> str:
    return splitext(name)[1].lower()


def without_compression(name: str) -> str:
    suffix = suffix_of(name)
    if suffix in TAR_SUFFIXES:
        return f"{name[: -len(suffix)]}.tar"
    return name[: -len(suffix)] if suffix in COMPRESSIONS else name


def is_archive(name: str) -> bool:
    return suffix_of(without_compression(name)) in (".zip", ".tar")


def file_format(key: str, fallback: FileFormat | None = None) -> FileFormat:
    """Returns the format that the name says, or else `fallback`, which is `batching.format`."""
    return _FORMATS.get(suffix_of(without_compression(key)), fallback or "xml")


def format_of(key: str, fallback: FileFormat | None = None) -> Format:
    return "xml" if file_format(key, fallback) == "xml" else "json"


def is_json_lines(key: str, fallback: FileFormat | None = None) -> bool:
    return file_format(key, fallback) == "jsonl"


def format_for(shape: DocumentShape) -> FileFormat:
    return "xml" if shape.startswith("xml") else "jsonl" if shape == "json-lines" else "json"


def usual_shape(key: str, fallback: FileFormat | None) -> DocumentShape:
    """Returns the shape that a key suggests, for a document that a user's parser read."""
    return "json-lines" if is_json_lines(key, fallback) else format_of(key, fallback)
