"""A store's own spec. While unedited, it follows the files, and its names keep their meaning."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from treespec_core.errors import DamageError, SpecError, TreespecError
from treespec_core.flatten.error_bodies import LARGEST_BYTES
from treespec_core.inference import Summary, infer_spec, left_out, observe
from treespec_core.inference.comments import comments_in, with_comments_of
from treespec_core.inference.footer import split_checksum
from treespec_core.inference.observations import (
    VERSION,
    Observation,
    merged,
)
from treespec_core.inference.published import Published
from treespec_core.inference.roots import ANY_JSON, error_roots
from treespec_core.inference.update import spec_from_text
from treespec_core.operations.in_memory import no_files
from treespec_core.operations.job import PreparedJob, Source, absolute_patterns, patterns_of
from treespec_core.operations.restore import rebuilt_sources
from treespec_core.operations.workers import WORKER_DIED, share_out
from treespec_core.progress import Progress, no_progress
from treespec_core.sources.finding import find_sources
from treespec_core.sources.source_file import SourceFile
from treespec_core.spec.columns import UNMAPPED
from treespec_core.spec.models import FileFormat
from treespec_core.spec.routes import split_tag
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.ledger import Ledger
from treespec_core.store.receipts import FileState, hash_of
from treespec_core.store.spec_file import EditedError, SpecFile
from treespec_core.store.store import OWN_SPEC, Inference, Store


def spec_name(text: str) -> str:
    return re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_") or "documents"


def own_spec(store: Store) -> TreeSpec:
    if store.folder:
        return TreeSpec.from_yaml(store.folder / OWN_SPEC)
    return spec_from_text(store.spec_file().text or "", store.home)


def infer_first(
    store: Store, source: Source | None, workers: int | None, progress: Progress
) -> None:
    """Writes the store's spec, unless its user has put one there meanwhile."""
    if store.ledger().segments and not store.inference().spec_hashes:
        raise TreespecError(f"{store.url} was made with a spec of your own; name that spec")
    if not source:
        raise TreespecError("there is nothing to read: give a spec, or --source")
    patterns, name = absolute_patterns(source), spec_name(PurePosixPath(store.url).name)
    if not (files := find_sources(patterns, Path(), outside=store.folder).files):
        raise no_files(patterns)
    observations = list(observe_batches(files, workers, progress))
    whole, published = merged(observations), published_names(store)
    text = infer_spec(whole.summary, name, patterns, published=published)
    failing = left_out(whole.summary)
    whole.versions |= {file.key: file.stamp for file in files if file.key in failing}
    for each in observations:
        each.versions = {key: whole.versions[key] for key in each.versions}
    store.create().save_observations(observations)
    hashes = [_identity(spec_from_text(text, store.home))]
    inference = Inference(hashes, whole.versions, VERSION, published, comments_in(text))
    if (file := store.spec_file()).text is None:
        with suppress(EditedError):
            _save(store, file, text, inference)


def infer_again(job: PreparedJob, saved: TreeSpec) -> TreeSpec | None:
    """Brings the store's spec up to date with its files, unless it is edited.

    `saved` is what the file held when the run began. Returns the spec to go on with, if its
    nodes changed.
    """
    while True:
        with suppress(EditedError):
            return _try_again(job, saved)


def _try_again(job: PreparedJob, saved: TreeSpec) -> TreeSpec | None:
    spec, store = job.spec, job.store
    file, inference = store.spec_file(), store.inference()
    old_text = file.text or ""
    try:
        old = spec_from_text(old_text, store.home)
    except SpecError:
        return None
    if not is_unedited(old, store):
        return None
    is_source_edited = old.batching.source != saved.batching.source
    patterns = _sources_of(old if is_source_edited else spec)
    ledger, has_moved = store.ledger(), patterns != _sources_of(old)
    versions = {key: _version(s) for key, s in ledger.states.items() if s.name != "pruned"}
    if (versions, VERSION) == (inference.covered, inference.version) and not has_moved:
        return _if_changed(spec, old)
    whole = merged(_observations(store, ledger, versions, job.workers, job.progress))
    if not whole.summary.paths:
        return None

    known, published = _roots_with_rows(old, ledger, whole.summary), published_names(store)
    published.note_spec(old)
    if inference.version != VERSION:
        published.keep_types(old)
    text = infer_spec(whole.summary, old.meta.name, patterns, known=known, published=published)
    new, comments = spec_from_text(text, store.home), comments_in(text)
    if not (split_checksum(old_text)[1] or hash_of(old_text) in inference.spec_hashes):
        text = with_comments_of(old_text, text, inference.comments)
    _save(
        store, file, text, Inference([_identity(new)], whole.versions, VERSION, published, comments)
    )
    return _if_changed(spec, new)


def _sources_of(spec: TreeSpec) -> list[str]:
    return patterns_of(spec) if spec.batching.source else []


def _if_changed(spec: TreeSpec, new: TreeSpec) -> TreeSpec | None:
    """The run goes on with the sources that it began with."""
    if _identity(new) == _identity(spec):
        return None
    batching = new.batching.model_copy(update={"source": spec.batching.source})
    return new.model_copy(update={"batching": batching})


