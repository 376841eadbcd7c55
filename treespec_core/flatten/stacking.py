"""Treating many columns as one long one, since a query costs as much as 10,000 cells."""

from collections.abc import Callable, Hashable, Iterable, Sequence

import polars as pl


def grouped(names: Iterable[str], key: Callable[[str], Hashable]) -> list[list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return list(groups.values())


def stacked(columns: Iterable[pl.Series]) -> pl.Series:
    return pl.concat(columns, rechunk=True)


def unstacked(cells: pl.Series, names: Sequence[str]) -> dict[str, pl.Series]:
    height = len(cells) // len(names)
    return {name: cells.slice(at * height, height).alias(name) for at, name in enumerate(names)}


def labels(texts: Sequence[str], height: int) -> pl.Series:
    """Returns each text `height` times over, to stand beside the cells of stacked columns."""
    return pl.Series(texts).gather(pl.int_range(len(texts) * height, eager=True) // height)
