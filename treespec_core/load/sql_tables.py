"""Describes tables for a database: their columns, keys and joins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from treespec_core.spec import columns as own
from treespec_core.spec.schema import Schema
from treespec_core.stream.table_reader import TableSource, all_tables

Columns = tuple[str, ...]


@dataclass(frozen=True)
class Join:
    """Columns that point at a row of another table."""

    columns: Columns
    parent: str
    parent_columns: Columns
    always: bool = True
    """Whether every row has exactly one match, as a foreign key requires."""


@dataclass(frozen=True)
class SqlTable:
    name: str
    columns: Mapping[str, pl.DataType]
    keys: Sequence[Columns] = ()
    """Candidates for the primary key, best first. The rows may break any of them."""
    joins: Sequence[Join] = ()

    def renamed(self, tables: Mapping[str, str], columns: Mapping[str, Mapping[str, str]]) -> Self:
        """Returns a copy with new names, which are given by table, and by table and column."""

        def rename(table: str, names: Columns) -> Columns:
            return tuple(columns[table][name] for name in names)

        return replace(
            self,
            name=tables[self.name],
            columns={columns[self.name][name]: dtype for name, dtype in self.columns.items()},
            keys=[rename(self.name, key) for key in self.keys],
            joins=[
                Join(
                    rename(self.name, join.columns),
                    tables[join.parent],
                    rename(join.parent, join.parent_columns),
                    join.always,
                )
                for join in self.joins
            ],
        )


def describe(snapshot: TableSource) -> list[SqlTable]:
    """Returns every table of a snapshot, with the keys and joins that its spec suggests."""
    schema = Schema(snapshot.spec)
    columns = {
        name: {
            c: dtype for c, dtype in rows.collect_schema().items() if c not in own.FOR_REBUILDING
        }
        for name, rows in all_tables(snapshot).items()
    }

    def has(table: str, names: Columns) -> bool:
        """Checks the columns, since an open node's exist only once a file has filled them."""
        return columns.get(table, {}).keys() >= set(names)

    return [
        SqlTable(
            name,
            columns[name],
            [key for key in candidate_keys(schema, name) if has(name, key)],
            [
                join
                for join in _joins(schema, name)
                if has(name, join.columns) and has(join.parent, join.parent_columns)
            ],
        )
        for name in columns
        if columns[name]
    ]


def candidate_keys(schema: Schema, name: str) -> list[Columns]:
    if code_list := schema.spec.code_lists.get(name):
        return [(code_list.key,)]
    if name not in schema.tables:
        return [(own.ID,)] if name in schema.histories else []
    rules = schema.spec.batching.rules
    keys = [
        schema.tables[name].primary_key,
        *(rule.key for rule in rules if schema.table_of(rule).name == name),
        *(rule.tables[name].key for rule in rules if name in rule.tables),
        [own.ID],
    ]
    return list(dict.fromkeys(tuple(key) for key in keys if key))


def _joins(schema: Schema, name: str) -> Iterator[Join]:
    for list_name, code_list in schema.spec.code_lists.items():
        for coded in code_list.columns:
            if coded.startswith(f"{name}."):
                yield Join((coded.removeprefix(f"{name}."),), list_name, (code_list.key,))
    current = schema.histories.get(name)
    if not (table := schema.tables.get(current or name)):
        return
    always = len(table.parents) == 1
    for link in table.up:
        parent = link.parent + own.HISTORY_SUFFIX if current else link.parent
        yield Join((own.PARENT_ID,), parent, (own.ID,), always)
        if link.join_key:
            copied = tuple(link.join_key.values())
            yield Join(tuple(link.join_key), parent, copied, always and not current)
    for rule in schema.spec.batching.rules:
        if current and schema.table_of(rule) is table:
            yield Join(tuple(rule.key), current, tuple(rule.key), always=False)
