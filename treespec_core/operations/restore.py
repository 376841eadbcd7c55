"""Carries files over to a changed spec when their sources cannot be read again."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from treespec_core.errors import DamageError, TreespecError
from treespec_core.flatten.flattener import Flattener
from treespec_core.flatten.results import FirstReading, Flattened
from treespec_core.flatten.xml_reader import first_root_line
from treespec_core.operations.built_documents import Built, originals
from treespec_core.operations.job import PreparedJob, reading_of
from treespec_core.operations.new_segments import commit_segment
from treespec_core.operations.origins import origins_of
from treespec_core.operations.workers import in_batches
from treespec_core.sources.source_file import SourceFile
from treespec_core.sources.storage import local_file
from treespec_core.spec.columns import FILE, UNMAPPED
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.hooks import HookRegistry
from treespec_core.spec.redactions import redactions
from treespec_core.store.disk import write_chunks
from treespec_core.store.ledger import Ledger
from treespec_core.store.receipts import Receipt
from treespec_core.store.segments import SegmentWriter
from treespec_core.store.state import StoreState
from treespec_core.store.store import Store
from treespec_core.store.transaction import Transaction

log = logging.getLogger(__name__)

_DISTORTED = "your code gives other rows for its rebuilt document than it gave for the file itself"


@contextmanager
def rebuilt_sources(
    store: Store, ledger: Ledger, receipts: Sequence[Receipt]
) -> Iterator[tuple[list[SourceFile], dict[str, str]]]:
    """Yields scratch files that stand in for the sources, and why others could not be made."""
    with store.scratch_folder() as folder:
        files: list[SourceFile] = []
        errors: dict[str, str] = {}
        try:
            for built in originals(store, ledger, ledger.origins(receipts)):
                if built.error:
                    errors[built.key] = built.error
                    continue
                path = Path(folder, str(len(files)))
                write_chunks(path, _on_its_old_lines(built))
                files.append(local_file(path, built.key))
        except DamageError:
            raise
        except TreespecError as error:
            done = {file.key for file in files}
            errors = {each.key: str(error) for each in receipts if each.key not in done} | errors
        yield sorted(files, key=lambda file: file.key), errors


def _on_its_old_lines(built: Built) -> Iterator[bytes]:
    """Yields the document with blank lines before its root, to put that on its old line."""
    chunks = iter(built.chunks)
    head = next(chunks, b"")
    if head.startswith(b"<?xml") and built.root_line is not None:
        body = head.partition(b"\n")[2]
        head = b"\n" * (built.root_line - first_root_line(body)) + body
    yield head
    yield from chunks


def restore(job: PreparedJob, state: StoreState, outdated: Sequence[Receipt]) -> dict[str, str]:
    """Flattens rebuilt originals. Returns, by key, why some do not fit; their old rows are kept."""
    left_out: dict[str, str] = {}
    ledger, work = job.store.ledger(state), job.store.transaction(state)
    if job.plan_hash not in state.plans:
        job.store.start_reading(job.plan_hash, job.spec, ledger)
    _warn_of_dropped(job.store, ledger.origins(outdated))
    for batch in in_batches(outdated, lambda receipt: receipt.result.content_size, 1):
        left_out |= _restore_batch(job, work, ledger, batch)
    return left_out


def _restore_batch(
    job: PreparedJob, work: Transaction, ledger: Ledger, batch: list[Receipt]
) -> dict[str, str]:
    """Restores some files. One that the user's code would distort keeps its stored rows."""
    store, old = job.store, {each.key: each for each in batch}
    origins = ledger.origins(batch)
    specs = {plan: store.plan(plan) for plan in {each.plan_hash for each in origins}}
    alike = {plan for plan, spec in specs.items() if reading_of(spec) == reading_of(job.spec)}
    same_spec = {each.key for each in origins if each.plan_hash in alike}
    coded = [r for r in origins if specs[r.plan_hash].meta.hooks or specs[r.plan_hash].meta.parser]

    earlier = origins_of(store, ledger, origins, job.schema)
    wanted = redactions(job.schema)

    def restored(result: Flattened) -> Receipt:
        was = old[result.key]
        result = replace(result, file=was.result.file, content_hash=was.result.content_hash)
        later = was.generation, was.revision + 1
        receipt = Receipt("restored", result, job.plan_hash, *later, rows_erased=was.rows_erased)
        # The rows that came from the source must go if they have what is now redacted.
        receipt.is_origin = bool(wanted and wanted - redactions(earlier[result.key].schema))
        return receipt

    with rebuilt_sources(store, ledger, batch) as (files, errors), work.tidily():
        results = job.flattener((writer := SegmentWriter(work)).add).flatten(files, None, earlier)
        errors |= dict.fromkeys(_distorted(job, files, earlier, ledger, coded), _DISTORTED)
        for each in results:
            # Under the spec that it was stored with, a document that matches nothing has no rows.
            if each.failure and not (each.failure.matches_nothing and each.key in same_spec):
                errors[each.key] = each.failure.cause
        fitting = [restored(replace(r, failure=None)) for r in results if r.key not in errors]
        commit_segment(job, work, writer, fitting)

    if kept := [each for each in coded if each.key in errors and each.key in same_spec]:
        with work.tidily():
            writer = SegmentWriter(work)
            for table in sorted({table for each in kept for table in each.result.rows}):
                writer.add(table, ledger.rows(kept).read(table))
            commit_segment(job, work, writer, [restored(each.result) for each in kept])
        message = "%d file(s), such as %s, cannot be read again, and keep the rows of your old code"
        log.warning(message, len(kept), kept[0].key)
    return {key: errors[key] for key in sorted(errors.keys() - {each.key for each in kept})}


def _distorted(
    job: PreparedJob,
    files: list[SourceFile],
    origins: dict[str, FirstReading],
    ledger: Ledger,
    coded: list[Receipt],
) -> set[str]:
    """Returns the files for which the user's code now gives other cells than it gave at first.

    A rebuilt document holds that code's results, which it must not change a second time.
    """
    if not (coded and (job.spec.meta.hooks or job.spec.meta.parser)):
        return set()
    extensions, distorted = Extensions.of(job.spec), set()
    with_code = _rows(job, extensions, files, origins)
    no_hooks = replace(extensions, hooks=HookRegistry())
    without = {} if extensions.parser else _rows(job, no_hooks, files, origins)
    for table in job.schema.tables:
        stored = ledger.rows(coded).read(table)
        new, plain = (each.get(table, pl.DataFrame()) for each in (with_code, without))
        added = (name for each in coded for name in each.result.extra_columns.get(table, ()))
        made = {*new.columns, *plain.columns, *added} if new.height else {*stored.columns}
        made -= {each.name for each in new if each.name in plain and each.equals(plain[each.name])}
        touched = [c.name for c in stored if c.name in made and c.name[0] != "_" and c.count()]
        if touched:
            both = pl.concat([stored.clear(), new], how="diagonal_relaxed").select(FILE, *touched)
            lost = stored.cast(both.schema).join(both, both.columns, "anti", nulls_equal=True)
            distorted |= set(lost[FILE])
    return distorted


def _rows(
    job: PreparedJob,
    extensions: Extensions,
    files: list[SourceFile],
    origins: dict[str, FirstReading],
) -> dict[str, pl.DataFrame]:
    parts: dict[str, list[pl.DataFrame]] = defaultdict(list)
    flattener = Flattener(job.schema, extensions, lambda table, rows: parts[table].append(rows))
    flattener.flatten(files, None, origins)
    return {table: pl.concat(each, how="diagonal") for table, each in parts.items()}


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
