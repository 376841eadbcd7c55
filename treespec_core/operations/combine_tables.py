"""The second operation: combine what has been flattened, and publish it."""

from collections.abc import Sequence

from treespec_core.combine.code_lists import add_code_list
from treespec_core.combine.combined_tables import combine
from treespec_core.combine.summaries import rejected_columns, unmapped_paths
from treespec_core.flatten.results import Flattened
from treespec_core.operations.code_list_files import code_list_versions, read_code_list
from treespec_core.operations.job import hash_of, plan_hash
from treespec_core.operations.restore import restore
from treespec_core.progress import Progress, no_progress
from treespec_core.sources.source_columns import source_values
from treespec_core.spec.columns import REJECTS, UNMAPPED
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.cleanup import clean_up
from treespec_core.store.snapshots import (
    Manifest,
    SavedSpec,
    Snapshot,
    TreeInfo,
    manifest_of,
    publish,
)
from treespec_core.store.store import Ledger, Store
from treespec_core.store.tree_folder import document_paths

_SOURCE_BYTES_PER_ROW_GROUP = 16 * 2**20
_FEWEST_GROUP_ROWS, _MOST_GROUP_ROWS = 100, 250_000


def is_combine_behind(spec: TreeSpec, store: Store, ledger: Ledger) -> bool:
    snapshot = store.snapshot()
    return snapshot is None or snapshot.id != snapshot_id(spec, ledger, plan_hash(spec))


def snapshot_id(spec: TreeSpec, ledger: Ledger, plan: str) -> str:
    """A hash of everything that the combined tables depend on."""
    elsewhere = {"batching": {"source", "schedule"}, "pipeline": True, "destinations": True}
    good, columns = ledger.good(), spec.batching.source_columns
    return hash_of(
        plan,
        spec.model_dump(mode="json", exclude=elsewhere, exclude_defaults=True),  # type: ignore[arg-type]
        code_list_versions(spec),
        files_hash(ledger),
        [source_values(each.file, columns, {}) for each in ledger.results(good)] if columns else [],
    )


def files_hash(ledger: Ledger) -> str:
    return hash_of([(receipt.key, receipt.segment) for receipt in ledger.good()])


def combine_store(spec: TreeSpec, store: Store, progress: Progress = no_progress) -> bool:
    """Waits for any other process that is combining. Returns whether there was anything to do."""
    with store.combining(on_wait=lambda: progress("wait for another run", 0, 1)):
        ledger = store.ledger()
        if is_behind := is_combine_behind(spec, store, ledger):
            progress("combine", 0, 1)
            _publish(spec, store, ledger)
            progress("combine", 1, 1)
        clean_up(store)
    return is_behind


def _publish(spec: TreeSpec, store: Store, ledger: Ledger) -> None:
    plan, left_out = plan_hash(spec), {}
    if outdated := [receipt for receipt in ledger.good() if receipt.plan_hash != plan]:
        left_out = restore(spec, plan, store, ledger, outdated)
        ledger = store.ledger()
    receipts = [receipt for receipt in ledger.good() if receipt.plan_hash == plan]
    files, before = ledger.results(receipts), store.snapshot()
    names = manifest_of(before).published_names if before else {}
    # Taken before the code lists are read, so that an edit meanwhile leaves the tables behind.
    new_id = snapshot_id(spec, ledger, plan)
    combined = combine(Schema(spec), files, ledger.rows(receipts).scan, names)
    for name, code_list in spec.code_lists.items():
        add_code_list(combined, name, code_list, read_code_list(spec, name))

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
        files_hash(ledger),
        SavedSpec.of(spec),
        plan,
        combined.catalog,
        trees,
        unmapped_paths(combined.tables[UNMAPPED], _known_unmapped(before)),
        rejected_columns(combined.tables[REJECTS]),
        left_out,
        ledger.segments_with_rows(),
        names,
    )
    publish(store.folder, combined.tables, manifest, _group_rows(files))


def _known_unmapped(snapshot: Snapshot | None) -> set[str]:
    return {each.path for each in manifest_of(snapshot).unmapped} if snapshot else set()


def _group_rows(files: Sequence[Flattened]) -> dict[str, int]:
    """Row groups that each cover a similar stretch of source keep readers' memory flat."""
    groups = max(1, sum(file.content_size for file in files) // _SOURCE_BYTES_PER_ROW_GROUP)
    rows: dict[str, int] = {}
    for file in files:
        for table, count in file.rows.items():
            rows[table] = rows.get(table, 0) + count
    return {
        table: min(max(count // groups + 1, _FEWEST_GROUP_ROWS), _MOST_GROUP_ROWS)
        for table, count in rows.items()
    }
