"""Detecting an edited table that was read before the store's rows last changed.

An `_id` is a position in a file, so such an edit could reach another record, and the rows that it
has never seen would count as removed.
"""

from collections.abc import Mapping, Set

import polars as pl

from treespec_core.spec.columns import DTYPES, FILE, ID, LINE


def sign_of_age(
    edited: pl.DataFrame, stored: pl.DataFrame, generations: Mapping[str, int], later: Set[str]
) -> str | None:
    """Returns the first evidence found. `later` has the files added or changed after a first run.

    Differences that could also be deliberate edits count only in the files of the last run.
    """
    if ID not in edited or edited.schema[ID].is_float():
        return None  # It is refused for that.
    places = (pl.col(name).cast(DTYPES[name], strict=False) for name in (ID, FILE, LINE))
    edited = edited.with_columns(each for each in places if each.meta.output_name() in edited)
    edited = edited.filter(pl.col(ID).is_not_null(), pl.col(ID).is_first_distinct())
    if LINE in edited and (sign := _other_lines(edited, stored)):
        return sign
    known = stored.join(edited, on=ID, how="semi")[FILE].unique()
    newest = max((generations.get(key, 0) for key in known), default=0)
    recent = stored.filter(pl.col(FILE).is_in([key for key in later if generations[key] >= newest]))
    if recent.is_empty():
        return None
    unseen = recent.filter(pl.col(ID) == pl.max(ID).over(FILE)).join(edited, on=ID, how="anti")
    if unseen.height:
        return f"it lacks the last rows of {unseen[FILE][0]}, which a recent run brought"
    return _ids_that_went(edited, stored, recent) or _moved_values(edited, recent)


def _other_lines(edited: pl.DataFrame, stored: pl.DataFrame) -> str | None:
    both = stored.join(edited.select(ID, pl.col(LINE).alias("_was")), on=ID)
    if (moved := both.filter(pl.col(LINE) != pl.col("_was"))).height:
        return f"its row from line {moved['_was'][0]} of {moved[FILE][0]} is no longer there"
    place = [name for name in (FILE, LINE) if name in edited]
    gone = edited.drop_nulls(place).join(stored, on=ID, how="anti").join(stored, place, how="anti")
    return f"the store no longer has its row with {ID} {gone[ID][0]}" if gone.height else None


def _ids_that_went(edited: pl.DataFrame, stored: pl.DataFrame, recent: pl.DataFrame) -> str | None:
    """Looks for an id that a file no longer has. Ids are consecutive, so it is near the others."""
    unknown = edited.select(ID).join(stored, on=ID, how="anti").sort(ID)
    near = unknown.join_asof(
        recent.select(ID, FILE).sort(ID), on=ID, strategy="nearest", tolerance=2**32
    ).drop_nulls()
    return f"{near[FILE][0]} no longer has its row with {ID} {near[ID][0]}" if near.height else None


def _moved_values(edited: pl.DataFrame, recent: pl.DataFrame) -> str | None:
    """Looks for a value that is unique in a file, and that the edited table has in another row."""
    for name in (name for name in edited.columns if name in recent and not name.startswith("_")):
        if edited.schema[name].is_nested():
            continue
        new = edited.select(ID, pl.col(name).cast(recent.schema[name], strict=False).alias("_new"))
        rows = recent.select(ID, FILE, pl.col(name).alias("_old"))
        rows = rows.with_columns(_is_mark=pl.struct(FILE, "_old").is_unique()).join(new, on=ID)
        changed = rows.filter(pl.col("_old").ne_missing(pl.col("_new")))
        taken = changed.select(FILE, _old="_new")
        if (moved := changed.filter("_is_mark").join(taken, on=[FILE, "_old"])).height:
            return f"it has the {name} {str(moved['_old'][0])!r} in another row of {moved[FILE][0]}"
    return None
