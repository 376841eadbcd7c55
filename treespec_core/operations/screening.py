"""Keeps a server's JSON errors out of a store that has its own spec.

XML errors show by their root. JSON has no root name, and an error may share `status` or `code` with
the records, so the spec alone would take it for one.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from io import BytesIO

from treespec_core.flatten.streaming import Document, Element
from treespec_core.inference.error_bodies import (
    ERROR_BODY,
    LARGEST_BYTES,
    is_error_body,
    members_of,
)
from treespec_core.operations.own_spec import is_unedited
from treespec_core.operations.survey import Survey
from treespec_core.sources.opening import Content, Opener
from treespec_core.sources.source_file import SourceFile, format_of
from treespec_core.spec.paths import WILDCARD, parse_path
from treespec_core.store.receipts import Event

_UNRELATED = (
    "it has nothing in common with the document that it replaces, and may be a server's error; "
    "fetch it again, or give it another name"
)


def screened(survey: Survey, files: Sequence[SourceFile]) -> list[SourceFile]:
    """Returns the files, with a problem noted on each that is to fail.

    Rows that the store has from such an error itself are pruned.
    """
    job, ledger = survey.job, survey.ledger
    root, is_edited = job.schema.root, not is_unedited(job.spec, job.store)
    paths = [*(each.path for each in root.fields.values()), *(link.path for link in root.down)]
    read = {step.name for path in paths for step in parse_path(path or ".")[:1]}
    takes_any = root.is_open or WILDCARD in read
    hashes = {each.key: each.result.content_hash for each in ledger.good()}
    prunings: dict[SourceFile, Event] = {}

    def screen(file: SourceFile) -> SourceFile:
        members, content_hash = _members_if_small(file, opener)
        if is_error_body(members) and not (is_edited and (takes_any or read.issuperset(members))):
            if hashes.get(file.key) == content_hash:
                prunings[file] = "pruned"
            return replace(file, problem=ERROR_BODY)
        # An edited spec would fail this by itself. An inferred one would grow to take it.
        is_unrelated = members and read and read.isdisjoint(members) and not takes_any
        is_replacement = hashes.get(file.key, content_hash) != content_hash
        if is_unrelated and is_replacement and not is_edited:
            return replace(file, problem=_UNRELATED)
        return file

    with Opener() as opener:
        files = list(map(screen, files))
    survey.record(prunings)
    return files


def _members_if_small(file: SourceFile, opener: Opener) -> tuple[dict[str, Element], str]:
    """Those of a JSON object that is small enough to be an error, and its content's hash."""
    if format_of(file.key) == "json" and file.size <= LARGEST_BYTES:
        # Flattening meets the same trouble, and reports it.
        with suppress(Exception), opener.open(file) as content:
            data = content.read(LARGEST_BYTES + 1)
            if len(data) <= LARGEST_BYTES:
                root = Document(file.key, Content(BytesIO(data), len(data))).whole()
                return members_of(root), content.hash()
    return {}, ""
