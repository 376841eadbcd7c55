"""Reading sorted files as one sorted table, and choosing small files to merge."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any, TypeVar

import polars as pl

T = TypeVar("T")

FULL_BYTES = 24 * 2**20
"""A file that stands for this much source is never merged with others."""
_TINY_BYTES = 2**18
_FAN = 4
_MOST_MERGED = 64


def in_chains(items: Iterable[T], bounds: Callable[[T], tuple[Any, Any]]) -> list[list[T]]:
    """Groups items so that within a group each ends before the next begins."""
    chains: list[list[T]] = []
    for item in sorted(items, key=bounds):
        start = bounds(item)[0]
        if (chain := next((c for c in chains if bounds(c[-1])[1] < start), None)) is None:
            chains.append(chain := [])
        chain.append(item)
    return chains


def merged(frames: Sequence[pl.LazyFrame], by: Sequence[str]) -> pl.LazyFrame:
    """Merges frames that are sorted by some columns. Up to a number of them, this streams."""
    if len(frames) == 1:
        return frames[0]
    if len(frames) > _MOST_MERGED:
        return pl.concat(frames).sort(by, maintain_order=True)
    return pl.merge_sorted(frames, by, maintain_order=True)


def crowded(items: Iterable[T], source_bytes: Callable[[T], int]) -> list[list[T]]:
    """Returns groups of items of like size to merge, so that each row is rewritten few times."""
    tiers: dict[int, list[T]] = {}
    for item in items:
        if (size := source_bytes(item)) < FULL_BYTES:
            tiers.setdefault(int(math.log(max(size / _TINY_BYTES, 1), _FAN)), []).append(item)
    groups: dict[tuple[int, int], list[T]] = {}
    for tier, alike in tiers.items():
        sums = accumulate(map(source_bytes, alike))
        for item, size in zip(alike, sums, strict=True) if len(alike) >= _FAN else ():
            groups.setdefault((tier, size // (_FAN * FULL_BYTES)), []).append(item)
    return [group for group in groups.values() if len(group) > 1]
