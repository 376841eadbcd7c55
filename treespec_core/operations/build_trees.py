"""Brings the documents in a store's own folder of trees up to its tables."""

from collections.abc import Iterable
from functools import partial

from treespec_core.operations.built_documents import Trees, originals_of
from treespec_core.operations.job import PreparedJob
from treespec_core.operations.saving import BuildReport, build_and_save
from treespec_core.store.store import open_store


def build_trees(job: PreparedJob, keys: Iterable[str]) -> BuildReport:
    """Builds the trees of these files, and removes the documents of those that have none."""
    store = job.store
    with store.in_use():
        snapshot, keys = open_store(store.folder), sorted(keys)
        wanted = [(key, snapshot.trees[key]) for key in keys if key in snapshot.trees]
        removed = [key for key in keys if key not in snapshot.trees]
        store.trees.start()
        for key in removed:
            store.trees.remove(key)
        for key, tree in wanted:
            store.trees.vacate(key, tree)
        is_horizontal = snapshot.spec.batching.concat == "horizontal"
        build = partial(originals_of, store) if is_horizontal else Trees.of(snapshot).build
        report = build_and_save(build, store.trees.write, wanted, job.workers, job.progress)
    report.removed = removed
    return report
