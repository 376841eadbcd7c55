"""The steps of a load that PostgreSQL and DuckDB share, all in one transaction."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, ClassVar

import polars as pl

from treespec_core.load.address import LoadError
from treespec_core.load.alterations import Alterations
from treespec_core.load.change_frames import IS_DELETED, FrameReader, Pieces
from treespec_core.load.databases.constraints import FAULTS, Key, KeyChoice, Kind
from treespec_core.load.databases.merge import Merge
from treespec_core.load.delivery import Delivery
from treespec_core.load.identifiers import digest, quote
from treespec_core.load.interface import INSERTED
from treespec_core.load.notes import Note, column_mark
from treespec_core.load.provenance import OVERRIDE
from treespec_core.load.table_destination import HeldTable, TableDestination, TableLoad
from treespec_core.load.target_tables import BY_KEY, Columns, TargetTable
from treespec_core.spec.columns import CHANGE, FILE, ID, KEY, LINE
from treespec_core.stream import Writer

STAND_IN_KEY = "md5(CAST(random() AS text))"
"""SQL for the `_key` of a row that was loaded without one, until it is paired with the store's."""

_COMPUTED = re.compile(r"^(?!CAST\()[^']*\(|^(current_|local)", re.IGNORECASE)
"""A default that is not a constant, such as `now()`."""
_SAMPLE = 10_000


@dataclass(frozen=True)
class UsersForeignKey:
    """A foreign key to a loaded table that no load made."""

    table: str
    parent: str
    parent_columns: Columns
    follows_updates: bool = False


@dataclass
class StagedTable:
    """A table that was loaded before, with the rows that are to be merged into it."""

    load: TableLoad
    held: HeldTable
    differing: list[str] = field(default_factory=list)
    """The columns that may change in rows that keep their `_key`."""
    has_successors: bool = False
    """Whether any row gets another `_key`."""
    endangered: list[Key] = field(default_factory=list)
    """The unique keys that the merge may break."""


