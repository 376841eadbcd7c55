"""Flattening and combining with no store."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from treespec_core.combine.combined_tables import Combined, Combiner
from treespec_core.errors import TreespecError
from treespec_core.flatten.flattener import Flattener
from treespec_core.flatten.staging import Sink
from treespec_core.sources.finding import find_sources
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.schema import Schema


class MemoryRows:
    """Takes a flattener's rows, and gives them back as segments do."""

    def __init__(self) -> None:
        self._parts: dict[str, list[pl.DataFrame]] = {}

    def add(self, table: str, rows: pl.DataFrame) -> None:
        self._parts.setdefault(table, []).append(rows)

    def scan(self, table: str, dtypes: pl.Schema) -> pl.LazyFrame:
        frames = [pl.DataFrame(schema=dtypes), *self._parts.get(table, ())]
        return pl.concat(frames, how="diagonal").select(dtypes.names()).lazy()


def combined_in_memory(
    schema: Schema,
    extensions: Extensions,
    patterns: Sequence[str],
    folder: Path,
    flattener: Callable[[Schema, Extensions, Sink], Any] = Flattener,
) -> Combined:
    """Returns the combined tables of the files that match. The first that fails raises."""
    if not (files := find_sources(patterns, folder).files):
        raise no_files(patterns)
    results = flattener(schema, extensions, (rows := MemoryRows()).add).flatten(files)
    for result in results:
        if result.failure:
            raise result.failure.error_in(result.key)
    return Combiner(schema, results, {}).whole(rows.scan, with_keys=False)


def no_files(patterns: Sequence[str]) -> TreespecError:
    return TreespecError(
        f"no files match {', '.join(patterns) or 'an empty list'}; check the source"
    )
