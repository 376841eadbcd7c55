"""Puts new names into the SQL that DuckDB prints for a foreign key or an index."""

import re
from collections.abc import Mapping

from treespec_core.load.identifiers import quote

_NAME = r'"(?:[^"]|"")*"|\w+'
_TEXT = r"'(?:[^']|'')*'"
_TABLE = rf"(?P<start>{{}} (?:(?:{_NAME})\.)*)(?P<table>{_NAME})"
_FOREIGN_KEY = rf"{_TABLE.format('REFERENCES')}(?P<columns>\((?:{_NAME}|, )*\))"
_INDEX = rf"{_TABLE.format(' ON')}(?P<columns>.*)"


def with_new_names(sql: str, old: str, new: str, columns: Mapping[str, str]) -> str:
    """Renames the table `old` and its columns where a `CREATE` statement refers to them."""
    folded = {name.lower(): quote(renamed) for name, renamed in columns.items()}

    def column(found: re.Match[str]) -> str:
        is_function = found.string.startswith("(", found.end())
        return found[0] if is_function else folded.get(_plain(found[0]), found[0])

    def reference(found: re.Match[str]) -> str:
        if _plain(found["table"] or "") != old.lower():
            return found[0]
        return found["start"] + quote(new) + re.sub(f"{_TEXT}|{_NAME}", column, found["columns"])

    wanted = _FOREIGN_KEY if sql.startswith("CREATE TABLE") else _INDEX
    # Texts and names are matched too, so that nothing inside them is.
    return re.sub(f"{wanted}|{_TEXT}|{_NAME}", reference, sql, flags=re.DOTALL)


def _plain(name: str) -> str:
    return (name[1:-1].replace('""', '"') if name.startswith('"') else name).lower()
