"""The index of one rule's copies and deletion notices, from which the winners are chosen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from treespec_core.combine.align import Frames, no_rows
from treespec_core.combine.combined_tables import Combiner
from treespec_core.combine.copies import INTO, Copies, has_key, judge, without_rejected_keys
from treespec_core.combine.descend import RowsByTable
from treespec_core.combine.membership import among
from treespec_core.combine.row_keys import IDENTITY, owner_of, record_key, with_identity
from treespec_core.flatten.results import Flattened
from treespec_core.spec.columns import FILE, ID, KEY, LINE, OWNER, PARENT_KEY, POSITION
from treespec_core.spec.models import DedupConfig
from treespec_core.spec.schema import Schema, Table
from treespec_core.store.stored_tables import ROW, StoredTables, file_of
from treespec_core.store.table_update import TableUpdate

WEIGHT = "_weight"
"""A column with the bytes of source that a copy stands for."""

_RECORDS_JUDGED_AT_ONCE = 100_000
_BRIEF = (ROW, OWNER, FILE, ID, WEIGHT)


@dataclass
class Scope:
    """The stored rows that a combine replaces: some files' own, and those of some records."""

    files: list[str]
    owners: list[pl.Series] = field(default_factory=list)
    files_of_owners: set[str] = field(default_factory=set)

    def rows(self, stored: StoredTables, table: str, columns: pl.Schema) -> pl.LazyFrame | None:
        has_owners = OWNER in columns and self.owners
        keys = sorted({*self.files, *self.files_of_owners}) if has_owners else self.files
        if not (file := file_of(columns)) or (rows := stored.of_files(table, keys)) is None:
            return None
        wanted = pl.col(file).is_in(self.files)
        if has_owners:
            wanted |= pl.col(OWNER).is_in(pl.concat(self.owners).implode())
        return rows.filter(pl.col(file).is_between(pl.lit(keys[0]), pl.lit(keys[-1])), wanted)


