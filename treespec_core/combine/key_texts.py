"""The texts whose hashes are keys. Users keep those keys, so the texts must never change."""

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from treespec_core.flatten.compiled.native import row_digests

Word = tuple[str, pl.Expr]
"""A label, and the text that follows it. Where the text is null, both are left out."""


def hashed(*words: Word) -> pl.Expr:
    texts = pl.struct(text.alias(str(at)) for at, (_, text) in enumerate(words))
    digests = partial(_digests, [label for label, _ in words])
    return texts.map_batches(digests, pl.String, is_elementwise=True)


def _digests(labels: list[str], texts: pl.Series) -> pl.Series:
    return row_digests(labels, texts.struct.unnest())


def labelled(labels: Mapping[str, str], dtypes: pl.Schema) -> list[Word]:
    """Names each value, so that a new, empty column changes no key."""
    by_label = sorted(labels.items(), key=lambda each: each[1])
    return [(f"\0{label}\1", as_text(name, dtypes[name])) for name, label in by_label]


def in_order(names: Sequence[str], dtypes: pl.Schema) -> pl.Expr:
    """Joins the values, each after its length."""
    texts = (as_text(name, dtypes[name]) for name in names)
    sized = (pl.format("{}:{}", text.str.len_bytes(), text).fill_null("-") for text in texts)
    return pl.concat_str(sized)


def as_text(name: str, dtype: pl.DataType) -> pl.Expr:
    """Spells equal values alike, whatever scale their column has come to have."""
    value = pl.selectors.by_name(name).as_expr()  # A step may name a column `*`.
    if isinstance(dtype, pl.Decimal) and dtype.scale:
        return value.cast(pl.String).str.strip_chars_end("0").str.strip_chars_end(".")
    if dtype.is_float():
        value = pl.when(value == 0).then(0.0).otherwise(value)
    elif dtype.is_temporal() and dtype != pl.Date:
        value = value.to_physical()
    elif dtype.is_nested() or dtype == pl.Binary:
        return value.map_elements(_python_text, pl.String)
    return value.cast(pl.String)


def _python_text(value: object) -> str:
    return repr(value.to_list() if isinstance(value, pl.Series) else value)
