"""The steps of a load that Delta Lake and Iceberg share.

Neither commits across tables. So rows are written to parents before children, and deleted from
children before parents. A table is stamped only by its last commit, and one without a stamp is
compared in full: that is how the next load finishes what a killed one began.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import polars as pl

from treespec_core.load.alterations import Alterations
from treespec_core.load.change_frames import (
    IS_DELETED,
    IS_INSERTED,
    FrameReader,
    Pieces,
    batches_of,
)
from treespec_core.load.delivery import Delivery
from treespec_core.load.identifiers import Naming
from treespec_core.load.interface import DELETED, INSERTED, UPDATED
from treespec_core.load.lakes.commit_order import TableChanges, can_be_ordered, commits_in_order
from treespec_core.load.lakes.comparison import compare
from treespec_core.load.lakes.lake_types import is_cut, lake_type, storable
from treespec_core.load.notes import Note
from treespec_core.load.table_destination import HeldTable, TableDestination, TableLoad
from treespec_core.load.target_tables import TargetTable
from treespec_core.spec.columns import CHANGE, KEY
from treespec_core.spec.schema import Schema
from treespec_core.stream import Writer

SPEC_PROPERTY = "treespec.spec"
"""The property by which a load knows its tables."""
NOTE_PROPERTY = "treespec.note"
"""The property of a commit that holds its note."""

OVERTAKEN = "another load or writer has just committed to a table; load again"

Types = Mapping[str, pl.DataType]


class LakeTable(ABC):
    """A table that exists. Each method that writes makes one commit, which carries the note."""

    @abstractmethod
    def types(self) -> Types: ...

    @abstractmethod
    def commits(self) -> Iterator[str | None]:
        """Yields each commit's note or None, newest first, passing over those that only tidy up."""

    @abstractmethod
    def count(self) -> int | None:
        """Returns the number of rows, if the table's metadata tell it."""

    @abstractmethod
    def read(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]: ...

    @abstractmethod
    def add_columns(self, types: Types, note: Note) -> None: ...

    @abstractmethod
    def rename_columns(self, names: Mapping[str, str], note: Note) -> None: ...

    @abstractmethod
    def rewrite(self, types: Types, rows: Iterable[pl.DataFrame], note: Note) -> None:
        """Replaces the table's types and all its rows."""

    @abstractmethod
    def append(self, rows: Iterable[pl.DataFrame], note: Note) -> None: ...

    @abstractmethod
    def merge(self, changes: pl.LazyFrame, rows: Iterable[pl.DataFrame], note: Note) -> None:
        """Applies changes, which `rows` has in batches. Other columns keep their values."""

    def held(self) -> HeldTable:
        """Returns the last load's note, with no stamp if something else has written since."""
        for age, text in enumerate(self.commits()):
            if note := Note.find(text):
                return HeldTable(replace(note, stamp=None) if age else note, self.types())
        return HeldTable(None, self.types())


