"""Keeping a server's JSON errors out of a store that has its own spec.

XML errors show by their root. JSON has no root name, and an error may share `status` or `code` with
the records, so the spec alone would take it for one.
"""

from collections.abc import Sequence
from dataclasses import replace

from treespec_core.errors import SourceError
from treespec_core.flatten.streaming import Document, Element
from treespec_core.infer.error_bodies import ERROR_BODY, LARGEST_BYTES, is_error_body, members_of
from treespec_core.sources.files import SourceFile, format_of
from treespec_core.sources.opening import Content, Opener
from treespec_core.spec.paths import WILDCARD, parse_path
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.store import Ledger


def screened(
    files: Sequence[SourceFile], spec: TreeSpec, ledger: Ledger, *, is_edited: bool
) -> list[SourceFile]:
    """The files, with a problem noted on each that is to fail as an error."""
    root = Schema(spec).root
    paths = [*(each.path for each in root.fields.values()), *(link.path for link in root.down)]
    read = {step.name for path in paths for step in parse_path(path or ".")[:1]}
    takes_any = root.is_open or WILDCARD in read

    def problem(file: SourceFile, members: dict[str, Element]) -> str | None:
        if is_error_body(members):
            is_wanted = is_edited and (takes_any or read.issuperset(members))
            return None if is_wanted else ERROR_BODY
        state = ledger.states.get(file.key)
        if state and state.good and members and read and not takes_any and read.isdisjoint(members):
            return (
                "it has nothing in common with the document that it replaces, and may be a "
                "server's error; fetch it again, or give it another name"
            )
        return None

    def screen(file: SourceFile) -> SourceFile:
        if format_of(file.key) != "json" or file.size > LARGEST_BYTES:
            return file
        try:
            with opener.open(file) as content:
                roots = _small_json(file.key, content)
        except SourceError:
            return file
        return file if roots is None else replace(file, problem=problem(file, members_of(roots)))

    with Opener() as opener:
        return list(map(screen, files))


def _small_json(key: str, content: Content) -> Element | None:
    """The element that lists its roots, unless it is too large to be a server's error."""
    visitor = _Whole()
    for _ in Document(key, content).stream(visitor):
        if content.size > LARGEST_BYTES:
            break
    return visitor.root if content.size <= LARGEST_BYTES else None


class _Whole:
    root: Element | None = None

    def visit_root(self, root: Element) -> None:
        self.root = root

    def open(self, element: Element) -> bool:
        return False

    def visit_children(self, parent: Element, count: int) -> None: ...

    def close(self, element: Element) -> None: ...
