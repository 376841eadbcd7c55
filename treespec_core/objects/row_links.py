"""Which plain row is whose parent: by `_parent_id` if the child has one, and else by values."""

import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from treespec_core.errors import TreespecError
from treespec_core.objects.plain_rows import Tables, check_table_names, key_of
from treespec_core.spec.columns import ID, MEMBER, PARENT_ID, PARENT_TABLE, REPORT_SCHEMAS
from treespec_core.spec.hooks import Row
from treespec_core.spec.schema import Link, Schema, Table


@dataclass
class LinkedRow:
    row: Row
    children: dict[str, list["LinkedRow"]] = field(default_factory=dict)
    """The rows directly below it, by member."""


def link_rows(schema: Schema, tables: Mapping[str, Sequence[Row]]) -> list[LinkedRow]:
    """Returns the root rows with their descendants, and warns of rows that are in no tree."""
    given = [name for name in tables if name not in (*schema.published_tables, *REPORT_SCHEMAS)]
    check_table_names(given, [name for name in schema.tables if name not in tables])
    linked = {id(row): LinkedRow(row) for name in schema.tables for row in tables.get(name, ())}
    # With no cascade, a winner has its own children first, and then those of its losing copies.
    adopting = {schema.table_of(r).name for r in schema.spec.batching.rules if not r.cascade}
    roots = []
    for table in schema.tables.values():
        orphans = surplus = 0
        for row, candidates in _candidates(schema, tables, table):
            if table.is_root and row.get(PARENT_ID) is None:
                roots.append(linked[id(row)])
            elif len(candidates) > 1:
                raise TreespecError(
                    f"a row of {table.name} could belong to {len(candidates)} parents: {row}; "
                    "give the child a join_key whose values tell the parents apart"
                )
            elif candidates:
                link, parent = candidates[0]
                siblings = linked[id(parent)].children.setdefault(link.member, [])
                if siblings and not link.many and link.parent in adopting:
                    surplus += 1
                else:
                    siblings.append(linked[id(row)])
            else:
                orphans += 1
        if orphans:
            warnings.warn(f"{orphans} rows of {table.name} have no parent", stacklevel=3)
        if surplus:
            warnings.warn(
                f"{surplus} rows of {table.name} are in no tree: they come from losing copies, and "
                "their member has cardinality one; set cascade: true to drop them",
                stacklevel=3,
            )
    return roots


def _candidates(
    schema: Schema, tables: Mapping[str, Sequence[Row]], table: Table
) -> Iterator[tuple[Row, list[tuple[Link, Row]]]]:
    """Yields each row of the table with its possible parents."""
    finders = {link: ParentFinder(schema, tables, link) for link in table.up}
    by_id = {name: {r[ID]: r for r in tables.get(name, ()) if ID in r} for name in table.parents}
    for row in tables.get(table.name, ()):
        links = [link for link in table.up if row.get(MEMBER) in (None, link.member)]
        if (parent_id := row.get(PARENT_ID)) is None:
            yield row, [(link, parent) for link in links for parent in finders[link](row)]
        else:
            holding = (link for link in links if parent_id in by_id[link.parent])
            yield row, [(link, by_id[link.parent][parent_id]) for link in holding]


class ParentFinder:
    """Finds the rows that could be a child row's parent, by its values."""

    def __init__(self, schema: Schema, tables: Mapping[str, Sequence[Row]], link: Link) -> None:
        self._parents = tables.get(link.parent, ())
        self._join = link.join_key
        shared = [*schema.spec.meta.propagate_keys, *schema.spec.batching.source_columns]
        self._hints = [name for name in shared if any(name in row for row in self._parents)]
        self._index = cache(self._index_by)

    def __call__(self, row: Row) -> list[Row]:
        """If the join key matches several, propagated keys and source columns narrow them."""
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
    """Drops `_id` and `_parent_id` wherever the rows' values lead to the same parents."""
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
