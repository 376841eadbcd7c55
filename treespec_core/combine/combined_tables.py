"""Building the published tables: aligning columns, copying keys, dedup and history."""

import logging
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise

import polars as pl

from treespec_core.combine.added_columns import SourceColumns, with_copied_columns
from treespec_core.combine.align import Aligned, Frames, Names, Scan
from treespec_core.combine.copies import Copies
from treespec_core.combine.dedup import Verdict, deduplicate
from treespec_core.combine.descend import RowsByTable
from treespec_core.combine.history import history
from treespec_core.combine.horizontal import join_files
from treespec_core.combine.row_keys import RowKeys, keyed_by, keyed_report
from treespec_core.errors import CombineError, suggest
from treespec_core.flatten.results import Flattened
from treespec_core.flatten.rows import first_id
from treespec_core.spec.catalog import Catalog, ColumnInfo, LinkInfo, TableInfo, column_of
from treespec_core.spec.columns import (
    FILE,
    HELD_SCHEMA,
    HISTORY_SUFFIX,
    ID,
    MOVED,
    QUARANTINE,
    TREE,
    held_rows_of,
)
from treespec_core.spec.models import DedupConfig
from treespec_core.spec.schema import Schema, Table


@dataclass
class Combined:
    tables: Frames
    catalog: Catalog
    """The catalog has no row counts yet; they are known once the tables are written."""


