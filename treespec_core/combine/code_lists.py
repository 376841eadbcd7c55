"""Linking coded columns to their code lists."""

import polars as pl

from treespec_core.combine.combined_tables import Combined
from treespec_core.errors import CombineError, suggest
from treespec_core.spec.catalog import Reference, TableInfo, column_of
from treespec_core.spec.models import CodeList

_CODES_SHOWN = 10


def add_code_list(combined: Combined, name: str, code_list: CodeList, rows: pl.DataFrame) -> None:
    key = code_list.key
    if key not in rows.columns:
        raise CombineError(
            f"the code list {name} has no column {key!r}{suggest(key, rows.columns)}"
        )
    coded = {}
    for table, _, column in (reference.rpartition(".") for reference in code_list.columns):
        if column in (frame := combined.tables[table]).collect_schema():
            coded[table, column] = (
                frame.group_by(pl.col(column).alias("code")).len().drop_nulls().collect()
            )

    dtypes = {counts.schema["code"] for counts in coded.values()}
    if dtypes == {pl.Int64()} and not rows[key].cast(pl.Int64, strict=False).has_nulls():
        rows = rows.cast({key: pl.Int64})
    rows = rows.drop_nulls(key).unique(maintain_order=True)
    if repeated := rows.filter(pl.col(key).is_duplicated())[key].to_list():
        raise CombineError(
            f"the code list {name} has {repeated[0]!r} twice, with different values; "
            f"remove one from {code_list.source}"
        )

    known = rows[key].cast(pl.String).implode()
    for (table, column), counts in coded.items():
        unknown = counts.cast({"code": pl.String}).filter(~pl.col("code").is_in(known))
        commonest = unknown.sort("len", "code", descending=[True, False]).head(_CODES_SHOWN)
        reference = Reference(name, key, int(unknown["len"].sum()), commonest["code"].to_list())
        combined.catalog[table].references[column] = reference
    combined.tables[name] = rows.lazy()
    columns = [column_of(*each) for each in rows.schema.items()]
    combined.catalog[name] = TableInfo("code_list", columns, primary_key=[key])
