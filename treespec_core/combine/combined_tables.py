"""Building the published tables: aligning columns, copying keys, dedup and history."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import polars as pl

from treespec_core.combine.added_columns import with_copied_columns, with_source_columns
from treespec_core.combine.align import Aligned, Frames, Names, Scan
from treespec_core.combine.dedup import Verdict, deduplicate
from treespec_core.combine.descend import RowsByTable, is_outermost
from treespec_core.combine.history import history
from treespec_core.combine.horizontal import join_files
from treespec_core.combine.row_keys import IDENTITY, RowKeys, keyed_by, with_identity
from treespec_core.combine.tree_fingerprints import tree_fingerprints
from treespec_core.errors import CombineError, suggest
from treespec_core.flatten.results import Flattened
from treespec_core.flatten.rows import first_id
from treespec_core.spec.catalog import Catalog, ColumnInfo, LinkInfo, TableInfo, column_of
from treespec_core.spec.columns import FILE, HISTORY_SUFFIX, ID, OWNER, TREE
from treespec_core.spec.schema import Schema, Table


@dataclass
class Combined:
    tables: Frames
    catalog: Catalog
    """The catalog has no row counts yet; they are known once the tables are written."""
    trees: dict[str, str]
    """The fingerprint of each tree, by the key of its source file."""


class Copies:
    """The tables before dedup: every row of every source file, with all its columns."""

    def __init__(
        self, schema: Schema, files: Sequence[Flattened], scan: Scan, names: Names
    ) -> None:
        self.aligned = Aligned(schema, files, scan, names)
        self.own = {name: [c.name for c in own] for name, own in self.aligned.columns.items()}
        self.uncopied = with_source_columns(schema, self.aligned.frames, files)
        self.frames = with_copied_columns(schema, self.uncopied)
        self.frames = _with_key_columns(schema, self.frames, files)
        if schema.spec.batching.concat == "horizontal":
            joined = join_files(schema, self.frames, self.own, [file.key for file in files])
            self.frames = self.uncopied = with_copied_columns(schema, joined)


def combine(
    schema: Schema, files: Sequence[Flattened], scan: Scan, names: Names, with_keys: bool = False
) -> Combined:
    """Combines `files`, which are sorted by key. Only keys and moved rows are held in memory."""
    _check_ids(files)
    copies = Copies(schema, files, scan, names)
    _warn_of_unknown_keys(schema, copies.frames)
    verdict = deduplicate(schema, copies.frames, copies.own)
    moved = {name: verdict.moved_rows(name, copies.uncopied[name]) for name in verdict.moved}
    frames = _surviving(schema, copies, verdict, moved)

    keys = RowKeys(schema, copies.aligned.columns, files)
    outer = keys.from_roots(copies.frames) if with_keys else None
    if outer is not None:
        tops = [schema.table_of(rule).name for rule in schema.spec.batching.rules]
        found = [{name: rows for name, rows in outer.items() if name not in tops}]
        for top in (top for top in tops if top in outer):
            heads = outer[top].join(frames[top].select(ID).collect(), on=ID, how="semi")
            found.append(keys.from_heads(frames, top, heads))
        for name, table in schema.tables.items():
            parts = [each[name] for each in found if name in each]
            identities = pl.concat(parts) if parts else None
            frames[name] = with_identity(frames[name], table, identities).drop(OWNER)

    roots = frames[schema.root.name].filter(is_outermost(schema.root))
    combined = Combined({}, {}, tree_fingerprints(roots, files, verdict, moved))
    for name, table in schema.tables.items():
        dtypes = copies.frames[name].collect_schema()
        info = _describe(schema, table, copies.aligned.columns[name], dtypes)
        info.dropped = verdict.dropped[name].height if name in verdict.dropped else 0
        info.deleted, info.keyless = verdict.deleted.get(name, 0), verdict.keyless.get(name, 0)
        combined.tables[name], combined.catalog[name] = _in_order(frames[name], info), info
    _add_history(schema, copies, combined, keys, outer)
    for name, frame in copies.aligned.reports.items():
        columns = [column_of(*each) for each in frame.collect_schema().items() if each[0][0] != "_"]
        if with_keys:
            by = [each.name for each in columns if each.name not in ("line", "count")]
            frame = keyed_by(frame.collect(), name, by).lazy()
        combined.tables[name], combined.catalog[name] = frame, TableInfo("report", columns)
    return combined


def _surviving(
    schema: Schema, copies: Copies, verdict: Verdict, moved: dict[str, pl.DataFrame]
) -> Frames:
    adopting = schema.adopting_tables
    frames = {}
    for name, frame in (copies.uncopied if moved else copies.frames).items():
        frame = verdict.own_rows(name, frame)
        if name in adopting:
            frame = frame.with_columns(pl.col(FILE).alias(TREE))
        frames[name] = pl.concat([frame, moved[name].lazy()]) if name in moved else frame
    return with_copied_columns(schema, frames) if moved else frames


def _add_history(
    schema: Schema, copies: Copies, combined: Combined, keys: RowKeys, outer: RowsByTable | None
) -> None:
    for rule in (rule for rule in schema.spec.batching.rules if rule.history):
        frames = history(schema, copies.frames, rule, copies.own)
        if outer is not None:
            records = outer.get(schema.table_of(rule).name, IDENTITY.to_frame())
            found = keys.of_history(frames, rule, records)
            frames = {
                name: with_identity(frame, schema.tables[name], found.get(name)).drop(OWNER)
                for name, frame in frames.items()
            }
        for name, frame in frames.items():
            info, table = combined.catalog[name], name + HISTORY_SUFFIX
            links = [
                replace(link, parent=link.parent + HISTORY_SUFFIX)
                for link in info.links
                if link.parent in schema.history_tables(rule)
            ]
            earlier = [combined.tables[table]] if table in combined.tables else []
            frame = pl.concat([*earlier, _in_order(frame, info)], how="vertical_relaxed")
            combined.tables[table] = frame
            combined.catalog[table] = TableInfo("history", info.columns, links=links)


def _describe(schema: Schema, table: Table, own: list[ColumnInfo], dtypes: pl.Schema) -> TableInfo:
    sources = schema.source_columns(table)
    known = {*sources, *(column.name for column in own)}
    copied = [name for name in dtypes if name not in known and not name.startswith("_")]
    columns = [
        *(column_of(name, dtypes[name], "copied") for name in copied),
        *own,
        *(column_of(name, dtypes[name], "source") for name in sources),
    ]
    links = [LinkInfo(link.parent, link.member, link.many, link.join_key) for link in table.up]
    info = TableInfo("node", columns, primary_key=table.primary_key, links=links)
    for rule in schema.spec.batching.rules:
        if schema.table_of(rule) is table:
            info.dedup_key = rule.key
        elif table.name in rule.tables:
            info.dedup_key = rule.tables[table.name].key
    return info


def _in_order(frame: pl.LazyFrame, info: TableInfo) -> pl.LazyFrame:
    present = frame.collect_schema()
    cells = (
        c.name if c.name in present else pl.lit(None, pl.String).alias(c.name) for c in info.columns
    )
    return frame.select(*cells, pl.selectors.starts_with("_"))


def _with_key_columns(schema: Schema, frames: Frames, files: Sequence[Flattened]) -> Frames:
    """Checks that the key columns exist, which the spec alone cannot tell for an open node."""
    for name, keys in schema.key_columns.items():
        present = frames[name].collect_schema().names()
        for key in (key for key in keys if key not in present):
            if any(file.rows.get(name) for file in files):
                choices = [column for column in present if not column.startswith("_")]
                raise CombineError(
                    f"the spec uses the column {key!r} of {name} as a key, "
                    f"but no file has it{suggest(key, choices)}"
                )
            frames[name] = frames[name].with_columns(pl.lit(None, pl.String).alias(key))
    return frames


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
