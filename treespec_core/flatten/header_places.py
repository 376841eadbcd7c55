"""Finding the name that a `header` rule expects of each staged row."""

import polars as pl

from treespec_core.spec.columns import DTYPES, FILE, ID, MEMBER, PARENT_ID

_SIBLINGS = (FILE, PARENT_ID, MEMBER)


class HeaderPlaces:
    def __init__(self, names: list[str]) -> None:
        self._names = {place: name.strip() for place, name in enumerate(names, 1)}
        self._earlier = pl.DataFrame(schema={name: DTYPES[name] for name in (*_SIBLINGS, ID)})
        """The first rows of the latest parent, since its others may come with the next rows."""

    def expected(self, rows: pl.DataFrame) -> pl.Series:
        """Returns the name for each row's place among its siblings, or null after the last name."""
        own = rows.select(name for name in self._earlier.columns if name in rows)
        both = pl.concat([self._earlier, own], how="diagonal_relaxed")
        places = both.select(pl.col(ID).rank("dense").over(_SIBLINGS)).to_series()
        is_latest = (pl.col(name).eq_missing(pl.col(name).last()) for name in (FILE, PARENT_ID))
        self._earlier = both.filter(places <= len(self._names), *is_latest)
        return places.tail(own.height).replace_strict(
            self._names, default=None, return_dtype=pl.String
        )
