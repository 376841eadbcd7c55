"""The limits on a document, whatever its format."""

from treespec_core.errors import SourceError

MAX_DEPTH = 256
MAX_VALUE_BYTES = 10**9


def too_deep(line: int | None) -> SourceError:
    return SourceError(f"elements are nested more than {MAX_DEPTH} deep, which is the limit", line)


def too_long(line: int | None) -> SourceError:
    return SourceError("one value is over 1 GB, which is the limit; split it or remove it", line)
