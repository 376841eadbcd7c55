"""A store's own spec: inferred at first, and again when files arrive that it does not fit."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import polars as pl

from treespec_core.batch.pool import choose_workers, in_batches, in_workers
from treespec_core.batch.preparing import hash_of, patterns_of, plan_hash
from treespec_core.batch.progress import Progress, no_progress
from treespec_core.batch.restoring import rebuilt_sources
from treespec_core.batch.surveying import Survey
from treespec_core.infer import Summary, describe_changes, infer_spec, observe
from treespec_core.sources.files import SourceFile
from treespec_core.spec.columns import FILE, LAYOUT, REJECTS, SPELLINGS, UNMAPPED
from treespec_core.spec.layout import INLINE, MARK
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.spec.yaml_text import YamlText
from treespec_core.store.disk import write_whole
from treespec_core.store.store import Inference, Ledger, Store

_LOSSY_SPELLING = "|".join(
    [
        r'":"[+-]?0[0-9]+[".]',  # leading zeros
        r'":"\+',  # a plus sign
        r":[0-9]{2}\.[0-9]{7}",  # less than a microsecond
        r'":"([0-9-]{10}|[0-9:.]+)[Z+-][0-9:]*"',  # the offset of a date or a time
    ]
)
"""What parses, but is not in the cell."""


def observe_files(
    files: Sequence[SourceFile],
    workers: int | None,
    dtd: Path | None = None,
    progress: Progress = no_progress,
) -> Summary:
    workers = choose_workers(workers, sum(file.size for file in files))
    batches = in_batches(files, lambda file: file.size, workers)
    summary, done = Summary(), 0
    progress("infer", 0, len(files))
    for batch, part in in_workers(partial(observe, dtd=dtd), batches, workers, lambda _: Summary()):
        summary.merge(part)
        progress("infer", done := done + len(batch), len(files))
    return summary


def first_spec(
    store: Store,
    files: Sequence[SourceFile],
    patterns: list[str],
    workers: int | None,
    progress: Progress,
) -> None:
    name = re.sub(r"\W+", "_", store.folder.name, flags=re.ASCII).strip("_") or "documents"
    text = infer_spec(observe_files(files, workers, None, progress), name, patterns)
    _save(Store.create(store.folder), text, files)


def infer_again(
    spec: TreeSpec, store: Store, found: Survey, workers: int | None, progress: Progress
) -> list[str]:
    """Rewrites the store's spec if it is unedited and does not fit. Returns what changed."""
    inference, files = store.inference(), found.listing.files
    later = [file.key for file in files if inference.covered.get(file.key) != file.stamp]
    if not later or _identity(spec) not in inference.spec_hashes:
        return []
    ledger = store.ledger()
    if _fits(spec, ledger, later):
        store.save_inference(Inference(inference.spec_hashes, _stamps(files)))
        return []
    unreadable = [each for each in ledger.good() if ledger.states[each.key].name != "ok"]
    with rebuilt_sources(store, ledger, unreadable) as (stand_ins, _):
        summary = observe_files(files, workers, None, progress)
        summary.merge(observe_files(stand_ins, workers))
    _save(store, infer_spec(summary, spec.meta.name, patterns_of(spec)), files)
    return describe_changes(spec, TreeSpec.from_yaml(store.inferred_spec))


def _fits(spec: TreeSpec, ledger: Ledger, keys: list[str]) -> bool:
    states, plan = [ledger.states[key] for key in keys if key in ledger.states], plan_hash(spec)
    receipts = [state.good for state in states if state.good and state.good.plan_hash == plan]
    if any(state.failure for state in states):
        return False
    if any(each.result.rows.keys() & {REJECTS, UNMAPPED} for each in receipts):
        return False
    dtypes = pl.Schema(dict.fromkeys((FILE, SPELLINGS, LAYOUT), pl.String()))
    rows = pl.concat(ledger.rows(receipts).scan(table, dtypes) for table in Schema(spec).tables)
    is_lossy = pl.col(SPELLINGS).str.contains(_LOSSY_SPELLING)
    has_grown_children = pl.col(LAYOUT).str.contains(f">{MARK}{INLINE}", literal=True)
    return rows.filter(is_lossy | has_grown_children).head(1).collect().is_empty()


def _save(store: Store, text: str, files: Sequence[SourceFile]) -> None:
    """In an order that never makes the spec look edited, or look as if it fitted too early."""
    known = store.inference()
    identity = _identity(TreeSpec.from_dict(YamlText(store.inferred_spec, text).data))
    store.save_inference(Inference([*known.spec_hashes, identity], known.covered))
    write_whole(store.inferred_spec, text.encode())
    store.save_inference(Inference([identity], _stamps(files)))


def _identity(spec: TreeSpec) -> str:
    return hash_of(
        spec.model_dump(mode="json", exclude={"batching": {"source"}}, exclude_defaults=True)
    )


def _stamps(files: Sequence[SourceFile]) -> dict[str, str]:
    return {file.key: file.stamp for file in files}
