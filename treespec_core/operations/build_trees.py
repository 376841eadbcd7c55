"""Brings the documents in a store's own folder of trees up to its tables."""

from collections.abc import Iterable
from functools import partial

from treespec_core.operations.built_documents import Trees, originals_of
from treespec_core.operations.job import PreparedJob
from treespec_core.operations.saving import BuildReport, build_and_save
from treespec_core.store.tree_folder import TreeFolder


def build_trees(job: PreparedJob, keys: Iterable[str]) -> BuildReport:
    """Builds the trees of these files, and removes the documents of those that have none."""
    if not job.store.state().keeps_trees:
        job.store.commit(lambda state: setattr(state, "keeps_trees", True))
    return job.store.until_done(partial(_build, job, sorted(keys)))


def _build(job: PreparedJob, keys: list[str]) -> BuildReport:
    store, snapshot = job.store, job.store.released()
    folder = TreeFolder(store.medium, keys)
    wanted = [(key, snapshot.trees[key]) for key in keys if key in snapshot.trees]
    removed = [key for key in keys if key not in snapshot.trees]
    for key in removed:
        folder.remove(key)
    for key, tree in wanted:
        folder.vacate(key, tree)
    is_horizontal = snapshot.spec.batching.concat == "horizontal"
    build = partial(originals_of, store) if is_horizontal else Trees(snapshot).build
    report = build_and_save(build, folder.write, wanted, job.workers, job.progress)
    report.removed = removed
    report.locations = {key: folder.location(tree) for key, tree in wanted}
    report.fingerprints = {key: tree.fingerprint for key, tree in wanted}
    return report
