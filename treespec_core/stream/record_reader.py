"""The link that reads whole records: rows with all that is below them."""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterator, Mapping
from typing import Any

import polars as pl

from treespec_core.errors import TreespecError, suggest
from treespec_core.spec import columns as own
from treespec_core.spec.schema import Schema, Table
from treespec_core.stream.chain import BatchProcessor, BatchResults, Context, Task
from treespec_core.stream.table_reader import TableSource, in_batches

Record = dict[str, Any]

_Level = Mapping[str, Mapping[int, Record]]
"""The rows at one depth of a batch of records, by table and `_id`."""


def record_table(schema: Schema, name: str | None = None) -> Table:
    """Returns the table of records: the one named, else the deduplicated one, else the root's."""
    if name is not None:
        if name not in schema.tables:
            raise TreespecError(f"the spec has no table {name!r}{suggest(name, schema.tables)}")
        return schema.tables[name]
    tables = [schema.table_of(rule) for rule in schema.spec.batching.rules] or [schema.root]
    if len(tables) > 1:
        names = " or ".join(f"table={table.name}" for table in tables)
        raise TreespecError(f"the spec has several kinds of record; choose with {names}")
    return tables[0]


def names_in_record(table: Table, columns: Collection[str]) -> dict[str, str]:
    """Maps each data column to its key in a record. One named like a member gets a `_` added."""
    members = {link.member for link in table.down}
    taken = {*members, *columns}
    names = {column: column for column in columns if not column.startswith("_")}
    for column in sorted(members & names.keys()):
        while names[column] in taken:
            names[column] += "_"
        taken.add(names[column])
    return names


def family_of(value: Record | list[Record] | None) -> list[Record]:
    """Returns a member's children as a list, whatever its cardinality."""
    return [value] if isinstance(value, dict) else value or []


class RecordReader(BatchProcessor):
    """Yields lists of whole records: dicts with their children nested under each member's name.

    The record itself also has its `_id`, `_file` and `_line`. To read only some records, pass
    their `rows` of the table.
    """

    def __init__(
        self,
        context: Context,
        task: Task | None = None,
        *,
        table: str | None = None,
        rows: pl.LazyFrame | None = None,
    ) -> None:
        super().__init__(context, task)
        snapshot: TableSource = context.snapshot
        self._schema = Schema(snapshot.spec)
        self._tables = snapshot.tables()
        self._top = record_table(self._schema, table)
        self._rows = self._tables[self._top.name] if rows is None else rows

    def get_batch(self, max_batch_size: int) -> Generator[BatchResults, None, None]:
        top = self._cells(self._top, self._rows, own.ID, own.FILE, own.LINE)
        for rows in in_batches(top, max_batch_size):
            records = rows.to_dicts()
            level: _Level = {self._top.name: dict(zip(rows[own.ID], records, strict=True))}
            while level:
                level = self._add_children(level)
            yield self.report(BatchResults(records, {"records_read": len(rows)}, len(rows)))

    def _cells(self, table: Table, rows: pl.LazyFrame, *bookkeeping: str) -> pl.LazyFrame:
        columns = rows.collect_schema().names()
        names = names_in_record(table, columns) | {name: name for name in bookkeeping}
        # By position, since Polars reads names such as `*` as patterns.
        return rows.select(pl.nth(n).alias(names[c]) for n, c in enumerate(columns) if c in names)

    def _add_children(self, level: _Level) -> _Level:
        """Attaches each row's children and returns them. Each child table is read once."""
        links = [link for name in level for link in self._schema.tables[name].down]
        families: defaultdict[tuple[str, str, int], list[Record]] = defaultdict(list)
        below: defaultdict[str, dict[int, Record]] = defaultdict(dict)
        for name in {link.table for link in links}:
            for place, child in self._children(self._schema.tables[name], level):
                families[place].append(child)
                below[name][child.pop(own.ID)] = child
        for link in links:
            for parent_id, parent in level[link.parent].items():
                family = families.get((link.parent, link.member, parent_id), [])
                fits_one = not link.many and len(family) <= 1
                parent[link.member] = next(iter(family), None) if fits_one else family
        return below

    def _children(
        self, table: Table, level: _Level
    ) -> Iterator[tuple[tuple[str, str, int], Record]]:
        """Yields (parent table, member, parent `_id`) and each row whose parent is in `level`."""
        members = {link.parent: link.member for link in table.up}
        parent_ids = [id_ for parent in table.parents for id_ in level.get(parent, ())]
        links = own.ID, own.PARENT_ID, own.PARENT_TABLE, own.MEMBER
        rows = self._cells(table, self._tables[table.name], *links)
        for child in rows.filter(pl.col(own.PARENT_ID).is_in(parent_ids)).collect().to_dicts():
            parent = child.pop(own.PARENT_TABLE, table.up[0].parent)
            member, parent_id = child.pop(own.MEMBER, members[parent]), child.pop(own.PARENT_ID)
            if parent_id in level.get(parent, ()):
                yield (parent, member, parent_id), child