def is_unedited(spec: TreeSpec, store: Store) -> bool:
    """Inference writes no default out, so one that is written was chosen."""
    parts = {"meta", "nodes"}
    plain = spec.model_dump(include=parts, exclude_defaults=True)
    is_plain = spec.model_dump(include=parts, exclude_unset=True) == plain
    return is_plain and _identity(spec) in store.inference().spec_hashes


def published_names(store: Store) -> Published:
    """Returns every name that the store's inferred specs or its current tables have had."""
    if not store.exists():
        return Published()
    published = store.inference().published.copy()
    with suppress(DamageError):
        if snapshot := store.snapshot():
            published.note_spec(snapshot.spec)
    return published


def _version(state: FileState) -> str:
    """Changes with what the file gives to inference: its last good content, and any that failed."""
    good = state.good.result.content_hash if state.good else ""
    return good + state.latest.result.file.stamp if state.failure else good


def _observations(
    store: Store, ledger: Ledger, versions: dict[str, str], workers: int | None, progress: Progress
) -> list[Observation]:
    """Returns observations of every file. Stored ones are used while they are current."""
    saved = store.observations()
    found = [each for each in saved if each.is_current(versions)]
    unseen = versions.keys() - {key for each in found for key in each.versions}
    states = [state for key, state in ledger.states.items() if key in unseen]
    # What has changed is likely to change again, and then takes no settled file with it.
    settled = {key for each in saved for key, _ in each.versions.items() & versions.items()}
    for is_settled in (True, False):
        group = [state for state in states if (state.latest.key in settled) == is_settled]
        files = [state.latest.result.file for state in group if state.name == "ok"]
        found += observe_batches(files, workers, progress, are_data=True)
    if troubled := [state for state in states if state.name != "ok"]:
        found.append(_observe_troubled(store, ledger, troubled, workers))
    store.save_observations(found)
    return found


def _observe_troubled(
    store: Store, ledger: Ledger, states: list[FileState], workers: int | None
) -> Observation:
    """Observes failed and vanished files. Their stored rows stand in for the last good version."""
    failed = [state.latest.result.file for state in states if _may_be_data(state)]
    with rebuilt_sources(store, ledger, [s.good for s in states if s.good]) as (stand_ins, _):
        found = merged(observe_batches(stand_ins, workers, no_progress, are_data=True))
    found = merged([found, *observe_batches(failed, workers, no_progress)])
    found.versions = {state.latest.key: _version(state) for state in states}
    return found


def _may_be_data(state: FileState) -> bool:
    """A small file that has nothing of the version before it is more likely a server's error.

    One that breaks a rule has another header, and its values would give the columns wrong types.
    """
    if not state.failure or state.failure.rules:
        return False
    is_in_place_of_rows = state.good and state.latest.result.file.size <= LARGEST_BYTES
    return not (state.failure.matches_nothing and is_in_place_of_rows)


def observe_batches(
    files: Sequence[SourceFile],
    workers: int | None,
    progress: Progress,
    dtd: Path | None = None,
    *,
    are_data: bool = False,
    fallback: FileFormat | None = None,
) -> Iterator[Observation]:
    """Files that read as a server's error are left out, unless they are known to be data."""
    work, report = partial(_observe, dtd, are_data, fallback), partial(progress, "infer")
    return share_out(work, files, lambda file: file.size, workers, _unobserved, report)


def _observe(
    dtd: Path | None, are_data: bool, fallback: FileFormat | None, files: list[SourceFile]
) -> Observation:
    return _observation(files, observe(files, dtd, are_data, fallback))


def _unobserved(file: SourceFile) -> Observation:
    return _observation([file], Summary(failures={file.key: WORKER_DIED}))


def _observation(files: list[SourceFile], summary: Summary) -> Observation:
    versions = {file.key: summary.hashes.get(file.key, file.stamp) for file in files}
    return Observation(versions, sum(file.size for file in files), summary)


def _roots_with_rows(spec: TreeSpec, ledger: Ledger, summary: Summary) -> list[str]:
    """Any JSON gives a root row, so it counts only if the spec takes all of some file."""
    stored = {receipt.key: receipt.result.rows for receipt in ledger.good()}
    elements, roots = {*Schema(spec).root.elements} - error_roots(summary), []
    for (format, tag), keys in summary.files.items():
        rows = [stored[key] for key in keys if key in stored]
        if format == "json" and any(UNMAPPED not in each for each in rows):
            roots.append(ANY_JSON)
        elif format == "xml" and rows and split_tag(tag)[1] in elements:
            roots.append(split_tag(tag)[1])
    return roots


def _save(store: Store, file: SpecFile, text: str, inference: Inference) -> None:
    """Saves in an order that never makes the spec look edited, or up to date too early."""
    known = store.inference()
    either = replace(
        known,
        spec_hashes=[*known.spec_hashes, *inference.spec_hashes],
        published=inference.published,
        comments=[*known.comments, *inference.comments],
    )
    store.save_inference(either)
    if text != file.text:
        file.write(text)
    store.save_inference(inference)


def _identity(spec: TreeSpec) -> str:
    """Hashes a spec without its comments and source, changes to which are not edits."""
    return hash_of(
        spec.model_dump(mode="json", exclude={"batching": {"source"}}, exclude_defaults=True)
    )
