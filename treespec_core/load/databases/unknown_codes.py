"""Adds a marked row to a code list for each code that it lacks, so that foreign keys hold."""

from dataclasses import replace

import polars as pl

from treespec_core.load.identifiers import digest
from treespec_core.load.target_tables import TargetTable
from treespec_core.spec.catalog import Catalog
from treespec_core.spec.columns import KEY

UNKNOWN = "_unknown"


def with_unknown_codes(tables: list[TargetTable], catalog: Catalog) -> list[TargetTable]:
    by_source = {table.source: table for table in tables}
    lists = {name for name, info in catalog.items() if info.kind == "code_list"}
    coded: dict[str | None, list[pl.LazyFrame]] = {name: [] for name in lists}
    for name, info in catalog.items():
        for column, reference in info.references.items():
            if reference.unknown_rows and reference.table in lists:
                codes = by_source[name].stored.select(pl.col(column).alias(reference.column))
                coded[reference.table].append(codes)
    return [_extended(t, coded[t.source]) if t.source in lists else t for t in tables]


def _extended(table: TargetTable, coded: list[pl.LazyFrame]) -> TargetTable:
    rows = table.stored.collect().with_columns(pl.lit(False).alias(UNKNOWN))
    for codes in coded:
        [(column, dtype)] = codes.collect_schema().items()
        if dtype != rows.schema[column]:
            continue
        used = codes.drop_nulls().unique().collect(engine="streaming")
        unknown = used.join(rows, on=column, how="anti").sort(column)
        keys = [digest(f"{UNKNOWN} {code}", 32) for code in unknown[column]]
        marked = unknown.with_columns(pl.Series(KEY, keys, pl.String), pl.lit(True).alias(UNKNOWN))
        rows = pl.concat([rows, marked], how="diagonal")
    taken = {**table.taken, UNKNOWN: UNKNOWN}
    return replace(table, stored=rows.lazy(), taken=taken, is_extended=True, stored_pieces=None)
