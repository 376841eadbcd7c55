"""The spec's descriptions as the metadata of a Parquet file."""

import json
from typing import Any

import polars as pl

from treespec_core.spec.catalog import TableInfo


def parquet_descriptions(dtypes: pl.Schema, info: TableInfo) -> dict[str, Any]:
    """Returns options for `sink_parquet`. Readers that ignore Arrow's schema find JSON."""
    own = {"description": info.description} if info.description else {}
    if not (texts := info.column_descriptions):
        return {"metadata": own} if own else {}
    plain = dtypes.to_arrow(compat_level=pl.CompatLevel.oldest())
    for at, field in enumerate(plain):
        if field.name in texts:
            plain = plain.set(at, field.with_metadata({"description": texts[field.name]}))
    metadata = own | {"column_descriptions": json.dumps(texts, ensure_ascii=False)}
    return {"metadata": metadata, "arrow_schema": plain.with_metadata(metadata)}
