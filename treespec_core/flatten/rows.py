"""The rows of text that the walker builds, and the frames in which it returns them."""

import polars as pl
from xxhash import xxh3_64_intdigest

from treespec_core.errors import SourceError
from treespec_core.spec import columns

LINK = "_link"
"""A column with the index in `Schema.links` of each row's link to its parent, or -1 for a root."""
CELL_LINE = "_line:"
"""The prefix of a column that holds the line of each cell of a typed column."""

RAW_SCHEMA = {
    LINK: pl.Int32(),
    **{
        name: columns.DTYPES[name]
        for name in (
            *(columns.ID, columns.PARENT_ID, columns.FILE, columns.LINE),
            *(columns.SLOT, columns.SCOPE, columns.LAYOUT),
        )
    },
}

Unmapped = dict[str, tuple[int | None, int]]
"""For each unmapped path, the first line that it is on and how often it occurs."""


def first_id(key: str) -> int:
    """Returns the `_id` of a file's first row. The rest count up from it, in document order."""
    return xxh3_64_intdigest(key.encode()) >> 2


def unmapped_error(path: str, line: int | None) -> SourceError:
    return SourceError(
        f"no field or child takes {path}; map it, or set meta.unmapped to keep or drop", line
    )
