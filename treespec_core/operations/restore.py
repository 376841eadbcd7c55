"""Carries files over to a changed spec when their sources cannot be read again."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lxml import etree

from treespec_core.errors import TreespecError
from treespec_core.operations.built_documents import Built, originals
from treespec_core.operations.job import PreparedJob
from treespec_core.operations.workers import in_batches
from treespec_core.sources.source_file import SourceFile, format_of
from treespec_core.sources.storage import local_file
from treespec_core.spec.columns import UNMAPPED
from treespec_core.store.receipts import Receipt
from treespec_core.store.store import Ledger, Store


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
    """The declaration and DOCTYPE are not kept, so blank lines take their place."""
    if format_of(built.key) != "xml" or built.root_line is None:
        return built.document
    body = built.document.partition(b"\n")[2]
    line = etree.fromstring(body, etree.XMLParser(huge_tree=True, collect_ids=False)).sourceline
    return b"\n" * (built.root_line - (line or 1)) + body


def restore(job: PreparedJob, ledger: Ledger, outdated: Sequence[Receipt]) -> dict[str, str]:
    """Flattens rebuilt originals. Returns, by key, why some do not fit; their old rows are kept."""
    store, plan = job.store, job.plan_hash
    left_out: dict[str, str] = {}
    store.save_plan(plan, job.spec)
    _warn_of_dropped(store, [ledger.states[each.key].from_source or each for each in outdated])
    for batch in in_batches(outdated, lambda receipt: receipt.result.content_size, 1):
        with (
            rebuilt_sources(store, ledger, batch) as (files, errors),
            store.new_segment() as segment,
        ):
            left_out |= errors
            old, receipts = {receipt.key: receipt for receipt in batch}, []
            for result in job.flattener(segment.add).flatten(files):
                was = old[result.key]
                if result.failure:
                    left_out[result.key] = result.failure.cause
                    continue
                result = replace(result, file=was.result.file, content_hash=was.result.content_hash)
                receipts.append(Receipt("restored", result, plan, was.generation, was.revision + 1))
            segment.commit(receipts)
    return left_out


def _warn_of_dropped(store: Store, receipts: Sequence[Receipt]) -> None:
    plans = {each.plan_hash for each in receipts}
    dropping = {plan for plan in plans if store.plan(plan).meta.unmapped == "drop"}
    if keys := [r.key for r in receipts if r.plan_hash in dropping and UNMAPPED in r.result.rows]:
        logging.getLogger(__name__).warning(
            "%d file(s), such as %s, cannot be read again and were stored under `unmapped: drop`, "
            "so new fields are null for them",
            len(keys),
            keys[0],
        )