class Combiner:
    """Combines all the rows of some files, or any whole records among them, to the same columns."""

    def __init__(
        self, schema: Schema, files: Sequence[Flattened], names: Names, *, with_held: bool = False
    ) -> None:
        """`files` are sorted by key. Only `with_held` are the rows in quarantine read too."""
        self.schema, self.files = schema, files
        self.aligned = Aligned(schema, files, names)
        self.keys = RowKeys(schema, self.aligned.columns, files)
        self._sources = SourceColumns.of(schema, files)
        self._own = {name: [c.name for c in own] for name, own in self.aligned.columns.items()}
        self._key_columns = schema.key_columns
        has_held = schema.breach_table == QUARANTINE and not with_held
        self._held = {
            name: sum(file.rows.get(held_rows_of(name), 0) for file in files) if has_held else 0
            for name in schema.tables
        }

    def only(self, files: Sequence[Flattened]) -> "Combiner":
        """Returns one for some of its files, which gives the same columns and is small to send."""
        other = copy(self)
        other.files, other._sources = files, self._sources.only([file.key for file in files])
        other.keys = RowKeys(self.schema, self.aligned.columns, files)
        return other

    def read(self, table: str, scan: Scan) -> pl.LazyFrame:
        """Returns rows with the columns that their documents and files give them."""
        rows = self.aligned.read(table, scan)
        if self._held[table]:
            held = scan(held_rows_of(table), HELD_SCHEMA).select(ID)
            rows = rows.join(held, on=ID, how="anti", maintain_order="left")
        return self._sources.added(table, rows)

    def scanned(
        self, scan: Scan, tables: Collection[str] | None = None, *, is_joined: bool = True
    ) -> Copies:
        frames = {name: self.read(name, scan) for name in tables or self.schema.tables}
        return self.copies(frames, is_joined=is_joined)

    def copies(self, uncopied: Frames, *, is_joined: bool = True) -> Copies:
        """Takes what `read` gave for some tables. Horizontal concat applies if `is_joined`."""
        schema = self.schema
        frames = with_copied_columns(schema, uncopied)
        frames = {name: self._with_key_columns(name, frame) for name, frame in frames.items()}
        if is_joined and schema.spec.batching.concat == "horizontal":
            joined = join_files(schema, frames, self._own, [file.key for file in self.files])
            frames = uncopied = with_copied_columns(schema, joined)
        return Copies(schema, frames, uncopied, self._own)

    def in_own_tree(self, table: str, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Marks rows that dedup has not moved, if their table can have some that it has."""
        if table not in self.schema.adopting_tables:
            return rows
        return rows.with_columns(pl.col(FILE).alias(TREE), pl.lit(0, pl.Int8).alias(MOVED))

    def whole(self, scan: Scan, *, with_keys: bool) -> Combined:
        """Combines every row. Only keys and moved rows are held in memory."""
        _check_ids(self.files)
        schema, copies = self.schema, self.scanned(scan)
        _warn_of_unknown_keys(schema, copies.frames)
        outer = self.keys.from_roots(copies.frames) if with_keys else None
        frames, verdict = self.settled(copies, schema.spec.batching.rules, outer)
        catalog = {}
        for name, table in schema.tables.items():
            dtypes = copies.frames[name].collect_schema()
            info = catalog[name] = _describe(schema, table, self.aligned.columns[name], dtypes)
            info.dropped = verdict.dropped[name].height if name in verdict.dropped else 0
            info.deleted, info.keyless = verdict.deleted.get(name, 0), verdict.keyless.get(name, 0)
            info.quarantined = self._held[name]
        catalog |= _describe_history(schema, catalog)
        tables = {name: _in_order(frames[name], info) for name, info in catalog.items()}
        for name, frame in self.aligned.reports(scan).items():
            dtypes = frame.collect_schema()
            columns = [column_of(*each) for each in dtypes.items() if each[0][0] != "_"]
            tables[name] = keyed_report(name, frame.collect()).lazy() if with_keys else frame
            catalog[name] = TableInfo("report", columns)
        return Combined(tables, catalog)

    def settled(
        self,
        copies: Copies,
        rules: Sequence[DedupConfig],
        outer: RowsByTable | None,
        last: Collection[str] = (),
    ) -> tuple[Frames, Verdict]:
        """Applies the rules, and returns the tables and their history.

        With `outer`, which identifies the rows down to the records or to the tables `last`, all
        rows get their keys.
        """
        verdict = deduplicate(copies, rules)
        frames = self._surviving(copies, verdict)
        if outer is not None:
            frames = self.keys.added(frames, outer, last)
        for rule in (rule for rule in rules if rule.history):
            versions = history(copies, rule)
            if outer is not None:
                versions = self.keys.added_to_history(versions, rule, outer)
            for name, frame in versions.items():
                both = [frames[name + HISTORY_SUFFIX]] if name + HISTORY_SUFFIX in frames else []
                frames[name + HISTORY_SUFFIX] = pl.concat([*both, frame], how="vertical_relaxed")
        return frames, verdict

    def _surviving(self, copies: Copies, verdict: Verdict) -> Frames:
        moved = {name: verdict.moved_rows(name, copies.uncopied[name]) for name in verdict.moved}
        frames = {}
        for name, frame in (copies.uncopied if moved else copies.frames).items():
            frame = self.in_own_tree(name, verdict.own_rows(name, frame))
            frames[name] = pl.concat([frame, moved[name].lazy()]) if name in moved else frame
        return with_copied_columns(self.schema, frames) if moved else frames

    def _with_key_columns(self, name: str, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Checks that the key columns exist, which the spec alone cannot tell for an open node."""
        present = frame.collect_schema().names() if self._key_columns[name] else []
        for key in (key for key in self._key_columns[name] if key not in present):
            if any(file.rows.get(name) for file in self.files):
                choices = [column for column in present if not column.startswith("_")]
                raise CombineError(
                    f"the spec uses the column {key!r} of {name} as a key, "
                    f"but no file has it{suggest(key, choices)}"
                )
            frame = frame.with_columns(pl.lit(None, pl.String).alias(key))
        return frame


def with_all_keys(
    schema: Schema, catalog: Catalog, files: Sequence[Flattened], tables: Frames
) -> Frames:
    """Gives keys to tables that were combined without them."""
    own = {name: [c for c in catalog[name].columns if c.staged] for name in schema.tables}
    keys, nodes = RowKeys(schema, own, files), {name: tables[name] for name in schema.tables}
    outer = keys.from_roots(nodes)
    found = keys.added(nodes, outer)
    for rule in schema.spec.batching.rules:
        versions = {name: tables[name + HISTORY_SUFFIX] for name in schema.history_tables(rule)}
        for name, frame in keys.added_to_history(versions, rule, outer).items() if versions else ():
            both = [found[name + HISTORY_SUFFIX]] if name + HISTORY_SUFFIX in found else []
            found[name + HISTORY_SUFFIX] = pl.concat([*both, frame])
    for name, info in catalog.items():
        if info.kind == "report":
            found[name] = keyed_report(name, tables[name].collect()).lazy()
        elif info.kind == "code_list":
            found[name] = keyed_by(tables[name].collect(), name, info.primary_key).lazy()
    return found


def _describe_history(schema: Schema, catalog: Mapping[str, TableInfo]) -> Catalog:
    found = {}
    for rule in schema.spec.batching.rules:
        for name in (tables := schema.history_tables(rule)):
            info = catalog[name]
            links = (link for link in info.links if link.parent in tables)
            found[name + HISTORY_SUFFIX] = TableInfo(
                "history",
                info.columns,
                links=[replace(link, parent=link.parent + HISTORY_SUFFIX) for link in links],
                has_records=info.has_records,
                description=info.description,
            )
    return found


def _describe(schema: Schema, table: Table, own: list[ColumnInfo], dtypes: pl.Schema) -> TableInfo:
    sources = schema.source_columns(table)
    known = {*sources, *table.computed, *(column.name for column in own)}
    copied = [name for name in dtypes if name not in known and not name.startswith("_")]
    columns = [
        *(column_of(name, dtypes[name], "copied") for name in copied),
        *own,
        *(column_of(name, dtypes[name], "formula") for name in table.computed),
        *(column_of(name, dtypes[name], "source") for name in sources),
    ]
    links = [LinkInfo(link.parent, link.member, link.many, link.join_key) for link in table.up]
    columns = [
        replace(each, description=schema.field_behind(table, each.name).description)
        for each in columns
    ]
    info = TableInfo("node", columns, primary_key=table.primary_key, links=links)
    info.description = schema.spec.nodes[table.node].description
    for rule in schema.spec.batching.rules:
        if schema.table_of(rule) is table:
            info.dedup_key, info.has_records = rule.key, True
        elif table.name in rule.tables:
            info.dedup_key = rule.tables[table.name].key
    return info


def _in_order(frame: pl.LazyFrame, info: TableInfo) -> pl.LazyFrame:
    present = frame.collect_schema()
    cells = (
        c.name if c.name in present else pl.lit(None, pl.String).alias(c.name) for c in info.columns
    )
    return frame.select(*cells, pl.selectors.starts_with("_"))


def _warn_of_unknown_keys(schema: Schema, frames: Frames) -> None:
    present = {name for frame in frames.values() for name in frame.collect_schema()}
    for key in (key for key in schema.spec.meta.propagate_keys if key not in present):
        logging.getLogger(__name__).warning(
            "no file has the column %r of propagate_keys%s",
            key,
            suggest(key, sorted(present, reverse=True)),
        )


def _check_ids(files: Sequence[Flattened]) -> None:
    spans = sorted((first_id(file.key), sum(file.rows.values()), file.key) for file in files)
    for (start, rows, key), (next_start, _, next_key) in pairwise(spans):
        if start + rows > next_start:
            raise CombineError(f"by rare chance, {key} and {next_key} share row ids; rename one")
