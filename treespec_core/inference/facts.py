"""The statistics that inference keeps for each path. They can be merged in any order."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from heapq import nsmallest

from treespec_core.inference.record_samples import CopiesByRank, merge_copies

SAMPLE_SIZE = 256
MAX_NAMES = 2000
"""The most names that are told apart below one element. Any more are taken to be data."""
OTHER_NAMES = "*"
"""The tag under which all names after the first MAX_NAMES are counted."""
MAX_KINDS, MAX_PLACES = 160, 256
"""The most kinds of record, and places in an array, that are counted apart at one path."""
VARIANT = "\0"
"""Goes after a tag, before each part of a variant: a place, FIRST_ROW, or a tag and its value."""
FIRST_ROW = "0"


@dataclass(frozen=True)
class Statement:
    """What one declaration of a schema says of an element or attribute."""

    description: str | None
    is_required: bool
    rules: tuple[tuple[str, str | tuple[str, ...]], ...]


@dataclass(slots=True)
class Facts:
    count: int = 0
    repeats: bool = False
    follows: set[str] = field(default_factory=set)
    """The tags that came directly before it. An empty tag means that it came first."""
    loose_texts: int = 0
    """How many pieces of text stood between its child elements."""
    branches: int = 0
    """How many of its occurrences had child elements."""
    filled: int = 0
    """How many of its values were not blank."""
    fits: frozenset[str] | None = None
    """The readings (candidate types) that suit every value. None until there is a value."""
    whole_digits: int = 0
    scale: int = 0
    shortest: int = 0
    """The length of its shortest value, if it has one."""
    longest: int = 0
    example: str | None = None
    varies: bool = False
    """Whether it has had another value than its example."""
    sample: Counter[int] = field(default_factory=Counter)
    """For an identifier: the count of each of the values with the lowest hashes."""
    copies: CopiesByRank = field(default_factory=dict)
    """For an identifier: a sample of the records that had it."""
    defaults: frozenset[str | None] = frozenset()
    """In a schema: the default or fixed value of each declaration, or None for one with neither."""
    statements: frozenset[Statement] = frozenset()

    def add(self, other: "Facts") -> None:
        self.count += other.count
        self.repeats |= other.repeats
        self.follows |= other.follows
        self.loose_texts += other.loose_texts
        self.branches += other.branches
        self.filled += other.filled
        if other.fits is not None:
            self.fits = other.fits if self.fits is None else self.fits & other.fits
        self.whole_digits = max(self.whole_digits, other.whole_digits)
        self.scale = max(self.scale, other.scale)
        if "decimal" not in (self.fits or ()):
            self.whole_digits = self.scale = 0
        self.shortest = min(filter(None, [self.shortest, other.shortest]), default=0)
        self.longest = max(self.longest, other.longest)
        self.varies |= other.varies or len({self.example, other.example, None}) > 2
        self.example = min(filter(None, [self.example, other.example]), default=None)
        self.defaults |= other.defaults
        self.statements |= other.statements
        if other.copies:
            self.copies = merge_copies(self.copies, other.copies)
        if other.sample:
            both = self.sample + other.sample
            self.sample = Counter(dict(nsmallest(SAMPLE_SIZE, both.items())))

    @property
    def distinct_share(self) -> float:
        return len(self.sample) / self.sample.total() if self.sample else 0


def total(several: Iterable[Facts]) -> Facts:
    """Returns the sum, which for just one is that one itself."""
    if len(several := list(several)) == 1:
        return several[0]
    facts = Facts()
    for each in several:
        facts.add(each)
    return facts


FactsByPath = dict[tuple[str, ...], Facts]
"""A path is the format, then lxml's tags from the root down. An attribute's tag follows an @."""


def plain_tag(step: str) -> str:
    return step.partition(VARIANT)[0]


def add_facts(known: FactsByPath, more: FactsByPath) -> None:
    for path, facts in more.items():
        if path not in known:
            known[path] = Facts()
        known[path].add(facts)
