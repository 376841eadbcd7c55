"""Cutting JSON Lines between records, and joining the results of the pieces."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count
from operator import or_
from pathlib import Path
from typing import NamedTuple

import polars as pl

from treespec_core.errors import SourceError
from treespec_core.flatten.compiled.native import count_lines
from treespec_core.flatten.results import Flattened
from treespec_core.sources.opening import Content
from treespec_core.spec.columns import REPORT_SCHEMAS, UNMAPPED

_BETWEEN_RECORDS = re.compile(rb"\}[ \t\r]*\n\s*(?=\{)")
"""No string holds a line feed, and within a value a comma would stand here."""
_FIRST_RECORD = re.compile(rb"(\xef\xbb\xbf)?\s*\{[^\0]")
_HEAD_BYTES = 8 * 2**20
_STEP_BYTES = 2**18
_LONGEST_UNCUT_BYTES = 64 * 2**20


class Place(NamedTuple):
    """Where in its file a piece lies."""

    first_line: int
    rows_before: Callable[[int], int]
    """Takes the piece's own count of rows, and returns that of all earlier pieces."""


def can_be_cut(content: Content) -> bool:
    head = content.read(_HEAD_BYTES)
    return bool(_FIRST_RECORD.match(head) and _BETWEEN_RECORDS.search(head))


def cut(content: Content, size: int, folder: Path) -> Iterator[tuple[Path, int]]:
    """Writes pieces of at least this size, but for the last. Yields each with its first line."""
    line, data = 1, content.read(_STEP_BYTES)
    for number in count():
        first_line, found, previous = line, None, b""
        with (path := folder / str(number)).open("wb") as piece:
            while data and not found:
                found = _BETWEEN_RECORDS.search(data) if piece.tell() >= size else None
                end = found.end() if found else len(data)
                piece.write(own := data[:end])
                line += count_lines(own) - (previous[-1:] + own[:1] == b"\r\n")
                if piece.tell() > size + _LONGEST_UNCUT_BYTES:
                    raise SourceError("there is no place to cut, and a piece is held whole")
                previous, data = own, data[end:] or content.read(_STEP_BYTES)
        yield path, first_line
        if not data:
            return


def joined(results: Sequence[Flattened]) -> Flattened:
    """Returns what is known of all the pieces' rows together, but for how full they are."""
    whole = replace(results[0], extra_columns={}, digits={}, attributes={}, filled={})
    whole.rows = dict(sum((Counter(each.rows) for each in results), Counter[str]()))
    whole.matched = f"{reduce(or_, (int(each.matched or '0', 16) for each in results)):x}"
    for each in results:
        whole.attributes = each.attributes | whole.attributes
        for table, types in each.extra_columns.items():
            whole.note_columns(table, types)
        for table, columns in each.digits.items():
            for name, digits in columns.items():
                whole.note_digits(table, name, digits)
    return whole


def joined_unmapped(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat([REPORT_SCHEMAS[UNMAPPED].to_frame(), *frames])
    paths = rows.group_by("file", "path", maintain_order=True)
    return paths.agg(pl.first("line"), pl.sum("count")).select(rows.columns)
