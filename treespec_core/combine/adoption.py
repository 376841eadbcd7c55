"""Dedup without a cascade: the children of a losing copy stay, and move to the winner."""

import polars as pl

from treespec_core.combine.align import Frames
from treespec_core.combine.cascade import NEW_PARENT
from treespec_core.combine.copies import INTO, describe_place, outermost
from treespec_core.combine.descend import RowsByTable, hand_down, stacked
from treespec_core.errors import CombineError
from treespec_core.spec.columns import FILE, ID, LINE, PARENT_ID, TREE
from treespec_core.spec.schema import Schema


def adopt(schema: Schema, frames: Frames, top: str, copies: pl.DataFrame) -> RowsByTable:
    """Returns the descendants of the judged `copies`, each with its INTO, NEW_PARENT and TREE."""
    losers = copies.filter(pl.col(INTO) != pl.col(ID))
    deleted = copies.filter(pl.col(INTO).is_null()).select(ID)
    if losers.is_empty() and deleted.is_empty():
        return {}
    tops = outermost(schema, frames, top).select(ID, pl.col(FILE).alias(TREE)).collect()
    gone = pl.concat([losers[ID], deleted[ID]]).implode()
    new_parent = pl.col(PARENT_ID).replace(losers[ID], losers[INTO]).alias(NEW_PARENT)
    below = hand_down(schema, frames, {top: tops.select(ID)})
    rows = {
        name: frames[name]
        .select(ID, PARENT_ID, FILE, LINE, new_parent)
        .join(below.get(name, tops.clear()).lazy().select(ID), on=ID)
        .filter(~pl.col(ID).is_in(gone))
        .collect()
        for name in schema.below[top]
    }
    lineage = {
        name: each.lazy().select(ID, pl.col(NEW_PARENT).alias(PARENT_ID))
        for name, each in rows.items()
    }
    seeds = stacked([tops.filter(~pl.col(ID).is_in(gone)), deleted])
    trees = hand_down(schema, lineage, {top: seeds})

    placed = {}
    for name, each in rows.items():
        found = trees.get(name, seeds.clear())
        _refuse_cycles(each.join(found, on=ID, how="anti"), top)
        stays = pl.when(pl.col(TREE).is_not_null()).then(ID).alias(INTO)
        placed[name] = each.join(found, on=ID).with_columns(stays)
    return placed


def _refuse_cycles(unreached: pl.DataFrame, top: str) -> None:
    if unreached.height:
        raise CombineError(
            f"the winning copy of a record of {top} lies inside its own losing copy, near "
            f"{describe_place(unreached.row(0, named=True))}; set cascade: true, so that only "
            "the outermost rows are records"
        )
