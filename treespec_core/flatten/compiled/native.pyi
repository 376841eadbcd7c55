from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import polars as pl

from treespec_core.flatten.rows import Unmapped
from treespec_core.flatten.streaming import Visitor
from treespec_core.spec.plan import Plan

class Tape:
    """Holds the part of one document that has been parsed and not yet released."""

    prolog: list[bytes]
    """The comments and instructions before the root."""
    epilog: list[bytes]

    @property
    def root(self) -> TapeNode | None: ...
    def measure(self) -> None:
        """Makes the unfinished elements span all that has been parsed. `root` does so too."""

    def release(self, parent: TapeNode, count: int) -> None: ...

class TapeNode:
    """An element, or else a comment, an instruction or a JSON marker, whose text is its markup."""

    is_element: bool
    tag: str
    """In lxml's notation. A JSON marker has its member's."""
    kind: str
    """One of the kinds in `json_elements`. It is empty in XML."""
    line: int
    text: str
    tail: str
    all_text: str
    attributes: dict[str, str]
    declared: dict[str | None, str]
    """The URI of each prefix that the element itself declares."""
    parent: TapeNode | None
    first: TapeNode | None
    next: TapeNode | None
    previous: TapeNode | None

    def is_identical(self, other: TapeNode) -> bool:
        """Whether two complete nodes agree in all but their prefixes, lines and own tails."""

    def __len__(self) -> int: ...
    def __bool__(self) -> bool: ...
    def __iter__(self) -> Iterator[TapeNode]: ...

class XmlParser:
    size: int
    """How many bytes of UTF-8 the document has taken. It is 0 until the root has ended."""
    last_line: int

    def __init__(self, tape: Tape, dtd: bytes, first_line: int) -> None: ...
    def feed(self, chunk: bytes, is_last: bool) -> None: ...

class JsonSyntaxError(Exception): ...

class JsonParser:
    count: int
    """How many outermost values have begun."""
    line: int

    def __init__(self, tape: Tape, window: int, lists_roots: bool, first_line: int) -> None: ...
    def feed(self, chunk: bytes, is_last: bool) -> None: ...

def count_lines(text: bytes) -> int:
    """Counts the ends of lines as the JSON parser does, far faster than `bytes.count`."""

def end_of_first_value(text: bytes) -> int | None: ...

class Walker:
    unmapped: Unmapped
    matched: int
    """The `path_bits` of the fields and children that have matched in this file."""

    def __init__(self, plan: Plan) -> None: ...
    def start_file(self, key: str) -> None:
        """Forgets the elements left open by a file that failed. Its finished rows stay."""

    @property
    def row_count(self) -> int:
        """How many rows this file has had so far."""

    def drain(self) -> dict[str, pl.DataFrame]:
        """Returns the rows finished since the last call, in the order in which they ended.

        Each table that has any gets RAW_SCHEMA, then a text column for each column that has a
        value, with a CELL_LINE column beside each that is typed or has rules.
        """

    def visit_root(self, root: TapeNode) -> None: ...
    def open(self, element: TapeNode) -> bool: ...
    def visit_children(self, parent: TapeNode, count: int) -> None: ...
    def close(self, element: TapeNode) -> None: ...

class Redactor:
    """A visitor that redacts what a plan's columns say, in every match, and hands it on."""

    matched: set[str]
    """The columns that have matched in this file."""

    def __init__(self, plan: Plan) -> None: ...
    def start_file(self, hashed: Callable[[str, str], str], inner: Visitor) -> None:
        """`hashed` takes a value and returns what stands in for it."""

    def visit_root(self, root: TapeNode) -> None: ...
    def open(self, element: TapeNode) -> bool: ...
    def visit_children(self, parent: TapeNode, count: int) -> None: ...
    def close(self, element: TapeNode) -> None: ...

class RankFilter:
    highest: int
    most_in_one_file: int

def nearest_values(
    record: TapeNode,
    left_out: str,
    key_below: Callable[[int, str], int],
    most: int,
    most_elements: int,
) -> dict[int, int]: ...

class CountingState:
    held_bytes: int
    """About how much memory the counters' values take."""
    file: int
    kind_ranking: Callable[[str], int]

class PathCounter:
    visit: int
    branches: int
    leaves: int
    loose_texts: int
    repeats: bool
    has_strings: bool
    has_one_name: bool
    has_variants: bool
    variants_above: int
    is_header: bool
    """Whether the items of its arrays are counted by place."""
    variants: dict[int | tuple[bool, str, str], Any]
    """By place, by 0 for a first row of text, or by a kind: (is an attribute, tag, value)."""
    plain: Self | None
    filled: int
    values: dict[str, int]
    keeps_only_extremes: bool
    """Whether `values` takes only what is the shortest, the longest or the lowest so far."""
    walk_state: CountingState
    sampler: RankFilter | None

    def walk(self, first: TapeNode, count: int, previous: Self | None = None) -> Self | None: ...
    def open(self, child: TapeNode, previous: Self | None) -> Self: ...

def count_filled(cells: pl.Series, lengths: list[int]) -> list[int]:
    """Counts the cells that are neither null nor an empty text, in each run of rows in turn."""

def may_contain(texts: pl.Series, part: str) -> bool:
    """False only if no cell contains it. The bytes that cells share are searched once."""

def row_digests(labels: Sequence[str], texts: pl.DataFrame) -> pl.Series:
    """Returns each row's XXH3-128, in hex, of its cells that are not null, each after its label."""