class Lake(TableDestination):
    # Spark takes names that differ only in case for one, and refuses the first of these marks.
    naming = Naming(forbidden=' ,;{}()\n\t\r=\0"`.*^$\\', fold=str.lower)
    table_naming = Naming(forbidden=naming.forbidden + "/:?#%<>|[]'", max_bytes=200, fold=str.lower)
    needs_old_rows = True
    has_time: ClassVar[bool]

    def __init__(self, delivery: Delivery, tables: dict[str, LakeTable], others: set[str]) -> None:
        super().__init__(delivery)
        self.tables, self.foreign = tables, others
        self._read_tables()
        self._schema = Schema(delivery.snapshot.spec)
        self._alterations = Alterations()

    @abstractmethod
    def create(self, name: str, types: Types) -> LakeTable:
        """Creates an empty table that has the `SPEC_PROPERTY`."""

    @abstractmethod
    def move(self, old: str, new: str, note: Note) -> None:
        """Gives a table another name, here and in `tables`."""

    def rename(self, old: str, new: str, columns: Mapping[str, str], note: Note | None) -> None:
        if old != new:
            self.move(old, new, (self.owned[old].note or Note()).with_renamed({}))
        if columns:
            self.tables[new].rename_columns(columns, note or Note())
        self._read_tables()

    def has_row_count(self, table: str, count: int) -> bool:
        return self.tables[table].count() in (count, None)

    def distinct(self, table: str, column: str) -> set[Any]:
        batches = self.tables[table].read([column])
        return {value for batch in batches for value in batch.to_series().unique()}

    def has_entered_values(self, table: str, column: str) -> bool:
        return any(batch.to_series().count() for batch in self.tables[table].read([column]))

    def write(self, loads: Sequence[TableLoad]) -> Mapping[str, int]:
        by_name, changes = {load.name: load for load in loads}, list(map(self._prepare, loads))
        commits = commits_in_order(self._schema, changes)
        last = {each.table.name: place for place, (each, _) in enumerate(commits)}
        for place, (each, rows) in enumerate(commits):
            load = by_name[each.table.name]
            self._commit(each, rows, load.note if last[load.name] == place else _unfinished(load))
        for load in loads:
            if load.name not in last and not (load.held and load.held.note == load.note):
                self.tables[load.name].append([], load.note)
        totals: Counter[str] = sum((Counter(each.counts) for each in changes), Counter())
        limits = "this kind of table has no nanoseconds"
        altered = self._alterations.report(self.delivery.warn, limits)
        return {"rows_read": totals.total(), **totals, **altered}

    def _read_tables(self) -> None:
        self.owned = {name: table.held() for name, table in self.tables.items()}

    def _prepare(self, load: TableLoad) -> TableChanges:
        """Gives a table its columns, and works out its changes."""
        types = {name: lake_type(t, self.has_time) for name, t in load.table.columns.items()}
        if not load.held:
            self.tables[load.name] = self.create(load.name, types)
            rows, inserted = self._storable(load.table, load.table.pieces()), pl.lit("insert")
            counts = {INSERTED: load.rows} if load.rows else {}
            return TableChanges(
                load.table, [r.with_columns(inserted.alias(CHANGE)) for r in rows], counts
            )
        if load.changes is not None and can_be_ordered(self._schema, load.table, load.changes):
            return _counted(load.table, self._storable(load.table, load.changes))
        if load.changes is None and not load.is_compared:
            return TableChanges(load.table, [], {})
        table = self.tables[load.name]
        self._alter_columns(table, types, _unfinished(load))
        nulls = [pl.lit(None, load.held.columns[name]).alias(name) for name in load.abandoned]
        rows = [r.with_columns(nulls) for r in self._storable(load.table, load.table.pieces())]
        changes = _counted(load.table, compare(rows, table.read([*types, *load.abandoned])))
        held = load.rows - changes.counts.get(INSERTED, 0) + changes.counts.get(DELETED, 0)
        if not self.has_row_count(load.name, held):
            every_row = table.read(list(table.types()))
            table.rewrite(table.types(), _one_for_each_key(every_row), _unfinished(load))
        return changes

    def _alter_columns(self, table: LakeTable, types: Types, note: Note) -> None:
        held = table.types()
        if any(held.get(name, dtype) != dtype for name, dtype in types.items()):
            # Neither format can change a decimal's scale in place. The comparison that follows
            # fills whatever this leaves null.
            wanted = {**held, **types}
            table.rewrite(wanted, map(partial(_converted, wanted), table.read(list(held))), note)
        elif added := {name: dtype for name, dtype in types.items() if name not in held}:
            table.add_columns(added, note)

    def _storable(self, table: TargetTable, pieces: Pieces) -> Pieces:
        """Converts rows to the lake's types, and counts the cells that lose by it."""
        columns = table.columns.items()
        possible = {name: is_cut(pl.col(name), dtype, self.has_time) for name, dtype in columns}
        if tests := {name: test for name, test in possible.items() if test is not None}:
            cut = [piece.filter(pl.any_horizontal(tests.values())) for piece in pieces]
            for batch in batches_of(cut, self.batch_size):
                live = batch.filter(~IS_DELETED) if CHANGE in batch else batch
                masks = live.select(**tests).fill_null(False).to_dict()
                self._alterations.note(table.name, live, masks)
        cells = [
            storable(pl.col(name), dtype, self.has_time).alias(name) for name, dtype in columns
        ]
        return [piece.with_columns(cells) for piece in pieces]

    def _commit(self, changes: TableChanges, rows: Pieces, note: Note) -> None:
        table, delivery = self.tables[changes.table.name], self.delivery
        reader = FrameReader(delivery, rows)
        chain = Writer(delivery, delivery.task, reader, write=lambda b: {"rows_written": len(b)})
        batches = (batch.chunk for batch in chain.get_batch(self.batch_size))
        if changes.counts.keys() == {INSERTED}:
            table.append((batch.drop(CHANGE) for batch in batches), note)
        else:
            table.merge(pl.concat(rows), batches, note)


def _unfinished(load: TableLoad) -> Note:
    """Returns the note for a commit that is not the table's last in this load."""
    before = load.held.note.columns if load.held and load.held.note else ()
    return replace(load.note, stamp=None, columns=sorted({*before, *load.note.columns}))


def _counted(table: TargetTable, changes: Pieces) -> TableChanges:
    kind = pl.when(IS_DELETED).then(pl.lit(DELETED)).when(IS_INSERTED).then(pl.lit(INSERTED))
    counts = (
        pl.concat(changes)
        .group_by(kind.otherwise(pl.lit(UPDATED)))
        .len()
        .collect(engine="streaming")
    )
    return TableChanges(table, changes, {kind: n for kind, n in counts.iter_rows() if n})


def _one_for_each_key(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Leaves out what another writer added with no key, or with that of another row."""
    seen: set[str | None] = {None}
    for batch in batches:
        is_new = pl.Series([key not in seen for key in batch[KEY]], dtype=pl.Boolean)
        yield batch.filter(is_new & batch[KEY].is_first_distinct())
        seen.update(batch[KEY])


def _converted(types: Types, rows: pl.DataFrame) -> pl.DataFrame:
    """Casts what can be cast, and leaves the rest null."""
    columns = []
    for name, dtype in types.items():
        nulls = pl.repeat(None, len(rows), dtype=dtype, eager=True).alias(name)
        try:
            columns.append(rows.get_column(name, default=nulls).cast(dtype, strict=False))
        except pl.exceptions.PolarsError:
            columns.append(nulls)
    return pl.DataFrame(columns)
