"""Carries files over to a changed spec when their sources cannot be read again."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl
from lxml import etree

from treespec_core.errors import TreespecError
from treespec_core.flatten.results import Flattened
from treespec_core.operations.built_documents import Built, originals
from treespec_core.operations.job import PreparedJob, reading_of
from treespec_core.operations.workers import in_batches
from treespec_core.sources.source_file import SourceFile, format_of
from treespec_core.sources.storage import local_file
from treespec_core.spec.columns import FILE, UNMAPPED
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.receipts import Receipt
from treespec_core.store.store import Ledger, Store

log = logging.getLogger(__name__)

_CHANGED = "your code gives other rows for its rebuilt document than it gave for the file itself"


@contextmanager
def rebuilt_sources(
    store: Store, ledger: Ledger, receipts: Sequence[Receipt]
) -> Iterator[tuple[list[SourceFile], dict[str, str]]]:
    """Yields scratch files that stand in for the sources, and why others could not be made."""
    with store.in_use(), tempfile.TemporaryDirectory(dir=store.scratch) as folder:
        files: list[SourceFile] = []
        errors: dict[str, str] = {}
        receipts = [ledger.states[each.key].from_source or each for each in receipts]
        try:
            for built in originals(store, ledger, receipts):
                if built.error:
                    errors[built.key] = built.error
                    continue
                path = Path(folder, str(len(files)))
                path.write_bytes(_on_its_old_lines(built))
                files.append(local_file(path, built.key))
        except TreespecError as error:
            done = {file.key for file in files}
            errors = {each.key: str(error) for each in receipts if each.key not in done} | errors
        yield sorted(files, key=lambda file: file.key), errors


def _on_its_old_lines(built: Built) -> bytes:
    """Returns the document with blank lines before its root, to put that on its old line."""
    if format_of(built.key) != "xml" or built.root_line is None:
        return built.document
    body = built.document.partition(b"\n")[2]
    line = etree.fromstring(body, etree.XMLParser(huge_tree=True, collect_ids=False)).sourceline
    return b"\n" * (built.root_line - (line or 1)) + body


def restore(job: PreparedJob, ledger: Ledger, outdated: Sequence[Receipt]) -> dict[str, str]:
    """Flattens rebuilt originals. Returns, by key, why some do not fit; their old rows are kept."""
    left_out: dict[str, str] = {}
    job.store.save_plan(job.plan_hash, job.spec)
    _warn_of_dropped(job.store, [ledger.states[each.key].from_source or each for each in outdated])
    for batch in in_batches(outdated, lambda receipt: receipt.result.content_size, 1):
        left_out |= _restore_batch(job, ledger, batch)
    return left_out


def _restore_batch(job: PreparedJob, ledger: Ledger, batch: list[Receipt]) -> dict[str, str]:
    """Restores some files, without letting a hook or parser change its own results.

    Where the user's code now gives other rows than it gave for the source, the stored rows stay.
    """
    store, old = job.store, {each.key: each for each in batch}
    origins = {key: ledger.states[key].from_source or each for key, each in old.items()}
    specs = {plan: store.plan(plan) for plan in {each.plan_hash for each in origins.values()}}
    alike = {plan for plan, spec in specs.items() if reading_of(spec) == reading_of(job.spec)}
    with_code = [each for each in origins.values() if _coded_tables(specs[each.plan_hash])]
    tables = {table for spec in specs.values() for table in _coded_tables(spec)}
    new_rows: dict[str, list[pl.DataFrame]] = {}

    def restored(result: Flattened) -> Receipt:
        was = old[result.key]
        result = replace(result, file=was.result.file, content_hash=was.result.content_hash)
        return Receipt("restored", result, job.plan_hash, was.generation, was.revision + 1)

    with rebuilt_sources(store, ledger, batch) as (files, errors), store.new_segment() as segment:

        def add(table: str, rows: pl.DataFrame) -> None:
            segment.add(table, rows)
            if table in tables:
                new_rows.setdefault(table, []).append(rows)

        results = job.flattener(add).flatten(files)
        for table in tables:
            stored = ledger.rows(with_code).read(table)
            errors |= dict.fromkeys(_with_other_cells(stored, new_rows.get(table, [])), _CHANGED)
        # Under the spec that it was stored with, a document of which nothing matches has no rows.
        errors |= {
            each.key: failure.cause
            for each in results
            if (failure := each.failure)
            and not (failure.matches_nothing and origins[each.key].plan_hash in alike)
        }
        segment.commit([restored(replace(r, failure=None)) for r in results if r.key not in errors])

    if kept := [each for each in with_code if each.key in errors and each.plan_hash in alike]:
        with store.new_segment() as segment:
            for table in sorted({table for each in kept for table in each.result.rows}):
                segment.add(table, ledger.rows(kept).read(table))
            segment.commit([restored(each.result) for each in kept])
        log.warning(
            "%d file(s), such as %s, cannot be read again, and keep the rows of your earlier code",
            *(len(kept), kept[0].key),
        )
    return {key: errors[key] for key in sorted(errors.keys() - {each.key for each in kept})}


def _coded_tables(spec: TreeSpec) -> list[str]:
    """Returns the tables whose cells the user's hooks or parser may have made."""
    return (
        [node.table for node in spec.nodes.values()] if spec.meta.hooks or spec.meta.parser else []
    )


def _with_other_cells(old: pl.DataFrame, new: list[pl.DataFrame]) -> set[str]:
    """Returns the files that no longer have their old rows, apart from any new columns."""
    cells = [FILE, *(each.name for each in old if each.name[0] != "_" and each.count())]
    if old.is_empty():
        return set()
    both = pl.concat([old.clear(), *new], how="diagonal_relaxed").select(cells)
    lost = old.cast(both.schema).join(both, on=cells, how="anti", nulls_equal=True)
    return set(lost[FILE])


def _warn_of_dropped(store: Store, receipts: Sequence[Receipt]) -> None:
    plans = {each.plan_hash for each in receipts}
    dropping = {plan for plan in plans if store.plan(plan).meta.unmapped == "drop"}
    if keys := [r.key for r in receipts if r.plan_hash in dropping and UNMAPPED in r.result.rows]:
        log.warning(
            "%d file(s), such as %s, cannot be read again and were stored under `unmapped: drop`, "
            "so new fields are null for them",
            len(keys),
            keys[0],
        )
