"""Writes the tables of the next version, and works out how they differ from the last."""

from collections import Counter
from contextlib import suppress

import polars as pl

from treespec_core.combine.align import Scan, no_rows
from treespec_core.combine.code_lists import add_code_list, unknown_codes, with_unknown
from treespec_core.combine.combined_tables import Combined, Combiner
from treespec_core.combine.differences import differences, place_columns
from treespec_core.combine.row_keys import keyed_by
from treespec_core.combine.summaries import broken_rules, rejected_columns, unmapped_paths
from treespec_core.errors import DamageError
from treespec_core.operations.code_list_files import read_code_list
from treespec_core.operations.copy_index import Scope
from treespec_core.operations.drift import find_drift
from treespec_core.operations.piecewise_combine import PiecewiseCombine, can_go_piecewise
from treespec_core.operations.references import add_references
from treespec_core.operations.survey import Survey
from treespec_core.operations.tree_changes import TreeChanges
from treespec_core.pipeline import rows_fingerprint
from treespec_core.spec.catalog import TableInfo
from treespec_core.spec.columns import CHANGE, KEY, REJECTS, UNMAPPED
from treespec_core.spec.renames import Renames
from treespec_core.spec.sql_checks import run_check
from treespec_core.store.blobs import PARTS
from treespec_core.store.change_lists import write_changes
from treespec_core.store.disk import fresh_name
from treespec_core.store.manifest import COMBINED_FILES, Manifest, SavedSpec
from treespec_core.store.receipts import hash_of
from treespec_core.store.snapshots import published
from treespec_core.store.state import Version
from treespec_core.store.stored_tables import ROW, StoredTables, TableFiles, split
from treespec_core.store.table_update import TableUpdate
from treespec_core.store.transaction import Transaction
from treespec_core.store.versions import FILES_NAMED

WHOLE_BYTES = 2**20
"""With no more source than this, combining everything is quicker than keeping an index."""


