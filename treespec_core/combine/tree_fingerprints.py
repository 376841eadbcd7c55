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
    lost = [*verdict.dropped.values(), *moved.values()]
    hashes = [
        *(rows.select(key=FILE, change=pl.col(ID).hash()) for rows in lost),
        *(rows.select(key=TREE, change=pl.struct(pl.all()).hash()) for rows in moved.values()),
    ]
    changes = dict(pl.concat(hashes).group_by("key").sum().iter_rows()) if hashes else {}
    rooted = set(roots.select(FILE).unique().collect()[FILE])
    return {
        file.key: xxh3_64_hexdigest(f"{file.content_hash} {changes.get(file.key, 0)}".encode())
        for file in files
        if file.key in rooted
    }
