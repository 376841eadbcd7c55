"""Writes a spec from documents, from an XML Schema or from both, or adds to a spec."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from treespec_core.errors import TreespecError
from treespec_core.flatten.flattener import Flattener
from treespec_core.flatten.results import Flattened
from treespec_core.inference import describe_changes, infer_spec, left_out, observe
from treespec_core.inference.footer import split_checksum
from treespec_core.inference.observations import merged
from treespec_core.inference.published import Published
from treespec_core.inference.second_paths import SecondPath, has_new_paths, second_paths
from treespec_core.inference.spec_text import may_replace
from treespec_core.inference.update import spec_from_text, update_spec
from treespec_core.operations.in_memory import no_files
from treespec_core.operations.job import Source, absolute_patterns, as_patterns, patterns_of
from treespec_core.operations.own_spec import observe_batches, published_names, spec_name
from treespec_core.operations.workers import share_out
from treespec_core.progress import Progress, no_progress
from treespec_core.sources.finding import find_sources
from treespec_core.sources.source_file import SourceFile
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.models import FileFormat
from treespec_core.spec.redactions import only_reading
from treespec_core.spec.routes import split_tag
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.spec_file import EditedError, SpecFile
from treespec_core.store.store import OWN_SPEC, Store

File = str | os.PathLike[str]


@dataclass
class InferReport:
    spec: str
    """The YAML text."""
    tables: dict[str, list[str]]
    """Each table's fields."""
    changes: list[str]
    left_out: dict[str, str]
    """By file, why it added nothing to the spec."""

    @property
    def ok(self) -> bool:
        return not self.left_out


def infer(
    source: Source = (),
    *,
    output: File | None = None,
    xsd: File | None = None,
    roots: Sequence[str] = (),
    update: File | None = None,
    sample: int | None = None,
    dtd: File | None = None,
    format: FileFormat | None = None,
    name: str | None = None,
    examples: bool = False,
    force: bool = False,
    workers: int | None = 1,
    progress: Progress = no_progress,
) -> InferReport:
    """Infers a spec, and saves it as `output`. With `update`, adds to that spec in place."""
    from treespec_core.inference.xsd import declared_roots  # xmlschema is slow to import.

    patterns, folder = as_patterns(source), Path()
    target, update, xsd, dtd = (
        Path(each) if each else None for each in (output or update, update, xsd, dtd)
    )
    if not (patterns or xsd or update):
        raise TreespecError("there is nothing to go by: give a source, or --xsd")
    if roots and not xsd:
        raise TreespecError("--root chooses among a schema's elements; give --xsd too")
    if update and (dtd or name):
        raise TreespecError("--update keeps the spec's own meta; set name and dtd there")
    if update and format:
        raise TreespecError("--update keeps the spec's own batching; set format there")
    is_guarded = not (force or (update and target and update.resolve() == target.resolve()))
    if target and is_guarded:
        _refuse_to_replace(target, SpecFile(target).text)
    old = TreeSpec.from_yaml(update) if update else None
    if old and not (patterns or xsd):
        patterns, folder = patterns_of(old), old.folder
    files = _sample(patterns, folder, sample)
    dtd_path, format = (old.dtd_path, old.batching.format) if old else (dtd, format)
    summary = merged(observe_batches(files, workers, progress, dtd_path, fallback=format)).summary
    cleared = summary.clear_suspects()
    summary.merge(observe([f for f in files if f.key in cleared], dtd_path, True, format))
    known = Schema(old).root.elements if old else []
    seen = [*known, *(split_tag(tag)[1] for _, tag in summary.files)]
    declared = declared_roots(xsd, list(roots), seen) if xsd else []

    # Reading the sources took time, in which the spec may have been edited.
    file = SpecFile(target) if target else None
    if update:
        old, store = TreeSpec.from_yaml(update), Store(update.parent)
        published = published_names(store) if update.name == OWN_SPEC else None
        written = update.read_text("utf-8-sig")
        updated = partial(
            update_spec,
            written,
            old.folder,
            summary,
            examples=examples,
            declared=declared,
            published=published,
        )
        text, moved = updated(), list[SecondPath]()
        # The rows that a second path leads to may have moved paths of their own.
        while more := _moved_paths(old, spec_from_text(text, old.folder), files, moved, workers):
            text = updated(second_paths=(moved := moved + more))
    else:
        published = Published()
        if file and file.text and split_checksum(file.text)[1]:
            published.note_spec(spec_from_text(file.text, folder))
        name = name or spec_name((target or xsd or Path()).stem)
        globs = [_as_seen_from(target, pattern) for pattern in patterns]
        entities = _as_seen_from(target, str(dtd)) if dtd else None
        text = infer_spec(
            summary,
            name,
            globs,
            examples=examples,
            dtd=entities,
            format=format,
            xsd=_as_seen_from(target, str(xsd)) if xsd else None,
            declared=declared,
            published=published,
        )
    new = spec_from_text(text, folder)
    if target and file and text != file.text:
        if is_guarded:
            _refuse_to_replace(target, file.text, text)
        _save(target, file, text)
    return InferReport(
        text,
        {table.name: list(table.fields) for table in Schema(new).tables.values()},
        describe_changes(old, new) if old else [],
        left_out(summary, declared, known),
    )


def _moved_paths(
    old: TreeSpec,
    new: TreeSpec,
    files: list[SourceFile],
    known: list[SecondPath],
    workers: int | None,
) -> list[SecondPath]:
    """Flattens the files with the updated spec, to see which paths they fill."""
    if old.meta.parser or not (files and has_new_paths(Schema(old), Schema(new))):
        return []
    work, ordered = (
        partial(_counts, only_reading(new, unmapped="drop")),
        sorted(files, key=lambda f: f.key),
    )
    parts = share_out(work, ordered, lambda file: file.size, workers, lambda _: [], lambda *_: None)
    counts = [each for part in parts for each in part]
    return [each for each in second_paths(Schema(old), Schema(new), counts) if each not in known]


def _counts(spec: TreeSpec, files: list[SourceFile]) -> list[Flattened]:
    return Flattener(Schema(spec), Extensions.of(spec), lambda *_: None).flatten(files)


def _sample(patterns: list[str], folder: Path, count: int | None) -> list[SourceFile]:
    files = find_sources(patterns, folder).files
    if patterns and not files:
        raise no_files(patterns)
    if count and count < len(files):
        return [files[index * (len(files) - 1) // max(count - 1, 1)] for index in range(count)]
    return files


def _as_seen_from(spec: Path | None, pattern: str) -> str:
    """Returns a path relative to the spec's folder, or an absolute one if it is not saved."""
    (absolute,) = absolute_patterns(pattern)
    if not spec or absolute == pattern:
        return absolute
    return os.path.relpath(absolute, spec.absolute().parent)


def _refuse_to_replace(path: Path, old: str | None, new: str | None = None) -> None:
    if old and not may_replace(old, new):
        raise TreespecError(
            f"{path} is not an unedited inferred spec, and would be lost; name another file, "
            "add to a spec with --update, or replace it with --force"
        )


def _save(path: Path, file: SpecFile, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        file.write(text)
    except EditedError:
        raise TreespecError(
            f"{path} was edited just now, and is left as it is; try again"
        ) from None
