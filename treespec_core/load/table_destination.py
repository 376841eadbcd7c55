"""What databases and lakehouses share: naming the tables, guarding them, and planning each one."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from treespec_core.load.address import LoadError
from treespec_core.load.change_frames import BATCH_SIZE, Pieces, count_rows
from treespec_core.load.delivery import Changes
from treespec_core.load.identifiers import Naming, quote
from treespec_core.load.interface import DELETED, INSERTED, UPDATED, Destination
from treespec_core.load.notes import Note, Stamp, column_mark
from treespec_core.load.provenance import OVERRIDE
from treespec_core.load.step_results import result_changes
from treespec_core.load.target_tables import TargetTable, describe
from treespec_core.spec.columns import CHANGE, FILE, KEY, REPORT_SCHEMAS
from treespec_core.stream.table_reader import in_pieces


@dataclass(frozen=True)
class HeldTable:
    """A table that an earlier load of this spec left."""

    note: Note | None
    columns: Mapping[str, Any]
    """Each column's type, as the destination describes it."""

    @property
    def loaded_columns(self) -> list[str]:
        names = list(self.columns)
        if self.note:
            return [name for name in names if column_mark(name) in self.note.columns]
        # Version 0.1.0 left no note. A user's column comes after those that the table began with.
        return names[: max((n + 1 for n, name in enumerate(names) if name[0] == "_"), default=0)]


@dataclass(frozen=True)
class TableLoad:
    """What one load has to do to one table."""

    table: TargetTable
    held: HeldTable | None
    note: Note
    """What to leave with the table once its rows are right."""
    is_compared: bool
    """Whether what differs is unknown, so that all of the table's rows must be compared."""
    changes: Pieces | None
    """Otherwise the changed rows, if there are any."""

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def rows(self) -> int:
        """How many rows the table is to have."""
        return self.note.stamp.rows if self.note.stamp else 0

    @property
    def abandoned(self) -> list[str]:
        """The columns that the last load filled and this one does not. They become null."""
        before = self.held.loaded_columns if self.held else []
        return [name for name in before if name not in self.table.columns]


