"""A whole run: survey, flatten, combine, and whatever follows from the tables."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from treespec_core.errors import TreespecError
from treespec_core.inference import describe_changes
from treespec_core.operations.code_list_files import code_list_versions
from treespec_core.operations.combine_tables import combine_store
from treespec_core.operations.flatten_files import flatten_files
from treespec_core.operations.in_memory import no_files
from treespec_core.operations.job import Source, absolute_patterns, patterns_of, plan_hash, prepare
from treespec_core.operations.own_spec import first_spec, infer_again
from treespec_core.operations.rebuild import build_trees, trees_behind
from treespec_core.operations.screening import screened
from treespec_core.operations.status import FailedFile, RunReport, status
from treespec_core.operations.survey import Survey, note_absent, survey
from treespec_core.pipeline.stage import bind_pipeline, run_pipeline
from treespec_core.progress import Progress, no_progress
from treespec_core.sources.finding import find_sources
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import SpecLike, TreeSpec, as_spec
from treespec_core.store.store import Folder, Store, open_store


def run(
    spec: SpecLike | None,
    out: Folder,
    *,
    source: Source | None = None,
    workers: int | None = 1,
    prune: bool = False,
    trees: bool = False,
    params: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> RunReport:
    """Flattens what is new or changed, then combines. A file that fails is in the report.

    With no spec, the store's own is used, and is inferred if there is none. `workers=None` uses
    as many processes as pay. Once a store has trees, every run keeps them current.
    """
    start, store, progress = time.perf_counter(), Store(out), progress or no_progress
    is_own_spec = spec is None
    if is_own_spec and not store.inferred_spec.exists():
        _infer_first(store, source, workers, progress)
    saved = as_spec(spec or store.inferred_spec)
    spec = prepare(saved, source)
    pipeline = bind_pipeline(spec, Schema(spec).published_tables, params)
    found = open_for_run(spec, store, prune=prune)

    pruned = note_absent(store, found, prune=prune)
    flatten = partial(
        _flatten, store=store, is_own_spec=is_own_spec, workers=workers, progress=progress
    )
    flattened = flatten(spec, found)
    earlier_spec = spec
    while is_own_spec and (inferred := infer_again(spec, saved, store, workers, progress)):
        spec = inferred
        flattened |= flatten(spec, survey(spec, store))
    spec_changes = describe_changes(earlier_spec, spec)
    combined = combine_store(spec, store, progress)

    report = RunReport(**vars(status(out)), pruned=pruned, skipped=found.listing.skipped)
    report.flattened, report.combined, report.spec_changes = len(flattened), combined, spec_changes
    report.unchanged = max(0, report.files["ok"] - report.flattened)
    report.new_unmapped = [each.path for each in report.unmapped if each.is_new and combined]
    if trees or store.trees.is_in_use():
        built = build_trees(store, trees_behind(store), workers=workers, progress=progress)
        report.trees_built, report.trees_removed = len(built.built), len(built.removed)
        report.failed += [FailedFile(key, None, cause, True) for key, cause in built.failed.items()]
    report.steps = run_pipeline(pipeline, open_store(out))
    report.seconds = round(time.perf_counter() - start, 3)
    return report


def open_for_run(spec: TreeSpec, store: Store, *, prune: bool = False) -> Survey:
    """Makes the store, unless the call is wrong in a way that shows before any file is read."""
    code_list_versions(spec)
    found = survey(spec, store)
    if not found.listing.files and not (store.exists() and store.snapshot()):
        raise no_files(patterns_of(spec))
    if prune and found.listing.missing_folders:
        raise TreespecError(
            f"the folder {found.listing.missing_folders[0]} is not there, so nothing is pruned; "
            "mount it, or make it and leave it empty"
        )
    Store.create(store.folder).save_archive_index(found.listing.archives)
    return found


def _flatten(
    spec: TreeSpec,
    found: Survey,
    store: Store,
    is_own_spec: bool,
    workers: int | None,
    progress: Progress,
) -> set[str]:
    files, ledger = found.unsettled(plan_hash(spec), retry_failed=True), found.ledger
    if is_own_spec:
        files, ledger = screened(files, spec, store, ledger)
    receipts = flatten_files(spec, store, files, ledger=ledger, workers=workers, progress=progress)
    return {receipt.key for receipt in receipts if receipt.event == "flattened"}


def _infer_first(
    store: Store, source: Source | None, workers: int | None, progress: Progress
) -> None:
    if store.ledger().segments and not store.inference().spec_hashes:
        raise TreespecError(f"{store.folder} was made with a spec of your own; name that spec")
    if not source:
        raise TreespecError("there is nothing to read: give a spec, or --source")
    patterns = absolute_patterns(source)
    if not (files := find_sources(patterns, Path(), outside=store.folder).files):
        raise no_files(patterns)
    first_spec(store, files, patterns, workers, progress)
