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
from treespec_core.inference.facts import FactsByPath, add_facts, plain_tag
from treespec_core.inference.observer import Tally, add_samples, settle
from treespec_core.inference.record_samples import WalkState
from treespec_core.sources.opening import Content, Opener
from treespec_core.sources.source_file import SourceFile, file_format, format_of
from treespec_core.spec.json_elements import ITEM
from treespec_core.spec.layout import BLANK
from treespec_core.spec.models import FileFormat

WHOLE_BYTES = 2**20
"""A file up to this size is parsed to its end before any of it is counted."""
FIRST_HELD_BYTES, MOST_HELD_BYTES = 2**19, 2**25
"""Values are held as text, to be tried in one go. The first lot shows which are only text."""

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
        known = {plain_tag(path[2]) for path in self.paths if len(path) == 3}
        keys = {k for k, its in self.suspects.items() if are_of_a_record(its, known, len(known))}
        self.failures = {key: why for key, why in self.failures.items() if key not in keys}
        return keys


def observe(
    files: Iterable[SourceFile],
    dtd: Path | None = None,
    are_data: bool = False,
    fallback: FileFormat | None = None,
) -> Summary:
    """Summarises the files. One that cannot be read to its end only adds to `failures`."""
    summary, batch = Summary(), _SummaryBatch()
    with Opener() as opener:
        for file in files:
            format = file_format(file.key, fallback)
            try:
                with opener.open(file) as content:
                    observer = _FileObserver(file.key, format, content, dtd, batch)
                    observer.read()
            except SpecError:
                raise
            except Exception as error:
                is_worded = isinstance(error, SourceError)
                summary.failures[file.key] = str(error) if is_worded else Failure.of(error).cause
                if batch.is_within_a_file:
                    # Its counts cannot be told from those of the files before it.
                    summary.merge(observe(batch.files, dtd, are_data, fallback))
                    batch = _SummaryBatch()
                continue
            is_json, whole = format != "xml", observer.whole
            may_be_error = not are_data and content.size <= LARGEST_BYTES
            if whole is not None and may_be_error and (members := error_members(whole, is_json)):
                summary.failures[file.key], summary.suspects[file.key] = ERROR_BODY, members
                continue
            if whole is not None:
                observer.count(whole)
            batch.end_file(file, observer.summary)
    return summary.merge(batch.finish())


class _SummaryBatch:
    """The files that have been counted into one set of tallies."""

    def __init__(self) -> None:
        self.files: list[SourceFile] = []
        self.is_within_a_file = False
        self.tape, self._summary, self._state = Tape(), Summary(), WalkState()
        self.tops = {format: Tally((format,), self._state) for format in ("xml", "json")}
        self._most_held = FIRST_HELD_BYTES

    def end_file(self, file: SourceFile, summary: Summary) -> None:
        self.files.append(file)
        self._summary.merge(summary)
        self.is_within_a_file = False
        self.settle_if_full()

    def settle_if_full(self) -> None:
        if self._state.held_bytes > self._most_held:
            self._most_held = min(16 * self._most_held, MOST_HELD_BYTES)
            for top in self.tops.values():
                settle(top, self._summary.paths)

    def finish(self) -> Summary:
        for top in self.tops.values():
            settle(top, self._summary.paths)
            add_samples(top, self._summary.paths)
        return self._summary


class _FileObserver:
    """Counts a large file as it is read. A small one waits on the tape until it proves sound."""

    def __init__(
        self, key: str, format: FileFormat, content: Content, dtd: Path | None, batch: _SummaryBatch
    ) -> None:
        self.summary = Summary()
        self.whole: TapeNode | None = None
        self._key, self._content, self._document = key, content, Document(format, content, dtd)
        self._batch, self._top = batch, batch.tops[format_of(key, format)]
        self._top.walk_state.start(key)
        self._open: list[Tally] = []
        self._previous: Tally | None = None

    def read(self) -> None:
        for _ in self._document.stream(self, self._batch.tape):
            self._batch.settle_if_full()
        self.summary.hashes[self._key] = self._content.hash()

    def count(self, root: TapeNode) -> None:
        self._begin_document()
        if first := root.first if self._top.path[0] == "json" else root:
            self._top.walk(first, -1)

    def _begin_document(self) -> None:
        self._batch.is_within_a_file = True
        self._top.visit, self._previous = self._top.visit + 1, None
        self._top.walk_state.open_depth = 0

    def _note_root(self, root: TapeNode) -> None:
        format = self._top.path[0]
        if root.tag.lower() == "html":
            raise html_page()
        self.summary.files[format, ITEM if format == "json" else root.tag] = [self._key]
        self.summary.prefixes |= {(prefix, uri) for prefix, uri in root.declared.items() if prefix}

    def visit_root(self, root: TapeNode) -> None:
        self._note_root(root)
        if self._document.shape == "xml-joined":
            self.count(root)
        else:
            self.whole = root

    def open(self, element: TapeNode) -> bool:
        if self._content.size <= WHOLE_BYTES:
            return False
        if not self._open:
            self._note_root(element)
            self._begin_document()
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
