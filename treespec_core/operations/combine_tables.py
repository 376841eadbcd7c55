"""Combines the flattened rows of all files, and publishes them as a snapshot."""

from collections.abc import Sequence

from treespec_core.combine.code_lists import add_code_list
from treespec_core.combine.combined_tables import combine
from treespec_core.combine.row_keys import keyed_by
from treespec_core.combine.summaries import rejected_columns, unmapped_paths
from treespec_core.flatten.results import Flattened
from treespec_core.operations.code_list_files import read_code_list
from treespec_core.operations.job import PreparedJob
from treespec_core.operations.restore import restore
from treespec_core.operations.survey import Survey
from treespec_core.spec.columns import REJECTS, UNMAPPED
from treespec_core.store.cleanup import clean_up
from treespec_core.store.receipts import hash_of
from treespec_core.store.snapshots import (
    Manifest,
    SavedSpec,
    TreeInfo,
    publish,
)
from treespec_core.store.tree_folder import document_paths

_SOURCE_BYTES_PER_ROW_GROUP = 16 * 2**20
_FEWEST_GROUP_ROWS, _MOST_GROUP_ROWS = 100, 250_000


def combine_tables(job: PreparedJob) -> bool:
    """Publishes new tables if they are behind, and returns whether they were.

    It waits for any other process that is combining.
    """
    with job.store.create().combining(on_wait=lambda: job.progress("wait for another run", 0, 1)):
        is_behind = _publish_if_behind(job)
        clean_up(job.store)
    return is_behind


def _publish_if_behind(job: PreparedJob) -> bool:
    survey, left_out = Survey(job), {}
    if not survey.tables_are_behind:
        return False
    job.progress("combine", 0, 1)
    if outdated := [each for each in survey.ledger.good() if each.plan_hash != job.plan_hash]:
        left_out = restore(job, survey.ledger, outdated)
        survey = Survey(job)
    _publish(survey, left_out)
    job.progress("combine", 1, 1)
    return True


def _publish(survey: Survey, left_out: dict[str, str]) -> None:
    spec, plan, ledger = survey.job.spec, survey.job.plan_hash, survey.ledger
    receipts = [receipt for receipt in ledger.good() if receipt.plan_hash == plan]
    files, before = ledger.results(receipts), survey.snapshot
    names = before.manifest.published_names if before else {}
    known_paths = {each.path for each in before.manifest.unmapped} if before else set()
    # Taken before the code lists are read, so that an edit meanwhile leaves the tables behind.
    new_id = survey.wanted_id
    combined = combine(survey.job.schema, files, ledger.rows(receipts).scan, names, with_keys=True)
    for name, code_list in spec.code_lists.items():
        add_code_list(combined, name, code_list, read_code_list(spec, name))
        combined.tables[name] = keyed_by(
            combined.tables[name].collect(), name, [code_list.key]
        ).lazy()

    paths = document_paths(file.key for file in files)
    is_horizontal = spec.batching.concat == "horizontal"
    fingerprints = (
        {file.key: file.content_hash for file in files} if is_horizontal else combined.trees
    )
    trees = {
        file.key: TreeInfo(
            hash_of(plan, each.event, fingerprints[file.key]),
            paths[file.key],
            file.shape,
            file.content_size,
        )
        for file, each in zip(files, receipts, strict=True)
        if file.key in fingerprints
    }
    manifest = Manifest(
        new_id,
        ledger.files_hash(),
        SavedSpec.of(spec),
        plan,
        combined.catalog,
        trees,
        unmapped_paths(combined.tables[UNMAPPED], known_paths),
        rejected_columns(combined.tables[REJECTS]),
        left_out,
        ledger.segments_with_rows(),
        names,
    )
    publish(survey.job.store.folder, combined.tables, manifest, _group_rows(files))


def _group_rows(files: Sequence[Flattened]) -> dict[str, int]:
    """Returns each table's rows to a row group. Equal shares of the source keep memory flat."""
    groups = max(1, sum(file.content_size for file in files) // _SOURCE_BYTES_PER_ROW_GROUP)
    rows: dict[str, int] = {}
    for file in files:
        for table, count in file.rows.items():
            rows[table] = rows.get(table, 0) + count
    return {
        table: min(max(count // groups + 1, _FEWEST_GROUP_ROWS), _MOST_GROUP_ROWS)
        for table, count in rows.items()
    }
