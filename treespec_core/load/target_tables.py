"""Describes the tables that a destination is to hold: their rows, keys and joins."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import polars as pl

from treespec_core.load.change_frames import Pieces
from treespec_core.load.step_results import keyed_result
from treespec_core.spec import columns as own
from treespec_core.spec.schema import Schema
from treespec_core.store.snapshots import Snapshot
from treespec_core.stream.table_reader import all_tables, in_pieces

Columns = tuple[str, ...]
BY_KEY: Columns = (own.KEY,)


@dataclass(frozen=True)
class Join:
    """Columns that point at a row of another table."""

    columns: Columns
    parent: str
    parent_columns: Columns
    always: bool = True
    """Whether every row has exactly one match, as a foreign key requires."""


@dataclass(frozen=True)
class TargetTable:
    name: str
    source: str | None
    """The store's name for it. None for a table that the store no longer has."""
    stored: pl.LazyFrame
    taken: Mapping[str, str]
    """Maps each column to its name in the store."""
    keys: Sequence[Columns] = (BY_KEY,)
    """Candidates for the primary key, best first. The rows may break any but the last."""
    joins: Sequence[Join] = ()
    is_extended: bool = False
    """Whether `stored` has more than the store's rows, so that its changes do not tell all."""
    stored_pieces: Callable[[], Pieces] | None = None
    """Gives `stored` in pieces, where that is cheaper than slicing it."""

    @classmethod
    def emptied(cls, name: str) -> Self:
        return cls(name, None, pl.LazyFrame(schema={own.KEY: pl.String}), {own.KEY: own.KEY})

    @cached_property
    def rows(self) -> pl.LazyFrame:
        return self.select(self.stored)

    def pieces(self) -> Pieces:
        pieces = self.stored_pieces() if self.stored_pieces else in_pieces(self.stored)
        return [self.select(piece) for piece in pieces]

    @cached_property
    def columns(self) -> Mapping[str, pl.DataType]:
        return self.rows.collect_schema()

    @property
    def key_columns(self) -> set[str]:
        return {name for key in [*self.keys, *(j.columns for j in self.joins)] for name in key}

    def select(self, rows: pl.LazyFrame, *more: str) -> pl.LazyFrame:
        """Returns this table's columns of a frame that has the store's, and then `more`."""
        # By position, since Polars reads names such as `*` as patterns.
        places = {name: place for place, name in enumerate(rows.collect_schema())}
        taken = (pl.nth(places[old]).alias(new) for new, old in self.taken.items())
        return rows.select(*taken, *more)

    def renamed(self, tables: Mapping[str, str], columns: Mapping[str, Mapping[str, str]]) -> Self:
        """Returns a copy with new names, which are given by table, and by table and column."""

        def rename(table: str, names: Columns) -> Columns:
            return tuple(columns[table][name] for name in names)

        return replace(
            self,
            name=tables[self.name],
            taken={columns[self.name][name]: old for name, old in self.taken.items()},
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


def describe(snapshot: Snapshot) -> list[TargetTable]:
    """Returns every table of a snapshot, with the keys and joins that its spec suggests."""
    schema, tables = Schema(snapshot.spec), all_tables(snapshot)
    tables |= {
        step: keyed_result(snapshot, step)
        for step in snapshot.entry.results
        if tables[step].collect_schema()
    }
    columns = {name: {c: c for c in rows.collect_schema()} for name, rows in tables.items()}

    def has(table: str, names: Columns) -> bool:
        """Checks the columns, since an open node's exist only once a file has filled them."""
        return columns.get(table, {}).keys() >= set(names)

    return [
        TargetTable(
            name,
            name,
            rows,
            columns[name],
            [*(key for key in declared_keys(schema, name) if has(name, key)), BY_KEY],
            [
                join
                for join in _joins(schema, name)
                if has(name, join.columns) and has(join.parent, join.parent_columns)
            ],
            stored_pieces=partial(snapshot.pieces, name) if name in snapshot.catalog else None,
        )
        for name, rows in tables.items()
        if columns[name]
    ]


def declared_keys(schema: Schema, name: str) -> list[Columns]:
    if code_list := schema.spec.code_lists.get(name):
        return [(code_list.key,)]
    if name not in schema.tables:
        return []
    rules = schema.spec.batching.rules
    keys = [
        schema.tables[name].primary_key,
        *(rule.key for rule in rules if schema.table_of(rule).name == name),
        *(rule.tables[name].key for rule in rules if name in rule.tables),
    ]
    return list(dict.fromkeys(tuple(key) for key in keys if key))


def _joins(schema: Schema, name: str) -> Iterator[Join]:
    for (of, column), (target, key) in schema.references.items():
        if of == name:
            yield Join((column,), target, (key,))
    current = schema.histories.get(name)
    if not (table := schema.tables.get(current or name)):
        return
    always = len(table.parents) == 1
    for link in table.up:
        parent = link.parent + own.HISTORY_SUFFIX if current else link.parent
        yield Join((own.PARENT_KEY,), parent, BY_KEY, always)
        if link.join_key:
            copied = tuple(link.join_key.values())
            yield Join(tuple(link.join_key), parent, copied, always and not current)
    for rule in schema.spec.batching.rules:
        if current and schema.table_of(rule) is table:
            yield Join(tuple(rule.key), current, tuple(rule.key), always=False)
