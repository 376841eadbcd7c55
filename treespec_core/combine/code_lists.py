"""Linking coded columns to their code lists."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from treespec_core.combine.combined_tables import Combined
from treespec_core.errors import CombineError, suggest
from treespec_core.spec.catalog import Reference, TableInfo, column_of
from treespec_core.spec.schema import Schema

_CODES_SHOWN = 10


def add_code_list(combined: Combined, schema: Schema, name: str, rows: pl.DataFrame) -> None:
    code_list = schema.spec.code_lists[name]
    key = code_list.key
    if key not in rows.columns:
        raise CombineError(
            f"the code list {name} has no column {key!r}{suggest(key, rows.columns)}"
        )
    coded = dict(_coded_columns(combined, schema, name))
    is_int = set(coded.values()) == {pl.Int64()}
    if is_int and not rows[key].cast(pl.Int64, strict=False).has_nulls():
        rows = rows.cast({key: pl.Int64})
    rows = rows.drop_nulls(key).unique(maintain_order=True)
    if repeated := rows.filter(pl.col(key).is_duplicated())[key].to_list():
        raise CombineError(
            f"the code list {name} has {repeated[0]!r} twice, with different values; "
            f"remove one from {code_list.source}"
        )
    for table, column in coded:
        combined.catalog[table].references[column] = Reference(name, key)
    combined.tables[name] = rows.lazy()
    columns = [column_of(*each) for each in rows.schema.items()]
    combined.catalog[name] = TableInfo("code_list", columns, primary_key=[key])


def _coded_columns(
    combined: Combined, schema: Schema, name: str
) -> Iterator[tuple[tuple[str, str], pl.DataType]]:
    for table, column in (of for of, (target, _) in schema.references.items() if target == name):
        if dtype := combined.tables[table].collect_schema().get(column):
            yield (table, column), dtype


def unknown_codes(rows: pl.LazyFrame | None, column: str, known: pl.Series) -> Counter[str]:
    """Counts the rows of each code that is not in the list."""
    if rows is None:
        return Counter()
    codes = rows.select(code=pl.col(column).cast(pl.String)).drop_nulls()
    unknown = codes.filter(~pl.col("code").is_in(known.cast(pl.String).implode()))
    return Counter(dict(unknown.group_by("code").len().collect().rows()))


def with_unknown(reference: Reference, unknown: Counter[str]) -> Reference:
    commonest = sorted(unknown, key=lambda code: (-unknown[code], code))[:_CODES_SHOWN]
    return Reference(reference.table, reference.column, unknown.total(), commonest)