class TableDestination(Destination):
    naming: ClassVar[Naming]
    table_naming: ClassVar[Naming]
    place: str
    """Where the tables are, in words for a message."""
    elsewhere: ClassVar[str]
    """How to load somewhere else, in words for a message."""
    needs_old_rows: ClassVar[bool]
    """Whether changes must be exact, with the values of deleted rows."""
    owned: dict[str, HeldTable]
    foreign: Collection[str]
    """The names that something else has taken."""

    @abstractmethod
    def has_row_count(self, table: str, count: int) -> bool: ...

    @abstractmethod
    def distinct(self, table: str, column: str) -> Iterable[Any]: ...

    @abstractmethod
    def has_entered_values(self, table: str, column: str) -> bool:
        """Tells whether a column holds any value other than its default."""

    @abstractmethod
    def rename(self, old: str, new: str, columns: Mapping[str, str], note: Note | None) -> None:
        """Renames a table, some of its columns or both, gives it the note, and reads it again."""

    @abstractmethod
    def write(self, loads: Sequence[TableLoad]) -> Mapping[str, int]:
        """Gives each table its columns, rows and note."""

    def arrange(self, tables: list[TargetTable]) -> list[TargetTable]:
        """Adapts the tables to what this kind of destination needs."""
        return tables

    def parts_of(self, table: str) -> list[str]:
        """Returns the names of the tables that hold a loaded table's rows."""
        return [table] if table in self.owned else []

    def rename_parts(self, old: str, new: str, columns: Mapping[str, str]) -> None:
        held = self.owned[old]
        columns = {a: b for a, b in columns.items() if a in held.loaded_columns}
        if old != new or columns:
            self.rename(old, new, columns, held.note and held.note.with_renamed(columns))

    def is_vacant(self, name: str) -> bool:
        return not (self.parts_of(name) or name in self.foreign)

    def reclaiming(self, table: str) -> str:
        """Returns advice for a table that may be a loaded one which has lost its mark."""
        return ""

    @property
    def spec_name(self) -> str:
        return self.delivery.snapshot.spec.meta.name

    @property
    def batch_size(self) -> int:
        return self.delivery.batch_size or BATCH_SIZE

    def stamps(self) -> Sequence[Stamp | None]:
        return [self._stamp(name) for name in self.owned]

    def idle_statistics(self) -> Mapping[str, int]:
        counts = ["tables_compared", "rows_read", "rows_written", INSERTED, UPDATED, DELETED]
        counts.append("cells_altered")
        return {"tables": len(self.owned), **dict.fromkeys(counts, 0)}

    def update(self) -> Mapping[str, int]:
        delivery = self.delivery
        tables = describe(delivery.snapshot)
        if not delivery.replace:
            self._refuse_another_store(tables)
        self._follow_renames(tables)
        tables = self.arrange(self._named(tables))
        for table in tables:
            if self.table_naming.fold(table.name) in map(self.table_naming.fold, self.foreign):
                raise LoadError(
                    f"{self.place} already has {table.name!r}, which the spec {self.spec_name!r}"
                    f" did not load; rename or drop it, or {self.elsewhere} to load somewhere"
                    f" else{self.reclaiming(table.name)}"
                )
        if not delivery.replace:
            self._refuse_to_fill_users_columns(tables)
        for step in delivery.snapshot.steps_without_result():
            delivery.warn(f"the step {step!r} has no result, so none of its rows are loaded")
        names = {table.name for table in tables}
        tables += [TargetTable.emptied(name) for name in self.owned if name not in names]
        loads = [self._plan(table, len(tables)) for table in tables]
        note = replace(loads[0].note, source=delivery.provenance.marks())
        loads[0] = replace(loads[0], note=note)
        totals = Counter(self.write(loads))
        totals["tables"] = len(tables)
        totals["tables_compared"] = sum(bool(each.held) and each.is_compared for each in loads)
        totals["rows_written"] = totals[INSERTED] + totals[UPDATED]
        return totals

    def _stamp(self, table: str) -> Stamp | None:
        held = self.owned[table]
        if not (held.note and (stamp := held.note.stamp)):
            return None
        has_columns = set(held.note.columns) <= set(map(column_mark, held.columns))
        return stamp if has_columns and self.has_row_count(table, stamp.rows) else None

    def _plan(self, table: TargetTable, tables: int) -> TableLoad:
        shape = table.source, list(table.taken.items()), list(table.columns.values())
        info = None if table.is_extended else self.delivery.snapshot.catalog.get(table.source or "")
        stamp = self.delivery.stamp(shape, info.rows if info else count_rows(table.rows), tables)
        note = Note(stamp, [column_mark(name) for name in table.columns])
        held, changes = self.owned.get(table.name), None
        if held and (since := self.delivery.held_version(self._stamp(table.name), stamp)):
            changes = self._changes(table, since)
        if not (changes and table.source and table.source in changes):
            return TableLoad(table, held, note, changes is None, None)
        rows = in_pieces(table.select(changes[table.source], CHANGE))
        return TableLoad(table, held, note, False, rows)

    def _changes(self, table: TargetTable, since: int) -> Changes | None:
        snapshot = self.delivery.snapshot
        if table.source in snapshot.entry.results:
            return result_changes(snapshot, table.source, table.stored, since)
        return (
            None
            if table.is_extended
            else self.delivery.changes(since, read_old=self.needs_old_rows)
        )

    def _follow_renames(self, tables: Sequence[TargetTable]) -> None:
        """Gives tables and columns that have a name in the spec's `was` their present names."""
        renames = self.delivery.snapshot.renames
        for table in tables if renames else ():
            earlier = [old for old, new in renames.tables.items() if new == table.name]
            new, *others = self.table_naming.fit([table.name, *earlier], self.owned).values()
            old = next(filter(self.parts_of, reversed(others)), new) if self.is_vacant(new) else new
            held = [name for part in self.parts_of(old) for name in self.owned[part].columns]
            pairs = renames.columns.get(table.name, {})
            spelled = self.naming.fit(dict.fromkeys([*table.columns, *pairs]), held)
            # Of several earlier names that the table has, the latest holds the values.
            sources = {spelled[b]: spelled[a] for a, b in pairs.items() if spelled[a] in held}
            columns = {a: b for b, a in sources.items() if b not in held}
            if held and (old != new or columns):
                self.rename_parts(old, new, columns)

    def _named(self, tables: Sequence[TargetTable]) -> list[TargetTable]:
        """Gives the tables and columns the names that they have, or can have, here."""
        wanted = {table.name: table.name for table in tables}
        # Any spec may have these tables, and several specs may share a schema.
        for name in wanted.keys() & REPORT_SCHEMAS.keys():
            if name in self.foreign or f"{name}_{self.spec_name}" in self.owned:
                wanted[name] = f"{name}_{self.spec_name}"
        fitted = self.table_naming.fit(wanted.values(), self.owned)
        names, columns = {name: fitted[form] for name, form in wanted.items()}, {}
        for table in tables:
            held = self.owned.get(names[table.name])
            order = dict.fromkeys([KEY, *table.columns])
            columns[table.name] = self.naming.fit(order, held.columns if held else ())
            for old, new in [(table.name, names[table.name]), *columns[table.name].items()]:
                if old != new:
                    self.delivery.warn(
                        f"table {table.name!r}: the name {old!r} is loaded as {new!r}"
                    )
        return [table.renamed(names, columns) for table in tables]

    def _refuse_another_store(self, tables: Sequence[TargetTable]) -> None:
        ours = self.delivery.provenance
        marks = [mark for held in self.owned.values() if held.note for mark in held.note.source]
        if ours.continues(marks):
            return
        names = {table.name for table in tables} | self.delivery.snapshot.renames.tables.keys()
        has_rows = False
        for name in (name for name, held in self.owned.items() if FILE in held.columns):
            files = list(self.distinct(name, FILE))
            # Version 0.1.0 left no marks, so only the rows can say where they came from.
            if not marks and name in names and ours.keys.intersection(files):
                return
            has_rows |= bool(files)
        if has_rows:
            raise LoadError(
                f"the tables of the spec {self.spec_name!r} in {self.place} came from another"
                " store, and this one has no file in common with it. Check the store's folder."
                f" To keep both, {self.elsewhere}; to replace those tables, {OVERRIDE}"
            )

    def _refuse_to_fill_users_columns(self, tables: Sequence[TargetTable]) -> None:
        for table in tables:
            if not ((held := self.owned.get(table.name)) and held.note):
                continue
            for column in (held.columns.keys() - held.loaded_columns) & table.columns.keys():
                if self.has_entered_values(table.name, column):
                    raise LoadError(
                        f"your column {quote(column)} of {quote(table.name)} would lose its values,"
                        f" since the store now has one of that name. Rename either, or {OVERRIDE}"
                    )