class Database(TableDestination):
    limits: ClassVar[str]
    """The values that this database cannot hold, in words for a message."""
    elsewhere = "add ?schema=NAME to the URL"
    needs_old_rows = False
    users_foreign_keys: Sequence[UsersForeignKey]

    def __init__(self, delivery: Delivery, connection: Any, schema: str) -> None:
        super().__init__(delivery)
        self.connection, self.schema = connection, schema
        self.place = f"the schema {schema!r}"
        self.has_row_count = cache(self.has_row_count)  # type: ignore[method-assign]
        self._alterations = Alterations()
        self.read_tables()

    def read_tables(self) -> None:
        self.owned, self.comments = {}, {}
        for name, comment, columns, types in self.relations():
            self.comments[name] = comment or ""
            if self.comments[name].startswith(self.mark(name)):
                held = HeldTable(Note.find(comment), dict(zip(columns, types, strict=True)))
                self.owned[name] = held
        self.foreign = self.comments.keys() - self.owned.keys()

    @abstractmethod
    def relations(self) -> list[Any]:
        """Lists the name, comment, columns and types of each relation in the schema."""

    @abstractmethod
    def target(self, table: str) -> str:
        """Returns the SQL name of a loaded table."""

    @abstractmethod
    def begin(self, loads: Sequence[TableLoad]) -> None:
        """Makes sure of the schema, and reads the tables' keys."""

    @abstractmethod
    def create(self, table: TargetTable) -> None:
        """Creates a table with no keys."""

    @abstractmethod
    def scratch(self, name: str, columns: Mapping[str, pl.DataType]) -> str:
        """Creates a table that lasts no longer than this load, and returns its SQL name."""

    @abstractmethod
    def copy(self, into: str, rows: pl.DataFrame) -> None: ...

    @abstractmethod
    def alter_columns(self, table: TargetTable, held: HeldTable) -> None:
        """Adds the missing columns and changes types. A new `_key` gets `STAND_IN_KEY`."""

    @abstractmethod
    def unique_keys(self, table: str) -> Sequence[Key]:
        """Returns the primary and unique keys that loads have given a table."""

    @abstractmethod
    def merge(self, staged: Sequence[StagedTable]) -> Mapping[str, int]:
        """Runs the `statements` of each table, and returns how many rows they wrote."""

    @abstractmethod
    def settle_keys(self, tables: Sequence[TargetTable]) -> KeyChoice:
        """Gives the tables the keys that their rows now allow."""

    @abstractmethod
    def comment(self, table: str, text: str, column: str | None = None) -> None: ...

    @abstractmethod
    def storable(self, column: pl.Series) -> pl.Series:
        """Returns the values as they will be stored, or `column` itself if none can change."""

    @abstractmethod
    def default(self, table: str, column: str) -> str | None:
        """Returns the SQL expression of a column's default."""

    def doubtful(self, rows: pl.DataFrame) -> list[pl.Series]:
        """Returns the columns that may have a cell to alter."""
        return [each for each in rows if self.storable(each) is not each]

    def altered(self, column: pl.Series) -> pl.Series:
        return self.storable(column).ne_missing(column)

    def comparable(self, column: str, dtype: pl.DataType) -> str:
        """Returns SQL for a column such that equal values have the same text."""
        return quote(column)

    def analyze(self, table: str, columns: Sequence[str] = ()) -> None:
        """Tells the planner what a table holds."""

    def index(self, table: str, column: str) -> None:
        """Lets the planner look up a scratch table's rows, if it needs that to join them."""

    def differing(self, sql: Merge) -> list[str]:
        """Returns columns that include all those that change in rows which keep their `_key`."""
        return [name for name in sql.written if name != KEY]

    def write(self, loads: Sequence[TableLoad]) -> Mapping[str, int]:
        self._totals: Counter[str] = Counter()
        self._scratch: dict[str, tuple[str, str]] = {}
        self.begin(loads)
        for load in loads:
            self._send(load)
        # Only now, since readers wait from the first change of a column to the end of the load.
        staged = [StagedTable(e, e.held) for e in loads if e.held and e.name in self._scratch]
        for each in staged:
            self.alter_columns(each.load.table, each.held)
            self._examine(each)
        endangered = {each.load.name for each in staged if each.endangered}
        for load in loads:
            if load.name in endangered or self._alterations.counts[load.name]:
                self._refuse_to_confuse_keys(load.table)
        self._totals.update(self.merge(staged))
        keys = self.settle_keys([load.table for load in loads])
        for load in loads:
            self._write_comments(load)
        for key, fault in keys.left_out.items():
            self.delivery.warn(f"left out the {key}: {fault}")
        indexes = sum(key.kind is Kind.INDEX for key in keys.kept)
        self._totals.update(self._alterations.report(self.delivery.warn, self.limits))
        self._totals.update(keys=len(keys.kept) - indexes, indexes=indexes)
        self._totals.update(keys_left_out=len(keys.left_out))
        return self._totals

    def sql_for(self, load: TableLoad) -> Merge:
        staged, gone = self._scratch[load.name]
        return Merge(self.target(load.name), staged, gone, [*load.table.columns], load.abandoned)

    def statements(self, staged: StagedTable) -> Iterator[tuple[str, str]]:
        return self.sql_for(staged.load).statements(staged.differing, staged.has_successors)

    def is_relied_on(self, key: Key) -> bool:
        """Tells whether a user's foreign key points at a unique key."""
        return key.is_unique and any(
            (each.parent, set(each.parent_columns)) == (key.table, set(key.columns))
            for each in self.users_foreign_keys
        )

    def breach(self, key: Key) -> str | None:
        """Says why the loaded rows do not allow a key, if they do not."""
        if key.kind is Kind.INDEX or (key.is_unique and key.columns == BY_KEY):
            return None
        # A key that was left out is tried at each load, and a few rows mostly show its fault.
        sample = key.breaches(lambda name: f"(SELECT * FROM {self.target(name)} LIMIT {_SAMPLE})")
        is_broken = (key.is_unique and self.finds(sample)) or self.finds(key.breaches(self.target))
        return FAULTS[key.kind] if is_broken else None

    def has_row_count(self, table: str, count: int) -> bool:
        return bool(self.run(f"SELECT count(*) FROM {self.target(table)}").fetchall() == [(count,)])

    def distinct(self, table: str, column: str) -> list[Any]:
        query = f"SELECT DISTINCT {quote(column)} FROM {self.target(table)}"
        return [value for (value,) in self.run(query).fetchall()]

    def has_entered_values(self, table: str, column: str, where: str = "true") -> bool:
        default = self.default(table, column) or "NULL"
        if _COMPUTED.search(default):
            return False
        differs = f"CAST({quote(column)} AS text) IS DISTINCT FROM CAST(CAST({default} AS"
        differs += f" {self.owned[table].columns[column]}) AS text)"
        return self.finds(f"SELECT 1 FROM {self.target(table)} WHERE {differs} AND {where}")

    def rename(self, old: str, new: str, columns: Mapping[str, str], note: Note | None) -> None:
        comment = self.mark(new) + self.comments[old].removeprefix(self.mark(old))
        self.alter_names(old, new, columns)
        self.comment(new, note.added_to(comment) if note else comment)
        self.read_tables()

    def alter_names(self, old: str, new: str, columns: Mapping[str, str]) -> None:
        for before, after in columns.items():
            self.run(f"ALTER TABLE {self.target(old)} RENAME {quote(before)} TO {quote(after)}")
        if old != new:
            self.run(f"ALTER TABLE {self.target(old)} RENAME TO {quote(new)}")

    def reclaiming(self, table: str) -> str:
        return f". If only its comment was changed, start that with: {self.mark(table)}"

    def mark(self, table: str) -> str:
        """Returns the start of the comment that marks a table as loaded from this spec."""
        return f"Treespec loads {quote(table)} from the spec {quote(self.spec_name)}."

    def run(self, sql: str) -> Any:
        return self.connection.execute(sql)

    def query(self, sql: str, *parameters: object) -> list[Any]:
        return list(self.connection.execute(sql, parameters).fetchall())

    def finds(self, query: str) -> bool:
        # Not EXISTS or LIMIT: a plan that counts on an early match is slow when there is none.
        return bool(self.run(f"SELECT count(*) FROM ({query}) found").fetchall()[0][0])

    def _write_comments(self, load: TableLoad) -> None:
        """A column's comment is written only when its description changes, so a user's can stay."""
        info = self.delivery.snapshot.catalog.get(load.table.source or "")
        texts, marks = info.column_descriptions if info else {}, []
        earlier = load.held.note.described if load.held and load.held.note else ()
        for column, name in load.table.taken.items():
            own = column_mark(column)
            if text := texts.get(name):
                marks.append(own + digest(text, 6))
                if marks[-1] not in earlier:
                    self.comment(load.name, text, column)
            elif any(mark.startswith(own) for mark in earlier):
                self.comment(load.name, "", column)
        before = self.comments[load.name] if load.held else self.mark(load.name)
        note = replace(load.note, described=marks)
        comment = note.added_to(before, info.description if info else None)
        if comment != before:
            self.comment(load.name, comment)

    def commented(self, table: str, column: str | None) -> str:
        """Returns the SQL for what a comment is on."""
        target = self.target(table)
        return f"TABLE {target}" if column is None else f"COLUMN {target}.{quote(column)}"

    def _send(self, load: TableLoad) -> None:
        """Copies a new table's rows straight into it, and stages those of any other."""
        table = load.table
        if not load.held:
            self.create(table)
            self._totals[INSERTED] += self._stream(table, table.pieces(), self.target(table.name))
            self.analyze(self.target(table.name))
        elif load.is_compared or load.changes is not None:
            name = digest(f"{self.schema} {table.name}", 16)
            staged = self.scratch(f"treespec_staged_{name}", table.columns)
            pairs = {KEY: pl.String(), "successor": pl.String()}
            gone = self.scratch(f"treespec_gone_{name}", pairs)
            for column in pairs:
                self.index(gone, column)
            self._scratch[table.name] = staged, gone
            if load.changes is None:
                self._stream(table, table.pieces(), staged)
            else:
                live = [rows.filter(~IS_DELETED).drop(CHANGE) for rows in load.changes]
                self._stream(table, live, staged)
                pair = pl.col(KEY), pl.lit(None, pl.String).alias("successor")
                self._stream(table, [r.filter(IS_DELETED).select(pair) for r in load.changes], gone)
            self.analyze(staged, sorted(table.key_columns))

    def _stream(self, table: TargetTable, rows: Pieces, into: str) -> int:
        reader = FrameReader(self.delivery, rows)
        write = partial(self._write_batch, table.name, into)
        counts = Writer(self.delivery, self.delivery.task, reader, write=write).run(self.batch_size)
        self._totals["rows_read"] += counts.get("rows_read", 0)
        return counts.get("rows_read", 0)

    def _write_batch(self, table: str, into: str, rows: pl.DataFrame) -> Mapping[str, int]:
        self._alterations.note(table, rows, {c.name: self.altered(c) for c in self.doubtful(rows)})
        self.copy(into, rows)
        return {"rows_written": len(rows)}

    def _refuse_to_confuse_keys(self, table: TargetTable) -> None:
        for name in (name for name in table.key_columns if not name.startswith("_")):
            values = table.rows.select(name).unique().collect(engine="streaming").to_series()
            if self.storable(values).n_unique() < len(values):
                raise LoadError(
                    f"different values of the key {name!r} in table {table.name!r} would become"
                    f" one, since {self.limits}; correct the source, or load another kind of"
                    " database"
                )

    def _examine(self, staged: StagedTable) -> None:
        """Works out what a merge will do, before it writes."""
        load, sql = staged.load, self.sql_for(staged.load)
        if load.is_compared:
            self.run(sql.find_gone())
        self.analyze(sql.gone)
        if self.finds(f"SELECT 1 FROM {sql.gone} LIMIT 1"):
            self._find_successors(staged)
        staged.differing = self.differing(sql)
        staged.endangered = [
            key
            for key in self.unique_keys(load.name)
            if key.columns != BY_KEY
            and (set(key.columns) - set(sql.columns) or self.finds(sql.collisions(key)))
        ]

    def _find_successors(self, staged: StagedTable) -> None:
        """Finds the rows that only get another `_key`, so that what users hung on them stays."""
        table, held, sql = staged.load.table, staged.held, self.sql_for(staged.load)
        if any(
            (each.parent, each.parent_columns, each.follows_updates) == (table.name, BY_KEY, False)
            for each in self.users_foreign_keys
        ):
            return
        shared = [name for name in table.columns if name in held.columns]
        ways = [key.columns for key in self.unique_keys(table.name) if key.columns in table.keys]
        if KEY not in held.columns:
            place = tuple(name for name in (FILE, LINE) if name in shared)
            ways += [(*(name for name in shared if name[0] != "_"), *place), (ID, *place)]
        for columns in ways:
            if columns and set(columns) <= set(shared) - {KEY}:
                values = [self.comparable(name, table.columns[name]) for name in columns]
                self.run(sql.find_successors(values, ID if ID in shared else KEY))
                self.analyze(sql.gone)
        staged.has_successors = self.finds(f"SELECT 1 FROM {sql.gone} WHERE successor IS NOT NULL")
        if KEY not in held.columns and not self.delivery.replace:
            unpaired = f"{KEY} IN (SELECT {KEY} FROM {sql.gone} WHERE successor IS NULL)"
            for column in held.columns.keys() - held.loaded_columns - table.columns.keys():
                if self.has_entered_values(table.name, column, unpaired):
                    raise LoadError(
                        f"your column {quote(column)} of {quote(table.name)} would lose its values"
                        " in rows that were loaded without a _key and match none of the store's."
                        f" Copy those that you need, and {OVERRIDE}"
                    )
