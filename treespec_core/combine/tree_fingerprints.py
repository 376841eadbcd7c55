"""Fingerprints that change when a tree's rows do, computed without reading all the rows."""

from collections.abc import Mapping, Sequence

import polars as pl
from xxhash import xxh3_64_hexdigest

from treespec_core.combine.dedup import Verdict
from treespec_core.flatten.results import Flattened
from treespec_core.spec.columns import FILE, ID, TREE


def tree_fingerprints(
    roots: pl.LazyFrame,
    files: Sequence[Flattened],
    verdict: Verdict,
    moved: Mapping[str, pl.DataFrame],
) -> dict[str, str]:
    """Hashes each source file that keeps a root, with the rows that its tree lost and gained."""
    changes: dict[str, int] = {}

    def add(rows: pl.DataFrame, tree: str, content: pl.Expr) -> None:
        hashed = rows.select(tree, change=content.hash()).group_by(tree).sum()
        for key, change in hashed.iter_rows():
            changes[key] = (changes.get(key, 0) + change) % 2**64

    for rows in verdict.dropped.values():
        add(rows, FILE, pl.col(ID))
    for rows in moved.values():
        add(rows, FILE, pl.col(ID))
        add(rows, TREE, pl.struct(pl.all()))

    rooted = set(roots.select(FILE).unique().collect()[FILE])
    return {
        file.key: xxh3_64_hexdigest(f"{file.content_hash} {changes.get(file.key, 0)}".encode())
        for file in files
        if file.key in rooted
    }
