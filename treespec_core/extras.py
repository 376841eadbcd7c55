"""Importing what only an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from treespec_core.errors import TreespecError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise TreespecError(
            f"this needs the {extra!r} extra; add it with: pip install 'treespec[{extra}]'"
        ) from error
