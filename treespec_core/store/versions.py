"""A version's life: combine drafts it, the steps complete it, and then it is published."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime

from treespec_core.errors import DamageError
from treespec_core.spec.renames import Renames
from treespec_core.spec.schema import Schema
from treespec_core.store.blobs import BlobWriter
from treespec_core.store.change_lists import counted, net_changes
from treespec_core.store.manifest import Manifest
from treespec_core.store.state import HISTORY, ChangeCounts, Inputs, StoreState, Version, Versions

FILES_NAMED = 100


def drafted(state: StoreState) -> Version:
    """Returns the pending version. If there is none, it starts as the published one."""
    if not state.pending:
        assert state.published
        last = deepcopy(state.published)
        state.pending = replace(
            last, number=last.number + 1, changes=[], files=[], file_count=0, time="", counts={}
        )
    return state.pending


def draft_tables(state: StoreState, new: Version) -> None:
    """Puts new tables in the pending version. `new` says what they changed, and which steps run."""
    if state.newest:
        draft = drafted(state)
        new = replace(
            new,
            number=draft.number,
            changes=None
            if None in (draft.changes, new.changes)
            else [*(draft.changes or ()), *(new.changes or ())],
            files=sorted({*draft.files, *new.files})[:FILES_NAMED],
            file_count=draft.file_count + new.file_count,
            results={n: r for n, r in draft.results.items() if n not in (*draft.steps, *new.steps)},
        )
    state.pending = deepcopy(new)


def publish_if_complete(writer: BlobWriter, state: StoreState) -> None:
    if not (version := state.pending) or conflict(version):
        return
    version.time = datetime.now(UTC).isoformat(timespec="seconds")
    if version.number == 1:
        catalog = writer.blobs.notes(version.manifest, Manifest).catalog
        version.counts = {n: ChangeCounts(info.rows) for n, info in catalog.items() if info.rows}
    else:
        with suppress(DamageError):
            lists, renamed = version.changes or [], {}
            if len(lists) > 1:
                spec = writer.blobs.notes(version.manifest, Manifest).spec.load()
                renamed = Renames(Schema(spec)).tables
            changes = net_changes(writer.blobs, lists, renamed)
            version.counts = {table: counted(keys) for table, keys in changes.items()}
    state.history = HISTORY.extended(writer, state.history, Versions([version]))
    state.published, state.pending = version, None


def publish_without_steps(writer: BlobWriter, state: StoreState) -> None:
    """Publishes the pending version, if there is one, with no result for any step."""
    if version := state.pending:
        version.results = {n: each for n, each in version.results.items() if n not in version.steps}
        version.due = []
        publish_if_complete(writer, state)


def steps_behind(version: Version) -> list[str]:
    """Returns the steps that have yet to run on the version's tables, or on their results."""
    behind = set(version.due)
    inputs = {name: each.inputs or Inputs() for name, each in version.results.items()}
    while more := {name for name, read in inputs.items() if behind & read.steps.keys()} - behind:
        behind |= more
    return [name for name in version.steps if name in behind]


def conflict(version: Version) -> str | None:
    """Says why the version cannot be published: a check fails, or step results do not fit it."""
    return next(_conflicts(version), None)


def _conflicts(version: Version) -> Iterator[str]:
    for name in version.failed_checks:
        yield f"the check {name!r} fails on version {version.number}"
    for name in steps_behind(version):
        yield f"the step {name!r} has yet to run on the current tables"
    results = version.results
    inputs = {name: results[name].inputs for name in version.steps if name in results}
    first_use: dict[str, tuple[str, str]] = {}
    for name, read in inputs.items():
        if read is None:
            if any(inputs.values()):
                yield f"the result of the step {name!r} is older than the others"
            continue
        for step, fingerprint in read.steps.items():
            if step not in results or results[step].fingerprint != fingerprint:
                yield f"the step {name!r} ran on another result of the step {step!r}"
        for parameter, value in read.parameters.items():
            other, its_value = first_use.setdefault(parameter, (name, value))
            if value != its_value:
                yield (
                    f"the steps {other!r} and {name!r} ran with different values of "
                    f"parameter {parameter!r}"
                )