class NextVersion:
    def __init__(self, survey: Survey, work: Transaction, afresh: bool) -> None:
        self._survey, self._job, self._work = survey, survey.job, work
        self._last = last = _readable_manifest(survey)
        self._before = before = None if afresh else survey.snapshot
        self._receipts = [r for r in survey.ledger.good() if r.plan_hash == self._job.plan_hash]
        self._files = survey.ledger.results(self._receipts)
        self._size = sum(file.content_size for file in self._files)
        self._renames = renames = Renames(self._job.schema)
        names = last.published_names if last else {}
        self._names = {renames.table(table): each for table, each in names.items()}
        self._combiner = Combiner(self._job.schema, self._files, self._names)
        self._update = TableUpdate(work, before.manifest.tables if before else TableFiles())
        self._trees = TreeChanges(self._job, self._receipts, self._files, before)
        self._changes: dict[str, pl.DataFrame] = {}
        self._scope: Scope | None = None
        """None if every row is replaced."""

    def written(self, left_out: dict[str, str]) -> Version:
        job, before = self._job, self._before
        # Taken before the code lists are read, so that an edit meanwhile leaves the tables behind.
        tables_id = self._survey.wanted_id
        manifest = Manifest(
            self._survey.ledger.files_hash, SavedSpec.of(job.spec), job.plan_hash, {}
        )
        empty = self._write_rows(manifest)
        for name in manifest.catalog:
            self._compare(name, empty[name], manifest)
        earlier = before.catalog if before else {}
        for name in (name for name in earlier if self._renames.table(name) not in manifest.catalog):
            gone = self._update.before.unordered(name).select(KEY, pl.lit("delete").alias(CHANGE))
            self._changes[name] = gone.collect()
        manifest.tables = self._update.finish(empty, purge=self._survey.state.must_purge)
        page = self._trees.page(tables_id, is_whole=not self._scope)
        pages = before.manifest.files if before else []
        manifest.files = COMBINED_FILES.extended(self._work, pages, page)
        manifest.left_out, manifest.names = left_out, self._names
        self._summarize(manifest)
        changes = {name: keys for name, keys in self._changes.items() if keys.height}
        causes = sorted({*self._trees.fresh, *self._trees.stale})
        return Version(
            *(1, tables_id, self._work.notes(manifest, PARTS)),
            changes=write_changes(self._work, changes) if before else None,
            files=causes[:FILES_NAMED],
            file_count=len(causes),
            steps=self._steps(),
            due=job.runnable_steps,
            failed_checks=[each.name for each in manifest.failed_checks],
        )

    def _steps(self) -> list[str]:
        if self._job.has_steps:
            return sorted(self._job.pipeline.steps) if self._job.pipeline else []
        return newest.steps if (newest := self._survey.state.newest) else []

    def _write_rows(self, manifest: Manifest) -> dict[str, pl.DataFrame]:
        """Adds the new rows to the update. Returns every stored table with no rows."""
        is_small = self._size <= WHOLE_BYTES
        if not is_small:
            outline = self._combined(no_rows)
            dtypes = {name: frame.collect_schema() for name, frame in outline.tables.items()}
            if can_go_piecewise(self._job.schema, dtypes):
                return self._piecewise(manifest, outline, dtypes)
        scan = self._survey.ledger.rows(self._receipts).scan
        combined = self._combined((lambda *of: scan(*of).collect().lazy()) if is_small else scan)
        manifest.catalog, empty = combined.catalog, {}
        for name, frame in combined.tables.items():
            rows = frame.collect() if is_small else frame
            self._update.add(name, rows, self._size)
            empty[name] = rows.collect_schema().to_frame()
        return empty

    def _combined(self, scan: Scan) -> Combined:
        spec, combined = self._job.spec, self._combiner.whole(scan, with_keys=True)
        self._lists: dict[str, pl.DataFrame] = {}
        for name, code_list in spec.code_lists.items():
            add_code_list(combined, self._job.schema, name, read_code_list(spec, name))
            self._lists[name] = keyed_by(combined.tables[name].collect(), name, [code_list.key])
            combined.tables[name] = self._lists[name].lazy()
        return combined

    def _piecewise(
        self, manifest: Manifest, outline: Combined, dtypes: dict[str, pl.Schema]
    ) -> dict[str, pl.DataFrame]:
        job, before, trees = self._job, self._before, self._trees
        lists = [rows_fingerprint(rows) for rows in self._lists.values()]
        manifest.catalog = outline.catalog
        manifest.basis = hash_of(
            self._survey.spec_hash, repr(dtypes), lists, repr(self._combiner.aligned.columns)
        )
        kept = before.catalog if before and before.manifest.basis == manifest.basis else None
        combine = PiecewiseCombine(
            self._combiner, self._survey.ledger, self._update, dtypes, job.progress, job.workers
        )
        indexes = {n: rows for each in combine.indexes.values() for n, rows in each.tables.items()}
        if kept is None:
            for name in indexes:
                self._update.clear(name)
            for name, rows in self._lists.items():
                self._update.add(name, rows, 0)
            combine.run(self._receipts, [], has_index=False)
        else:
            fresh = [receipt for receipt in self._receipts if receipt.key in trees.fresh]
            self._scope = combine.run(fresh, trees.stale, has_index=True)
        for name, index in combine.indexes.items():
            info = manifest.catalog[name]
            info.deleted = index.deleted + (kept[name].deleted if kept else 0)
            info.keyless = index.keyless + (kept[name].keyless if kept else 0)
        return {name: each.to_frame() for name, each in dtypes.items()} | indexes

    def _compare(self, name: str, empty: pl.DataFrame, manifest: Manifest) -> None:
        """Takes out the rows that the new ones replace, and notes what differs between the two."""
        update, before, info = self._update, self._before, manifest.catalog[name]
        new, old = update.added(name), None
        was_there = bool(before and name in before.catalog)
        if self._scope:
            if (old := self._scope.rows(update.before, name, empty.schema)) is not None:
                old = old.collect().lazy() if len(self._scope.files) < 100 else old
                update.remove(name, old.select(ROW).collect().to_series())
        elif before and (
            earlier := name if was_there else self._renames.among(before.catalog, name)
        ):
            if update.before.files.rows(earlier):
                old = self._renames.applied(name, update.before.unordered(earlier))
            update.clear(earlier)
        is_changed = self._trees.note(name, old, new)
        if before and (old is not None or new is not None):
            was, now = (published(empty.lazy() if each is None else each) for each in (old, new))
            self._changes[name] = differences(was, now, place_columns(info))
            is_changed |= self._changes[name].height > 0
        if before and was_there and not self._scope:
            is_changed |= update.before.columns(name) != _cell_columns(empty)
            is_changed |= _descriptions(before.catalog[name]) != _descriptions(info)
        stamps = before.manifest.stamps if before and not is_changed else {}
        manifest.stamps[name] = stamps.get(name) or fresh_name()
        for column, reference in info.references.items():
            known, place = self._lists[reference.table][reference.column], f"{name}.{column}"
            unknown = unknown_codes(new, column, known)
            if before and self._scope:
                unknown += Counter(before.manifest.unknown_codes[place])
                unknown -= unknown_codes(old, column, known)
            manifest.unknown_codes[place] = dict(unknown)
            info.references[column] = with_unknown(reference, unknown)

    def _summarize(self, manifest: Manifest) -> None:
        stored, last = StoredTables(self._work.blobs, manifest.tables), self._last
        schema, staged = self._job.schema, Counter[str]()
        for file in self._files:
            staged.update(file.rows)
        for name, info in manifest.catalog.items():
            info.rows = manifest.tables.rows(name)
            if manifest.basis and info.kind == "node":
                info.dropped = staged[name] - info.rows - info.quarantined
        if staged[UNMAPPED]:
            known = {each.path for each in last.unmapped} if last else set()
            manifest.unmapped = unmapped_paths(stored.scan(UNMAPPED), known)
        if staged[REJECTS]:
            manifest.rejects = rejected_columns(stored.scan(REJECTS))
        if (report := schema.breach_table) and staged[report]:
            manifest.broken_rules = broken_rules(stored.scan(report))
        manifest.drift = find_drift(
            schema,
            manifest.catalog,
            self._survey.ledger,
            self._receipts,
            self._trees.fresh,
            last.drift if last else [],
        )
        add_references(schema, manifest, stored, self._before.manifest if self._before else None)
        outcomes = (
            run_check(name, sql, manifest.catalog, lambda table: published(stored.scan(table)))
            for name, sql in schema.spec.checks.items()
        )
        manifest.failed_checks = list(filter(None, outcomes))


def _descriptions(info: TableInfo) -> tuple[str | None, dict[str, str]]:
    return info.description, info.column_descriptions


def _readable_manifest(survey: Survey) -> Manifest | None:
    with suppress(DamageError):
        return survey.snapshot.manifest if survey.snapshot else None
    return None


def _cell_columns(empty: pl.DataFrame) -> pl.Schema:
    rows = empty.with_columns(pl.lit(0, pl.Int64).alias(ROW))
    return rows.select(split(rows.columns)[0]).schema
