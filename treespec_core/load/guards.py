"""Refuses a load that would overwrite data which did not come from this store."""

from collections.abc import Iterator, Sequence

from treespec_core.load.address import LoadError
from treespec_core.load.database import Database, Existing
from treespec_core.load.identifiers import quote
from treespec_core.load.provenance import OVERRIDE, Provenance
from treespec_core.load.sql_tables import SqlTable
from treespec_core.load.table_comments import Note, column_mark
from treespec_core.spec.columns import FILE


def refuse_another_store(database: Database, tables: Sequence[SqlTable], ours: Provenance) -> None:
    notes = (Note.find(database.existing[name].comment) for name in database.owned)
    marks = [mark for note in notes if note for mark in note.source]
    if ours.continues(marks):
        return
    files = {
        name: database.distinct(name, FILE)
        for name in database.owned
        if FILE in database.existing[name].columns
    }
    # Version 0.1.0 left no marks, so only the rows can say where they came from.
    if not marks and any(ours.keys.intersection(files.get(each.name, ())) for each in tables):
        return
    if any(files.values()):
        raise LoadError(
            f"the tables of the spec {database.spec!r} in the schema {database.schema!r} came from"
            " another store, and this one has no file in common with it. Check the store's folder."
            " To keep both, add ?schema=NAME to the URL; to replace those tables,"
            f" {OVERRIDE}"
        )


def refuse_to_clear_users_columns(database: Database, tables: Sequence[SqlTable]) -> None:
    loaded = {table.name: set(map(column_mark, table.columns)) for table in tables}
    for name in database.owned:
        for column in _not_loaded_before(database.existing[name], loaded.get(name, set())):
            if database.has_entered_values(name, column):
                raise LoadError(
                    f"your column {quote(column)} of {quote(name)} would lose its values, since a"
                    f" load replaces all rows. Keep them in a table of your own, or {OVERRIDE}"
                )


def _not_loaded_before(table: Existing, loaded_now: set[str]) -> Iterator[str]:
    names = list(table.columns)
    if note := Note.find(table.comment):
        return (name for name in names if column_mark(name) not in note.columns)
    # Version 0.1.0 left no note. A user's column comes after all those that the table began with.
    last = max((place for place, name in enumerate(names) if name[0] == "_"), default=-1)
    return (name for name in names[last + 1 :] if column_mark(name) not in loaded_now)
