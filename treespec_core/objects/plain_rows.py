"""Tables as lists of dicts, in which values link the rows wherever they can."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from typing import Any

from treespec_core.errors import TreespecError, suggest
from treespec_core.spec.columns import ID, MEMBER, PARENT_ID, PARENT_TABLE
from treespec_core.spec.hooks import Row
from treespec_core.spec.schema import Link, Schema

Tables = dict[str, list[Row]]


def key_of(row: Row, columns: Sequence[str]) -> tuple[Hashable, ...]:
    return tuple(_hashable(row.get(name)) for name in columns)


def _hashable(value: Any) -> Hashable:
    try:
        hash(value)
    except TypeError:
        return ("repr", repr(value))
    return value if value == value else ("repr", repr(value))


def check_table_names(unknown: Sequence[str], unnamed: Sequence[str]) -> None:
    """An empty table may be left out. But beside one that nothing names, it is a misspelling."""
    if unknown and unnamed:
        raise TreespecError(f"there is no table {unknown[0]!r}{suggest(unknown[0], unnamed)}")


class ParentFinder:
    """The rows that a child row's values could belong to."""

    def __init__(self, schema: Schema, tables: Mapping[str, Sequence[Row]], link: Link) -> None:
        self._parents = tables.get(link.parent, ())
        self._join = link.join_key
        shared = [*schema.spec.meta.propagate_keys, *schema.spec.batching.source_columns]
        self._hints = [name for name in shared if any(name in row for row in self._parents)]
        self._index = cache(self._index_by)

    def __call__(self, row: Row) -> list[Row]:
        """Propagated keys and source columns decide between rows that the join key leaves."""
        found = self._matching(row, self._join)
        if len(found) > 1:
            hints = {name: name for name in self._hints if name in row}
            return self._matching(row, hints | self._join) or found
        return found

    def _matching(self, row: Row, columns: Mapping[str, str]) -> list[Row]:
        return self._index(tuple(columns.values())).get(key_of(row, list(columns)), [])

    def _index_by(self, columns: tuple[str, ...]) -> dict[Hashable, list[Row]]:
        index: dict[Hashable, list[Row]] = {}
        for parent in self._parents:
            index.setdefault(key_of(parent, columns), []).append(parent)
        return index


def without_needless_lineage(schema: Schema, tables: Tables) -> Tables:
    """The rows come with ids, and keep them only where values would not find the same parents."""
    keep: dict[str, set[str]] = {name: set() for name in schema.tables}
    for name, table in schema.tables.items():
        is_simple = len(table.up) == 1 and not table.is_root
        if table.up and not (is_simple and _values_link(schema, tables, table.up[0])):
            keep[name] |= {PARENT_ID, PARENT_TABLE, MEMBER} & set(table.bookkeeping)
            for parent in table.parents:
                keep[parent].add(ID)
    for name, kept in keep.items():
        needless = {ID, PARENT_ID, PARENT_TABLE, MEMBER} - kept
        tables[name] = [{k: v for k, v in row.items() if k not in needless} for row in tables[name]]
    return tables


def _values_link(schema: Schema, tables: Tables, link: Link) -> bool:
    find, ids = ParentFinder(schema, tables, link), {row[ID] for row in tables[link.parent]}
    return all(
        [parent[ID] for parent in find(row)] == [row[PARENT_ID]]
        for row in tables[link.table]
        if row[PARENT_ID] in ids
    )
