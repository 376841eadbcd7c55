"""Reading source files into a summary of their paths."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, PlainSerializer

from treespec_core.errors import SourceError, SpecError
from treespec_core.flatten.compiled.native import Tape, TapeNode
from treespec_core.flatten.error_bodies import (
    ERROR_BODY,
    LARGEST_BYTES,
    are_of_a_record,
    error_members,
)
from treespec_core.flatten.results import Failure
from treespec_core.flatten.streaming import Document
from treespec_core.flatten.xml_reader import html_page
from treespec_core.inference.facts import FactsByPath, add_facts
from treespec_core.inference.observer import Tally, take_facts
from treespec_core.sources.opening import Content, Opener
from treespec_core.sources.source_file import SourceFile, format_of
from treespec_core.spec.json_elements import ITEM
from treespec_core.spec.layout import BLANK

WHOLE_BYTES = 2**20
"""A file up to this size is parsed to its end before any of it is counted."""
BATCH_BYTES = 2**23
"""Values are kept as text, to be tried in one go, until this much has been read."""

# The keys of a JSON object cannot be tuples.
_TO_PAIRS = PlainSerializer(lambda mapping: list(mapping.items()))
_FROM_PAIRS = BeforeValidator(lambda pairs: {tuple(key): value for key, value in pairs})


@dataclass
class Summary:
    """The paths and values that some source files hold. Summaries can be merged in any order."""

    paths: Annotated[FactsByPath, _TO_PAIRS, _FROM_PAIRS] = field(default_factory=dict)
    files: Annotated[dict[tuple[str, str], list[str]], _TO_PAIRS, _FROM_PAIRS] = field(
        default_factory=dict
    )
    """The keys of the files that were read, by format and root tag."""
    hashes: dict[str, str] = field(default_factory=dict)
    """The hash of each file's content, by key."""
    failures: dict[str, str] = field(default_factory=dict)
    """The reason why each unreadable file could not be read, by key."""
    prefixes: set[tuple[str, str]] = field(default_factory=set)
    """The prefixes that roots declare, each with its URI."""
    suspects: dict[str, set[str]] = field(default_factory=dict)
    """The members of each file that is among the failures because it reads as an error."""

    def merge(self, other: "Summary") -> Self:
        add_facts(self.paths, other.paths)
        for root, keys in other.files.items():
            self.files.setdefault(root, []).extend(keys)
        self.hashes |= other.hashes
        self.failures |= other.failures
        self.prefixes |= other.prefixes
        self.suspects |= other.suspects
        return self

    def clear_suspects(self) -> set[str]:
        """Takes those that are like the good files out of the failures, and returns their keys."""
        known = {path[2] for path in self.paths if len(path) == 3}
        keys = {k for k, its in self.suspects.items() if are_of_a_record(its, known, len(known))}
        self.failures = {key: why for key, why in self.failures.items() if key not in keys}
        return keys


def observe(
    files: Iterable[SourceFile], dtd: Path | None = None, are_data: bool = False
) -> Summary:
    """Summarises the files. One that cannot be read to its end only adds to `failures`."""
    summary, unsettled, tape = Summary(), 0, Tape()
    tops = {format: Tally((format,), summary.paths) for format in ("xml", "json")}

    def settle() -> None:
        for top in tops.values():
            add_facts(summary.paths, take_facts(top, summary.paths))

    with Opener() as opener:
        for file in files:
            try:
                with opener.open(file) as content:
                    observer = _FileObserver(file.key, content, dtd, summary.paths)
                    observer.read(tape)
            except SpecError:
                raise
            except Exception as error:
                is_worded = isinstance(error, SourceError)
                summary.failures[file.key] = str(error) if is_worded else Failure.of(error).cause
                continue
            is_json, whole = format_of(file.key) == "json", observer.whole
            may_be_error = not are_data and content.size <= LARGEST_BYTES
            if whole is not None and may_be_error and (members := error_members(whole, is_json)):
                summary.failures[file.key], summary.suspects[file.key] = ERROR_BODY, members
                continue
            summary.merge(observer.summary)
            if observer.whole is not None:
                _walk_whole(tops[format_of(file.key)], file.key, observer.whole)
                unsettled += content.size
            if unsettled > BATCH_BYTES:
                settle()
                unsettled = 0
    settle()
    return summary


def _walk_whole(top: Tally, key: str, root: TapeNode) -> None:
    top.walk_state.start(key)
    top.visit += 1
    if first := root.first if top.path[0] == "json" else root:
        top.walk(first, -1)


class _FileObserver:
    """Holds one file back until it is read without error: on the tape if small, else as facts."""

    def __init__(self, key: str, content: Content, dtd: Path | None, earlier: FactsByPath) -> None:
        self.summary = Summary()
        self.whole: TapeNode | None = None
        self._key, self._content, self._document = key, content, Document(key, content, dtd)
        self._top = Tally((format_of(key),), earlier)
        self._top.walk_state.start(key)
        self._open: list[Tally] = []
        self._previous: Tally | None = None

    def read(self, tape: Tape) -> None:
        settled = 0
        for _ in self._document.stream(self, tape):
            if self._content.size - settled > BATCH_BYTES:
                self._settle()
                settled = self._content.size
        if self.whole is None:
            self._settle()
        self.summary.hashes[self._key] = self._content.hash()

    def _settle(self) -> None:
        add_facts(self.summary.paths, take_facts(self._top, self.summary.paths))

    def _note_root(self, root: TapeNode) -> None:
        format = self._top.path[0]
        if root.tag.lower() == "html":
            raise html_page()
        self.summary.files[format, ITEM if format == "json" else root.tag] = [self._key]
        self.summary.prefixes |= {(prefix, uri) for prefix, uri in root.declared.items() if prefix}

    def visit_root(self, root: TapeNode) -> None:
        self._note_root(root)
        if self._document.shape == "xml-joined":
            _walk_whole(self._top, self._key, root)
        else:
            self.whole = root

    def open(self, element: TapeNode) -> bool:
        if self._content.size <= WHOLE_BYTES:
            return False
        if not self._open:
            self._note_root(element)
            self._top.visit, self._previous = self._top.visit + 1, None
            if self._top.path[0] == "json":
                self._open.append(self._top)
                return True
        parent = self._open[-1] if self._open else self._top
        self._open.append(parent.open(element, self._previous))
        self._previous = None
        return True

    def visit_children(self, parent: TapeNode, count: int) -> None:
        self._top.walk_state.open_depth = len(self._open[-1].path) - 1
        assert parent.first
        self._previous = self._open[-1].walk(parent.first, count, self._previous)

    def close(self, element: TapeNode) -> None:
        self._previous = self._open.pop()
        if self._open and element.tail.strip(BLANK):
            self._open[-1].loose_texts += 1
