"""Splits a table whose rows do not fit PostgreSQL's page into parts, under a view of its name."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count, takewhile

from psycopg import sql

from treespec_core.load.address import LoadError
from treespec_core.load.change_frames import BATCH_SIZE, batches_of
from treespec_core.load.databases.database import Database
from treespec_core.load.databases.postgres_types import COLUMNS_THAT_FIT, rows_fit
from treespec_core.load.identifiers import quote
from treespec_core.load.target_tables import BY_KEY, Join, TargetTable
from treespec_core.spec.columns import KEY

_MAX_COLUMNS = 1600

_VIEWS_ON = """
    SELECT DISTINCT format('CREATE OR REPLACE VIEW %%s %%s AS %%s', c.oid::regclass,
        'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(c.oid))
    FROM pg_depend JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND objid = r.oid
        JOIN pg_class c ON c.oid = ev_class
    WHERE refobjid = %s::regclass AND relkind = 'v'"""

_COLUMNS_IN_USE = """
    SELECT attname FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
    WHERE refobjid = %s::regclass AND classid != 'pg_rewrite'::regclass"""

# A view would show its readers the rows that a policy hides from them.
_READERS = """
    SELECT CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    FROM pg_class, aclexplode(relacl)
    WHERE oid = to_regclass(%s) AND privilege_type = 'SELECT' AND NOT relrowsecurity"""


@dataclass
class _Whole:
    table: TargetTable
    parts: list[TargetTable] = field(default_factory=list)
    readers: list[str] = field(default_factory=list)
    users_views: list[str] = field(default_factory=list)
    """The statements that make anew the views on the table, if it is split only now."""


class WideTables:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._wholes: dict[str, _Whole] = {}

    def split(self, tables: list[TargetTable]) -> list[TargetTable]:
        for table in tables:
            if len(table.columns) > _MAX_COLUMNS:
                raise LoadError(
                    f"table {table.name!r} has {len(table.columns)} columns, and PostgreSQL allows"
                    f" {_MAX_COLUMNS}; list fewer fields in its node, or load DuckDB"
                )
        names = {table.name for table in tables}
        for table in tables:
            first = self._part_name(table.name, 1)
            is_split = first in self._database.owned and first not in names
            if is_split or not _fits(table):
                self._wholes[table.name] = whole = self._divide(table)
                for name in names & {part.name for part in whole.parts}:
                    raise LoadError(
                        f"{table.name!r} needs the name {name!r} for a part; rename one"
                    )
        firsts = {name: whole.parts[0].name for name, whole in self._wholes.items()}
        return [
            replace(
                part, joins=[replace(j, parent=firsts.get(j.parent, j.parent)) for j in part.joins]
            )
            for table in tables
            for part in (self._wholes[table.name].parts if table.name in firsts else [table])
        ]

    def parts_of(self, table: str) -> list[str]:
        names = (self._part_name(table, number) for number in count(1))
        return list(takewhile(self._database.owned.__contains__, names))

    def rename_view(self, old: str, new: str, columns: Mapping[str, str]) -> list[tuple[str, str]]:
        """Returns the old and the new name of each part."""
        database = self._database
        if old in database.foreign and self._is_own_view(old):
            rest = database.comments[old].removeprefix(self._view_mark(old))
            database.alter_names(old, new, columns)
            self._comment_on_view(new, self._view_mark(new) + rest)
        return [(part, self._part_name(new, n)) for n, part in enumerate(self.parts_of(old), 1)]

    def drop_view_of(self, part: str) -> None:
        """Drops the view over a part, so that a column can change its type."""
        for name, whole in self._wholes.items():
            if any(each.name == part for each in whole.parts):
                self._database.run(f"DROP VIEW IF EXISTS {self._database.target(name)}")

    def renew_views(self) -> None:
        if self._wholes:
            relations = {name: columns for name, _, columns, _ in self._database.relations()}
            for whole in self._wholes.values():
                self._renew_view(whole, relations)

    def _part_name(self, table: str, number: int) -> str:
        [name] = self._database.table_naming.fit([f"{table}_part{number}"]).values()
        return name

    def _divide(self, table: TargetTable) -> _Whole:
        """Shares out the columns. One that is in a part stays there."""
        database, target = self._database, self._database.target(table.name)
        whole = _Whole(table, readers=[name for (name,) in database.query(_READERS, target)])
        held = [database.owned[name].columns for name in self.parts_of(table.name)]
        groups = [[name for name in table.columns if name in columns] for columns in held]
        if not groups:
            needed = table.key_columns | {name for name in table.columns if name.startswith("_")}
            if table.name in database.owned:
                needed |= {name for (name,) in database.query(_COLUMNS_IN_USE, target)}
                self._make_first_part(whole)
            groups = [[name for name in table.columns if name in needed]]
        if table.name in database.foreign and not self._is_own_view(table.name):
            whole.parts = [table]
            return whole
        placed = {name for group in groups for name in group}
        for name in table.columns:
            if name not in placed:
                if len(groups[-1]) >= COLUMNS_THAT_FIT:
                    groups.append([KEY])
                groups[-1].append(name)
        for number, group in enumerate(groups, 1):
            taken = {name: table.taken[name] for name in group}
            part = replace(table, name=self._part_name(table.name, number), taken=taken)
            if whole.parts:
                part = replace(part, keys=[BY_KEY], joins=[Join(BY_KEY, table.name, BY_KEY)])
            whole.parts.append(part)
        return whole

    def _make_first_part(self, whole: _Whole) -> None:
        """Renames a loaded table, which keeps all that users have put on it."""
        database, name = self._database, whole.table.name
        whole.users_views = [view for (view,) in database.query(_VIEWS_ON, database.target(name))]
        database.rename(name, self._part_name(name, 1), {}, None)

    def _view_mark(self, name: str) -> str:
        return f"Treespec joins the parts of {quote(name)}, which is too wide for one table."

    def _comment_on_view(self, name: str, text: str) -> None:
        literal = sql.Literal(text).as_string(self._database.connection)
        self._database.run(f"COMMENT ON VIEW {self._database.target(name)} IS {literal}")

    def _is_own_view(self, name: str) -> bool:
        return self._database.comments[name].startswith(self._view_mark(name))

    def _renew_view(self, whole: _Whole, relations: Mapping[str, list[str]]) -> None:
        database, name = self._database, whole.table.name
        parts = [part.name for part in whole.parts]
        part_of = {column: part for part in reversed(parts) for column in relations[part]}
        part_of |= {column: part.name for part in reversed(whole.parts) for column in part.columns}
        shown = list(dict.fromkeys([*relations.get(name, []), *whole.table.columns, *part_of]))
        if shown == relations.get(name):
            return
        view, (first, *others) = database.target(name), map(database.target, parts)
        columns = ", ".join(f"{database.target(part_of[c])}.{quote(c)}" for c in shown)
        joins = "".join(f" LEFT JOIN {other} ON {other}.{KEY} = {first}.{KEY}" for other in others)
        database.run(f"CREATE OR REPLACE VIEW {view} AS SELECT {columns} FROM {first}{joins}")
        if name not in relations:
            self._comment_on_view(name, self._view_mark(name))
            for reader in whole.readers:
                database.run(f"GRANT SELECT ON {view} TO {reader}")
            database.delivery.warn(
                f"the rows of {name!r} are too wide for PostgreSQL, so it is a view of the tables"
                f" {', '.join(map(repr, parts))}"
            )
        for statement in whole.users_views:
            database.run(statement)
        for column in relations[parts[0]]:
            if part_of[column] != parts[0]:
                database.run(f"ALTER TABLE {first} DROP {quote(column)}")


def _fits(table: TargetTable) -> bool:
    return len(table.columns) <= COLUMNS_THAT_FIT or all(
        map(rows_fit, batches_of(table.pieces(), BATCH_SIZE))
    )
