"""Makes a removal real: afterwards no file of the store has what was pruned or erased."""

from treespec_core.errors import StoreError
from treespec_core.operations.build_trees import build_trees
from treespec_core.operations.combine_tables import combine_tables
from treespec_core.operations.job import PreparedJob
from treespec_core.operations.survey import Survey
from treespec_core.spec.redactions import redactions
from treespec_core.store.ledger import LEDGER
from treespec_core.store.segment_compaction import compact_segments
from treespec_core.store.state import StoreState
from treespec_core.store.store import STEP_CACHE, Store
from treespec_core.store.sweeping import sweep_all
from treespec_core.store.table_export import export_tables, remove_old_exports
from treespec_core.store.transaction import Transaction
from treespec_core.store.versions import publish_without_steps


def purge(job: PreparedJob) -> dict[str, str]:
    """Returns, by file, why a tree could not be renewed. After a kill, the next run does this.

    While a purge is due, a combine leaves no removed row in the parts of its tables. The purge
    waits while a failed check keeps readers on the version before.
    """
    store, survey = job.store, combine_tables(Survey(job))
    if survey.state.is_held_back and survey.state.published:
        return {}
    compact_segments(store, purge=True)
    store.change(_cut_off_the_past)
    export_tables(store)
    store.until_done(lambda: sweep_all(store, store.state()))
    store.medium.delete(store.medium.list(STEP_CACHE))
    _drop_observations(store, keeps_any=not redactions(job.schema))
    if store.folder:
        remove_old_exports(store.folder)
    has_trees = survey.state.keeps_trees and survey.released
    failed = build_trees(job, survey.trees_behind()).failed if has_trees else {}
    done = survey.state.removals
    store.commit(lambda state: setattr(state, "purged", max(state.purged, done)))
    return failed


def _cut_off_the_past(work: Transaction) -> None:
    """Commits a state that names nothing of earlier versions, and that fences writers off."""

    def change(state: StoreState) -> None:
        if state.is_held_back and state.published:
            raise StoreError("a check has failed in another run, so the removal waits; run again")
        publish_without_steps(work, state)
        state.ledger = [work.notes(LEDGER.read(work.blobs, state.ledger))]
        state.fence = state.number + 1

    work.commit(change)


def _drop_observations(store: Store, keeps_any: bool) -> None:
    """Inference's summaries have sample values. Those that are needed are made again."""
    whole = {r.key: r.result.content_hash for r in store.ledger().good() if not r.rows_erased}
    saved = store.observations()
    if len(kept := [each for each in saved if keeps_any and each.is_current(whole)]) < len(saved):
        store.save_observations(kept)
