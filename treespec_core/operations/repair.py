"""Mends a damaged store: from spare copies, from the source files, and from the tables."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from treespec_core.errors import DamageError
from treespec_core.flatten.results import FirstReading
from treespec_core.operations.built_documents import Trees
from treespec_core.operations.combine_tables import combine_tables
from treespec_core.operations.flatten_files import flatten_files
from treespec_core.operations.job import PreparedJob
from treespec_core.operations.new_segments import commit_segment
from treespec_core.operations.survey import Survey
from treespec_core.progress import Progress
from treespec_core.sources.source_file import SourceFile
from treespec_core.sources.storage import local_file
from treespec_core.spec.columns import BREACH_SCHEMA
from treespec_core.spec.redactions import key_fingerprint
from treespec_core.store.blobs import Blob, is_derived
from treespec_core.store.commit_log import LOG, numbers_in
from treespec_core.store.damage import Fault, earlier_blobs, mend_log
from treespec_core.store.disk import write_chunks
from treespec_core.store.lost_notes import drop_lost_notes
from treespec_core.store.receipts import Receipt
from treespec_core.store.segment_compaction import compact_segments
from treespec_core.store.segments import SegmentWriter
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.store import Store
from treespec_core.store.transaction import Transaction

_PARTLY = "its copies that had lost to other files are gone; its rows in the tables are kept"
_WHOLLY = "its rows are gone"
_LOSERS = "its copies, which had all lost to other files, are gone"


def roll_back_log(store: Store) -> bool:
    """Deletes the latest entries while neither copy can be read. Returns whether there were any."""
    listing, is_rolled_back = store.medium.list(LOG), False
    for _ in list(numbers_in(listing))[1:]:
        try:
            store.state()
            break
        except DamageError as damage:
            store.medium.delete(name for name in listing if name.startswith(damage.name))
            is_rolled_back = True
    return is_rolled_back


class Repair:
    def __init__(self, store: Store, progress: Progress) -> None:
        self._store, self._progress = store, progress
        self.lost: dict[str, str] = {}

    def run(self, faults: Sequence[Fault]) -> None:
        store = self._store
        bad = {blob for fault in faults if (blob := self._unless_mended(fault))}
        store.change(lambda work: drop_lost_notes(work, bad))
        if not (snapshot := store.snapshot()):
            return
        job = PreparedJob.of(snapshot.spec, store.url, progress=self._progress)
        job = replace(job, store=store, has_steps=False)
        if self._broken(bad, snapshot):
            self._bring_back(job, bad, snapshot)
        compact_segments(store, purge=True)
        current = {*snapshot.entry.blobs(), *snapshot.manifest.blobs()}
        combine_tables(Survey(job), afresh=any(is_derived(blob.name) for blob in bad & current))
        self._end_versions_with(bad)

    def _end_versions_with(self, bad: set[Blob]) -> None:
        state = self._store.state()
        current = {each.manifest for each in state.versions()}
        for manifest, *rest in earlier_blobs(self._store, state).values():
            if manifest not in current and not bad.isdisjoint([manifest, *rest]):
                self._store.medium.delete(manifest.names)

    def _unless_mended(self, fault: Fault) -> Blob | None:
        """Mends what needs only another copy, or a new export. Returns the blob otherwise."""
        store = self._store
        if fault.name.startswith(f"{LOG}/"):
            mend_log(store, store.state(), fault)
        elif not fault.blob:
            store.medium.delete([fault.name])
        elif len(fault.blob.names) > 1:
            with suppress(DamageError):
                store.blobs.mend(fault.blob, fault.name)
                return None
        return fault.blob

    def _broken(self, bad: Collection[Blob], snapshot: Snapshot) -> set[str]:
        """Returns the files whose rows cannot be read, or whose receipts are lost."""
        state = self._store.state()
        ledger, keys = self._store.ledger(state), set[str]()
        with suppress(DamageError):
            keys = snapshot.files.keys() - ledger.states.keys()
        for each in ledger.states.values():
            if any(
                r.plan_hash not in state.plans or ledger.lacks(r, bad) for r in each.with_rows()
            ):
                keys.add(each.latest.key)
        return keys

    def _bring_back(self, job: PreparedJob, bad: Collection[Blob], snapshot: Snapshot) -> None:
        survey, keys = Survey(job), self._broken(bad, snapshot)
        if not survey.state.plans.get(job.plan_hash):
            self._store.start_reading(job.plan_hash, job.spec, survey.ledger)
        flatten_files(
            survey, [file for file in survey.listing.files if file.key in keys], force=True
        )
        ledger = self._store.ledger()
        for key in sorted(self._broken(bad, snapshot)):
            good = state.good if (state := ledger.states.get(key)) else None
            if good and good.plan_hash == job.plan_hash and not ledger.lacks(good, bad):
                # Only its rows under an earlier spec are damaged.
                self._store.record([replace(good, revision=good.revision + 1, is_origin=True)])
            elif self._store.change(lambda work, key=key: _from_tree(job, work, snapshot, key)):  # type: ignore[misc]
                self.lost[key] = _PARTLY
            else:
                file = state.latest.result.file if state else SourceFile(key, key, "", 0)
                Survey(job).record({file: "pruned"})
                self.lost[key] = _WHOLLY if key in snapshot.trees else _LOSERS


def _from_tree(job: PreparedJob, work: Transaction, snapshot: Snapshot, key: str) -> bool:
    """Flattens a file's tree in its place. Returns False if there is none to be had."""
    store, ledger = job.store, job.store.ledger(work.state)
    try:
        [built] = Trees(snapshot).build({key: snapshot.trees[key].shape})
    except (KeyError, DamageError):
        return False
    hashed_with, removed = key_fingerprint(job.schema), job.spec.meta.redact
    origin = FirstReading(
        job.schema, hashed_with, removed, BREACH_SCHEMA.to_frame(), is_thinned=True
    )
    with store.scratch_folder() as folder:
        write_chunks(path := Path(folder, "tree"), built.chunks)
        [result] = job.flattener((writer := SegmentWriter(work)).add).flatten(
            [local_file(path, key)], None, {key: origin}
        )
    if built.error or result.failure:
        return False
    receipt = Receipt("restored", result, job.plan_hash, 0, is_origin=True)
    if (state := ledger.states.get(key)) and (was := state.good):
        result = replace(result, file=was.result.file, content_hash=was.result.content_hash)
        receipt = replace(
            receipt, result=result, generation=was.generation, revision=was.revision + 1
        )
    commit_segment(job, work, writer, [receipt])
    return True
