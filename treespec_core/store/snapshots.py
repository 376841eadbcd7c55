"""Snapshots: one version of a store, to read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from treespec_core.combine.differences import changed_rows, differences, place_columns
from treespec_core.errors import DamageError, ExpiredVersionError, StoreError, suggest
from treespec_core.spec.catalog import Catalog
from treespec_core.spec.columns import CHANGE, FOR_COMBINING, KEY, REPORT_SCHEMAS, TREE
from treespec_core.spec.renames import Renames
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.store.blobs import MISSING, Blobs, scan_files
from treespec_core.store.change_lists import counted, net_changes
from treespec_core.store.commit_log import CommitLog
from treespec_core.store.ledger import LEDGER, Ledger
from treespec_core.store.manifest import COMBINED_FILES, CombinedFile, Manifest
from treespec_core.store.state import HISTORY, ChangeCounts, StoreState, Version
from treespec_core.store.stored_tables import ROW, StoredTables, TablePart
from treespec_core.store.transaction import until_done
from treespec_core.store.tree_folder import TreeInfo, document_paths
from treespec_core.store.versions import conflict, steps_behind

_MOST_HELD_FILES = 16


class Snapshot:
    """The tables of a store at one version. Later runs do not change them."""

    def __init__(self, blobs: Blobs, log: CommitLog, store_id: str, entry: Version) -> None:
        self._blobs, self._log, self.store_id, self.entry = blobs, log, store_id, entry
        self.version = entry.number
        self.id = entry.tables_id
        """Changes whenever the combined tables do."""
        with self._while_kept():
            self.manifest = blobs.notes(entry.manifest, Manifest)
        self.stored = StoredTables(blobs, self.manifest.tables)

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, (self._blobs, CommitLog(self._blobs.medium), self.store_id, self.entry)

    @cached_property
    def spec(self) -> TreeSpec:
        return self.manifest.spec.load()

    @cached_property
    def renames(self) -> Renames:
        """The earlier names of its tables and columns."""
        return Renames(Schema(self.spec))

    @property
    def catalog(self) -> Catalog:
        """Each table's columns, keys and counts."""
        return self.manifest.catalog

    @cached_property
    def files(self) -> dict[str, CombinedFile]:
        with self._while_kept():
            found = COMBINED_FILES.read(self._blobs, self.manifest.files).files
        return {key: file for key in sorted(found) if (file := found[key])}

    @cached_property
    def trees(self) -> dict[str, TreeInfo]:
        """By key, the files that have a tree."""
        paths = document_paths(self.files)
        return {
            key: TreeInfo(file.tree, paths[key], file.shape, file.size)
            for key, file in self.files.items()
            if file.roots
        }

    def tables(self) -> dict[str, pl.LazyFrame]:
        """Returns every table, with reports such as `_rejects` if they have rows."""
        return {
            name: self.table(name)
            for name, info in self.catalog.items()
            if info.rows or name not in REPORT_SCHEMAS
        }

    def table(self, name: str) -> pl.LazyFrame:
        if name not in self.catalog:
            raise StoreError(f"there is no table {name!r}{suggest(name, self.catalog)}")
        if self._blobs.medium.folder:
            return self._table(name)
        return _deferred(partial(self._table, name), partial(self._columns, name))

    def pieces(self, name: str) -> list[pl.LazyFrame]:
        """Returns a table's rows in no order, as frames that can be collected one at a time."""
        parts = self.manifest.tables.parts[name]
        with self._opening(parts) as opened:
            return [
                published(piece) for part in parts for piece in self.stored.pieces(part, opened)
            ]

    def derived_tables(self) -> dict[str, pl.LazyFrame]:
        """Returns the results of pipeline steps."""
        behind = steps_behind(self.entry)
        return {
            name: self.result(name) for name in sorted(self.entry.results) if name not in behind
        }

    def result(self, step: str) -> pl.LazyFrame:
        with self._while_kept(), self._blobs.path(self.entry.results[step].blob).open("rb") as file:
            return scan_files(file)

    def steps_without_result(self) -> list[str]:
        return [name for name in self.entry.steps if name not in self.entry.results]

    def why_incomplete(self) -> str | None:
        """Says what the version still waits for, if it is not yet published."""
        return conflict(self.entry)

    def with_layouts(self, table: str, trees: Sequence[str] | None = None) -> pl.LazyFrame:
        """Returns the rows of some trees, or of all, with the columns that rebuilding needs."""
        with self._while_kept():
            return self.stored.with_layouts(table, trees).drop(ROW, *FOR_COMBINING, strict=False)

    def ledger(self) -> Ledger:
        """Returns the store's receipts as they are now."""
        pages = until_done(self._log, lambda: LEDGER.read(self._blobs, self._state().ledger))
        return Ledger(self._blobs, pages)

    @cached_property
    def history(self) -> list[Version]:
        """Every published version before this one, oldest first."""
        read = until_done(self._log, lambda: HISTORY.read(self._blobs, self._state().history))
        return read.versions[: self.version - 1]

    def earlier(self, version: int) -> "Snapshot":
        return Snapshot(self._blobs, self._log, self.store_id, self.entry_at(version))

    def entry_at(self, version: int) -> Version:
        return self._entries_from(version)[0]

    def changes(self, since: int, *, read_old: bool = True) -> dict[str, pl.LazyFrame]:
        """Returns the net difference by `_key` from an earlier version, by table.

        `_change` is `insert`, `update`, `move` or `delete`. A deleted row has its old values for
        as long as that version is kept, and after that only its `_key`. 0 is the empty store.

        Without `read_old`, the earlier version's rows are not read, as if it were no longer kept.
        A row that changed and changed back is then an `update`.
        """
        if since == 0:
            inserted = pl.lit("insert").alias(CHANGE)
            filled = (name for name, info in self.catalog.items() if info.rows)
            return {name: self.table(name).with_columns(inserted) for name in filled}
        keys, is_exact = self._changed_keys(since)
        found = {}
        for name, changes in keys.items():
            is_changed = pl.col(KEY).is_in(changes[KEY].implode())
            both = (
                self._rows_at(since, name) if read_old else None,
                self._written_since(since, name),
            )
            old, new = (None if rows is None else rows.filter(is_changed) for rows in both)
            if not is_exact and old is not None and new is not None:
                changes = differences(old, new, place_columns(self.catalog[name]))
            if changes.height:
                found[name] = changed_rows(changes, old, new)
        return found

    def change_counts(self, since: int) -> dict[str, ChangeCounts]:
        """Counts the changes without reading a row. One that changed back counts as updated."""
        if since == 0:
            return {name: ChangeCounts(info.rows) for name, info in self.catalog.items()}
        return {name: counted(keys) for name, keys in self._changed_keys(since)[0].items()}

    def _changed_keys(self, since: int) -> tuple[dict[str, pl.DataFrame], bool]:
        later = self._entries_from(since)[1:]
        lists = [blob for each in later for blob in each.changes or ()]
        if all(each.changes is not None for each in later):
            with suppress(DamageError):
                return net_changes(self._blobs, lists, self.renames.tables), len(lists) < 2
        raise ExpiredVersionError(
            f"the changes since version {since} are no longer kept; start again from the whole "
            "tables, or from version 0, and raise store.keep if need be"
        )

    def _rows_at(self, version: int, table: str) -> pl.LazyFrame | None:
        """Returns None if an earlier version lacks the table, or is not kept."""
        with suppress(ExpiredVersionError, DamageError):
            if name := self.renames.among((earlier := self._earlier(version)).catalog, table):
                return self.renames.applied(table, earlier._table(name))
        return None

    def _written_since(self, version: int, table: str) -> pl.LazyFrame | None:
        """Returns rows that include all that changed: parts that a version had hold none."""
        if table not in self.catalog:
            return None
        parts, had = self.manifest.tables.parts[table], set()
        with suppress(ExpiredVersionError, DamageError):
            had = {p.cells for p in self._earlier(version).manifest.tables.parts.get(table, ())}
        return self._table(table, [part for part in parts if part.cells not in had] or parts[:1])

    @cached_property
    def _earlier(self) -> Callable[[int], "Snapshot"]:
        return cache(self.earlier)

    def _entries_from(self, version: int) -> list[Version]:
        if not 0 < version <= self.version:
            raise StoreError(f"there is no version {version}; the latest is {self.version}")
        return [*(self.history[version - 1 :] if version < self.version else ()), self.entry]

    def _table(self, name: str, parts: Sequence[TablePart] = ()) -> pl.LazyFrame:
        parts = parts or self.manifest.tables.parts[name]
        with self._opening(parts) as opened:
            return published(self.stored.of_parts(parts, opened))

    @contextmanager
    def _opening(self, parts: Sequence[TablePart]) -> Iterator[Callable[[list[Path]], Any]]:
        """Polars keeps open files open, so the frame of a small table outlives even a purge."""
        with self._while_kept(), ExitStack() as files:

            def opened(paths: list[Path]) -> list[IO[bytes]]:
                return [files.enter_context(path.open("rb")) for path in paths]

            yield opened if len(parts) <= _MOST_HELD_FILES else list

    def _columns(self, name: str) -> pl.Schema:
        with self._while_kept():
            return published(self.stored.columns(name).to_frame(eager=False)).collect_schema()

    def _state(self) -> StoreState:
        return self._log.latest() or StoreState(self.store_id)

    @contextmanager
    def _while_kept(self) -> Iterator[None]:
        try:
            yield
        except DamageError as damage:
            current = [each.manifest for each in self._state().versions()]
            if damage.state != MISSING or self.entry.manifest in current:
                raise
            raise ExpiredVersionError(
                f"version {self.version} is no longer kept: store.keep has passed, or something "
                "was pruned or erased since; open the store again"
            ) from None


def published(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.drop(ROW, TREE, *FOR_COMBINING, strict=False)


def _deferred(rows: Callable[[], pl.LazyFrame], columns: Callable[[], pl.Schema]) -> pl.LazyFrame:
    """Returns a frame that downloads nothing until it is used."""

    def batches(
        wanted: list[str] | None, test: pl.Expr | None, most: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        frame = rows() if most is None else rows().head(most)
        frame = frame if test is None else frame.filter(test)
        yield from (frame if wanted is None else frame.select(wanted)).collect_batches()

    return register_io_source(batches, schema=columns)
