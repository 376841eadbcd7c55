"""Fields that have several paths. A walker fills a column for each, and one of them wins."""

import polars as pl

from treespec_core.flatten.rows import CELL_LINE
from treespec_core.spec import layout
from treespec_core.spec.columns import LAYOUT
from treespec_core.spec.plan import path_columns
from treespec_core.spec.schema import Table

_WINNER = "_winner"
_ESCAPED = {
    kind: {each: escape(each) for each in '&<>"\t\n\r'}
    for kind, escape in (
        (layout.TEXT, layout.escape_text),
        (layout.ATTRIBUTE, layout.escape_attribute),
        (layout.MARKUP, str),
    )
}


def with_one_column_each(raw: pl.DataFrame, table: Table) -> pl.DataFrame:
    """Gives each field the first of its paths that has a value. The others stay in the layout."""
    for name, field in table.fields.items():
        if filled := [each for each in path_columns(name, field) if each != name and each in raw]:
            raw = _merged(raw, name, filled)
    return raw


def _merged(raw: pl.DataFrame, name: str, paths: list[str]) -> pl.DataFrame:
    with_value = [pl.when(pl.col(each) != "").then(at) for at, each in enumerate(paths)]
    found = [pl.when(pl.col(each).is_not_null()).then(at) for at, each in enumerate(paths)]
    raw = raw.with_columns(pl.coalesce(*with_value, *found).alias(_WINNER))
    layouts = raw[LAYOUT]
    for at, each in enumerate(paths):
        lost = pl.when(pl.col(_WINNER) != at).then(each)
        if (texts := raw.select(lost).to_series()).count():
            layouts = _written_back(layouts, each, texts)
        renamed = layouts.str.replace_all(each + layout.MARK, name + layout.MARK, literal=True)
        layouts = renamed.zip_with(texts.is_null(), layouts)
    prefixes = ["", CELL_LINE] if CELL_LINE + paths[0] in raw else [""]
    winners = (
        pl.coalesce(
            pl.when(pl.col(_WINNER) == at).then(prefix + each) for at, each in enumerate(paths)
        ).alias(prefix + name)
        for prefix in prefixes
    )
    scratch = [prefix + each for prefix in prefixes for each in paths]
    return raw.with_columns(layouts, *winners).drop(_WINNER, *scratch)


def _written_back(layouts: pl.Series, column: str, texts: pl.Series) -> pl.Series:
    """Puts each text that is not null in the place of its mark."""
    written = pl.lit(layouts)
    for kind, escapes in _ESCAPED.items():
        escaped = pl.lit(texts.str.replace_many(escapes).fill_null(layout.mark(kind, column)))
        written = written.str.replace(layout.mark(kind, column), escaped, literal=True)
    return pl.select(written.alias(LAYOUT)).to_series()
