"""Tables as lists of dicts."""

from collections.abc import Hashable, Sequence
from typing import Any

from treespec_core.errors import TreespecError, suggest
from treespec_core.spec.hooks import Row
from treespec_core.spec.schema import Schema, Table

Tables = dict[str, list[Row]]


class PlainSchema(Schema):
    """A schema for the in-memory API, where hooks that the spec does not name may add columns."""

    def has_unknown_columns(self, table: Table) -> bool:
        return True


def key_of(row: Row, columns: Sequence[str]) -> tuple[Hashable, ...]:
    """Returns the row's values as a dict key, in which a list or NaN equals its like."""
    return tuple(_hashable(row.get(name)) for name in columns)


def _hashable(value: Any) -> Hashable:
    try:
        hash(value)
    except TypeError:
        return ("repr", repr(value))
    return value if value == value else ("repr", repr(value))


def check_table_names(unknown: Sequence[str], unnamed: Sequence[str]) -> None:
    """Raises for a likely misspelling: one name has no table, while another table has no use.

    An unknown name alone is allowed, since a table with no rows may be left out.
    """
    if unknown and unnamed:
        raise TreespecError(f"there is no table {unknown[0]!r}{suggest(unknown[0], unnamed)}")
