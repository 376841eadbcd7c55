"""Combines the flattened rows of all files, and commits them as the next version."""

import logging
from contextlib import suppress

from treespec_core.errors import DamageError
from treespec_core.operations.next_version import NextVersion
from treespec_core.operations.renamed_segments import check_first_names, rename_segments
from treespec_core.operations.restore import restore
from treespec_core.operations.survey import Survey
from treespec_core.spec.redactions import redactions
from treespec_core.spec.schema import Schema
from treespec_core.store.blobs import DATA, is_derived
from treespec_core.store.damage import refuse_damage
from treespec_core.store.segment_compaction import compact_segments
from treespec_core.store.state import StoreState
from treespec_core.store.sweeping import expire, sweep_daily
from treespec_core.store.table_export import export_tables
from treespec_core.store.transaction import OvertakenError
from treespec_core.store.versions import draft_tables, publish_if_complete

log = logging.getLogger(__name__)


def combine_tables(survey: Survey, *, afresh: bool = False) -> Survey:
    """Commits new tables if they are behind or damaged, and returns a look at the result.

    With `afresh`, nothing of the stored tables is read or kept.
    """
    job, store = survey.job, survey.job.store.create()
    store.configure(job.spec.store, survey.state)
    unused = [survey] if survey.state is store.log.last else []
    try:
        return store.until_done(
            lambda: _brought_up(unused.pop() if unused else Survey(job), afresh)
        )
    except DamageError as damage:
        if afresh or not is_derived(damage.name):
            raise
        log.warning("%s/%s %s; the tables are combined again", store.url, damage.name, damage.state)
        return combine_tables(Survey(job), afresh=True)


def _brought_up(survey: Survey, afresh: bool) -> Survey:
    job, store = survey.job, survey.job.store
    listed = store.medium.list(DATA)
    refuse_damage(store, survey.state, listed, with_derived=not afresh)
    if afresh or survey.tables_are_behind:
        _combine(survey, afresh)
        compact_segments(store)
        sweep_daily(store, store.state())
        survey, listed = Survey(job), {}
    export_tables(store, survey.state)
    expire(store, survey.state, listed)
    return survey


def _combine(survey: Survey, afresh: bool) -> None:
    job, left_out = survey.job, {}
    job.progress("combine", 0, 1)
    with suppress(DamageError):
        if survey.snapshot and survey.tables_have_older_spec:
            check_first_names(Schema(survey.snapshot.spec), job.schema)
    if rename_segments(survey, survey.ledger.states):
        survey = Survey(job)
    if outdated := [each for each in survey.ledger.good() if each.plan_hash != job.plan_hash]:
        left_out = restore(job, survey.state, outdated)
        survey = Survey(job)
    with (work := job.store.transaction(survey.state)).tidily():
        version = NextVersion(survey, work, afresh).written(left_out)
        base, has_secrets = survey.state.newest, _has_what_is_redacted(survey)

        def change(state: StoreState) -> None:
            if (state.newest and state.newest.manifest) != (base and base.manifest):
                raise OvertakenError
            state.removals += has_secrets
            draft_tables(state, version)
            publish_if_complete(work, state)

        work.commit(change)
    job.progress("combine", 1, 1)


def _has_what_is_redacted(survey: Survey) -> bool:
    """Whether segments or tables are of a spec that kept something which this one redacts."""
    job, state = survey.job, survey.state
    if not (wanted := redactions(job.schema)):
        return False
    plans = {segment.plan_hash for segment in survey.ledger.segments}
    with suppress(DamageError):
        plans |= {survey.snapshot.manifest.plan_hash} if survey.snapshot else set()
    earlier = (job.store.plan(plan) for plan in plans & state.plans.keys() - {job.plan_hash})
    return any(wanted - redactions(Schema(spec)) for spec in earlier)
