"""The steps of a load that PostgreSQL and DuckDB share."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from operator import methodcaller

from treespec_core.load.address import LoadError
from treespec_core.load.alterations import report_alterations
from treespec_core.load.constraints import Kind
from treespec_core.load.database import Database
from treespec_core.load.delivery import LoadContext
from treespec_core.load.guards import refuse_another_store, refuse_to_clear_users_columns
from treespec_core.load.sql_tables import SqlTable, describe
from treespec_core.load.table_comments import Note, column_mark
from treespec_core.spec.columns import REPORT_SCHEMAS
from treespec_core.stream import TableReader, Transformer, Writer
from treespec_core.stream.chain import Task

BATCH_SIZE = 50_000


def deliver(
    database: Database, context: LoadContext, task: Task | None, batch_size: int | None
) -> dict[str, int]:
    """Streams each table of the context's snapshot into the database, and publishes them."""
    tables = describe(context.snapshot)
    names = _table_names(database, tables)
    columns = {table.name: database.naming.fit(table.columns) for table in tables}
    targets = [table.renamed(names, columns) for table in tables]
    if not context.replace:
        refuse_another_store(database, targets, context.provenance)
        refuse_to_clear_users_columns(database, targets)
    for step in context.snapshot.steps_without_result():
        context.warn(f"the step {step!r} has no result, so none of its rows are in the database")
    totals: Counter[str] = Counter(tables=len(tables), rows_read=0, rows_written=0)
    for table, target in zip(tables, targets, strict=True):
        renames = columns[table.name]
        for old, new in [(table.name, target.name), *renames.items()]:
            if old != new:
                context.warn(f"table {table.name!r}: the name {old!r} is loaded as {new!r}")
        database.stage(target)
        reader = TableReader(context, table=table.name, columns=list(table.columns))
        renamer = Transformer(context, None, reader, transform=methodcaller("rename", renames))
        writer = Writer(context, task, renamer, write=partial(database.write, target))
        counts = writer.run(batch_size or BATCH_SIZE)
        if altered := counts.get("cells_altered"):
            report_alterations(database, context, table, altered)
        totals.update(counts)
    keys = database.publish(targets)
    _leave_notes(database, targets, context.provenance.marks())
    for key, fault in keys.left_out.items():
        context.warn(f"left out the {key}: {fault}")
    indexes = sum(key.kind is Kind.INDEX for key in keys.kept)
    totals.update(keys=len(keys.kept) - indexes, indexes=indexes, keys_left_out=len(keys.left_out))
    return dict(totals)


def _leave_notes(database: Database, tables: Sequence[SqlTable], source: Sequence[str]) -> None:
    notes = {name: Note([]) for name in database.owned}
    for table in tables:
        filled = [column_mark(name) for name in table.columns]
        notes[table.name] = Note(filled, source if table is tables[0] else ())
    for name, note in notes.items():
        before = database.existing[name].comment if name in database.owned else None
        if (comment := note.added_to(before or database.mark(name))) != before:
            database.comment(name, comment)


def _table_names(database: Database, tables: Sequence[SqlTable]) -> dict[str, str]:
    """Maps each table to its name in the database. Raises if another table has that name."""
    fold = database.naming.fold
    foreign = {fold(name) for name in database.existing if name not in database.owned}
    wanted = {table.name: table.name for table in tables}
    # Any spec may have these tables, and several specs may share a schema.
    for name in wanted.keys() & REPORT_SCHEMAS.keys():
        if name in foreign or f"{name}_{database.spec}" in database.owned:
            wanted[name] = f"{name}_{database.spec}"
    fitted = database.naming.fit(wanted.values())
    for name in fitted.values():
        if fold(name) in foreign:
            raise LoadError(
                f"the schema {database.schema!r} already has {name!r}, which the spec"
                f" {database.spec!r} did not load; rename or drop it, or add ?schema=NAME to the"
                " URL to load somewhere else. If only its comment was changed, start that with:"
                f" {database.mark(name)}"
            )
    owned = {fold(name): name for name in database.owned}
    return {name: owned.get(fold(fitted[form]), fitted[form]) for name, form in wanted.items()}