class CopyIndex:
    def __init__(self, combiner: Combiner, rule: DedupConfig, update: TableUpdate) -> None:
        self._schema, self.rule, self._update = combiner.schema, rule, update
        self.table = self._schema.table_of(rule)
        self._copies, self._notices = _table_names(self.table)
        entries = index_entries(combiner.scanned(no_rows), rule, {}, [])
        self.tables = {name: frame.collect() for name, frame in entries.items()}
        """The stored tables that make up the index, with no rows."""
        self.only_winners_matter = rule.cascade and rule.children == "replace" and not rule.history
        self.deleted = 0
        """How many more copies than before a notice has deleted."""
        self.keyless = 0

    def judged(self, scope: Scope, is_stored: bool) -> Iterator[pl.DataFrame]:
        """Yields in brief the copies whose rows are to be read, and widens the scope to match."""
        update, is_stale = self._update, pl.col(FILE).is_in(scope.files)
        old = {name: update.before.unordered(name) for name in self.tables if is_stored}
        new = {name: rows for name in self.tables if (rows := update.added(name)) is not None}
        touched = [rows.select(OWNER).collect() for rows in new.values()]
        for name, rows in old.items() if scope.files else ():
            gone = rows.filter(is_stale).select(ROW, OWNER).collect()
            update.remove(name, gone[ROW])
            touched.append(gone.select(OWNER))
        for owners in _in_lots(pl.concat(touched)[OWNER].unique()) if touched else ():
            was = {name: self._entries_of(owners, name, old) for name in self.tables}
            now = {
                name: pl.concat([rows.filter(~is_stale), self._entries_of(owners, name, new)])
                for name, rows in was.items()
            }
            yield self._to_read(scope, self._judge(was, -1), self._judge(now, 1))

    def _entries_of(
        self, owners: pl.Series, name: str, found: dict[str, pl.LazyFrame]
    ) -> pl.DataFrame:
        none = self.tables[name].lazy().with_columns(pl.lit(0, pl.Int64).alias(ROW))
        # Judging needs no keys, and they take as long to read as all the rest.
        entries = found.get(name, none).drop(KEY, PARENT_KEY, POSITION, strict=False)
        return among(entries, owners).collect()

    def _judge(self, entries: RowsByTable, sign: int) -> pl.DataFrame:
        """Returns the copies that matter, and counts the others with this sign."""
        if (copies := entries[self._copies]).height:
            notices = entries[self._notices].lazy() if self.rule.deletes else None
            zone = self._schema.spec.meta.timezone
            judged = judge(copies.lazy(), notices, self.rule, self.table.name, zone)
            self.deleted += sign * judged[INTO].null_count()
            self.keyless += sign * copies.filter(~has_key(self.rule.key)).height
            if self.only_winners_matter:
                winners = judged[ID].filter(judged[INTO] == judged[ID])
                copies = among(copies.lazy().select(_BRIEF), winners).collect()
        return copies.select(_BRIEF)

    def _to_read(self, scope: Scope, was: pl.DataFrame, now: pl.DataFrame) -> pl.DataFrame:
        if self.only_winners_matter and was.height:
            changed = pl.concat([was, now]).filter(pl.col(ROW).is_unique())[OWNER].implode()
            was, now = (each.filter(pl.col(OWNER).is_in(changed)) for each in (was, now))
        if was.height:
            scope.owners.append(was[OWNER].unique())
            scope.files_of_owners.update(was[FILE].unique())
        return now

    def heads(self, stored: StoredTables, brief: pl.DataFrame) -> pl.DataFrame:
        """Returns the whole entries of some copies."""
        entries = stored.of_files(self._copies, brief[FILE].unique().sort().to_list())
        assert entries is not None
        near = entries.filter(pl.col(ROW).is_between(brief[ROW].min(), brief[ROW].max()))
        return among(near, brief[ROW]).collect()

    def notices(self, stored: StoredTables, owners: pl.Series) -> pl.DataFrame | None:
        if not (self.rule.deletes and self._notices in stored.files.parts):
            return None
        return among(stored.unordered(self._notices), owners).collect()


def index_entries(
    copies: Copies, rule: DedupConfig, found: RowsByTable, files: Sequence[Flattened]
) -> Frames:
    """Returns what some files add to the tables of a rule's index. With no file, their columns."""
    table, entries = copies.schema.table_of(rule), {}
    of_copies, of_notices = _table_names(table)
    if table.name in found or not files:
        rows = with_identity(copies.frames[table.name], table, found.get(table.name))
        rows = without_rejected_keys(rows, table, rule.key)
        columns = [*head_columns(copies.schema, table, rows), LINE, *rule.key, *rule.order_by]
        shares = {file.key: file.content_size / file.rows.get(table.name, 1) for file in files}
        weight = pl.col(FILE).replace_strict(shares, default=0, return_dtype=pl.Float64)
        entries[of_copies] = rows.select(*dict.fromkeys(columns), weight.alias(WEIGHT))
    if (deletes := rule.deletes) and (deletes.table in found or not files):
        notices = copies.notices(rule)
        assert notices is not None
        owner = owner_of(record_key(table, deletes.key, notices.collect_schema()))
        columns = [ID, FILE, LINE, *deletes.key, *deletes.order_by]
        entries[of_notices] = notices.select(*dict.fromkeys(columns), owner)
    return entries


def _table_names(records: Table) -> tuple[str, str]:
    return f"_copies of {records.name}", f"_notices of {records.name}"


def head_columns(schema: Schema, table: Table, rows: pl.LazyFrame) -> list[str]:
    """Returns what a row has from above, so that its ancestors need not be read again."""
    present = rows.collect_schema()
    return [name for name in (FILE, *IDENTITY, *schema.copied_columns(table)) if name in present]


def _in_lots(owners: pl.Series) -> Iterator[pl.Series]:
    count = len(owners) // _RECORDS_JUDGED_AT_ONCE + 1
    return (owners.filter(owners % count == at) for at in range(count))
