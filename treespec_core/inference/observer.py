"""Counting paths and gathering their values. The inner loop is compiled, in `PathCounter`."""

from collections import Counter
from collections.abc import Iterator
from heapq import nsmallest

from xxhash import xxh3_64_intdigest

from treespec_core.flatten.compiled.native import PathCounter
from treespec_core.inference import words
from treespec_core.inference.facts import (
    FIRST_ROW,
    MAX_KINDS,
    MAX_NAMES,
    MAX_PLACES,
    OTHER_NAMES,
    SAMPLE_SIZE,
    VARIANT,
    Facts,
    FactsByPath,
    add_facts,
    plain_tag,
)
from treespec_core.inference.readings import ALL_READINGS, JSON_LITERALS, narrow_readings
from treespec_core.inference.record_samples import Sampler, WalkState, merge_copies
from treespec_core.spec.routes import split_tag

_EXAMPLE_LENGTH = 256
"""Enough for the name of a column in a header."""


class Tally(PathCounter):
    """The counts and values at one path since `settle` was last called."""

    walk_state: WalkState
    sampler: Sampler | None

    def __init__(self, path: tuple[str, ...], walk_state: WalkState) -> None:
        self.path, self.walk_state = path, walk_state
        self.has_one_name = path[-1] != OTHER_NAMES
        variants = [step.split(VARIANT)[1:] for step in path if VARIANT in step]
        is_in_place = any(len(each) == 1 and each != [FIRST_ROW] for each in variants)
        self.has_variants = self.has_one_name and not is_in_place
        self.variants_above = len(variants)
        self.is_header = path[0] == "json" and words.is_header(words.words_of(path[-1]))
        self.children: dict[str, Tally] = {}
        self.attributes: dict[str, Tally] = {}
        self.follows: set[str] = set()
        if _is_identifier(path):
            depth = len(path) - 1 - path[-1].startswith("@")
            self.sampler = Sampler(self.walk_state, depth)

    def attribute(self, tag: str) -> "Tally":
        if tag not in self.attributes:
            self.attributes[tag] = Tally((*self.path, f"@{tag}"), self.walk_state)
        return self.attributes[tag]

    def child(self, tag: str) -> "Tally":
        if tag not in self.children and len(self.children) >= MAX_NAMES:
            tag = OTHER_NAMES
        if tag not in self.children:
            self.children[tag] = Tally((*self.path, tag), self.walk_state)
        return self.children[tag]

    def meet(self, tag: str, previous: "Tally | None") -> "Tally":
        """Returns the tally of an element that has not followed `previous` before."""
        tally = self.child(tag)
        if tally.has_one_name:
            tally.follows.add(previous.path[-1] if previous else "")
        return tally

    def variant(self, key: int | tuple[bool, str, str]) -> "Tally":
        """Returns a new tally for a place or a kind, or this one if it has too many."""
        if isinstance(key, int):
            parts, has_room = [str(key)], key <= MAX_PLACES
        else:
            parts, has_room = ["@" * key[0] + key[1], key[2]], len(self.variants) < MAX_KINDS
        if not has_room:
            return self
        path = (*self.path[:-1], VARIANT.join([self.path[-1], *parts]))
        tally = self.variants[key] = Tally(path, self.walk_state)
        tally.plain = self
        return tally

    def descendants(self) -> Iterator["Tally"]:
        queue = list(self.children.values())
        for tally in queue:
            yield tally
            yield from tally.attributes.values()
            queue += [*tally.children.values(), *tally.variants.values()]


def settle(top: Tally, known: FactsByPath) -> None:
    """Adds the tallies to the facts, and empties them. Their samples of records stay."""
    found: FactsByPath = {}
    batch: list[tuple[Facts, list[str]]] = []
    tallies = list(top.descendants())
    for tally in tallies:
        path, count = tally.path, tally.branches + tally.leaves
        facts = Facts(count, tally.repeats, set(tally.follows), tally.loose_texts, tally.branches)
        found[path], facts.filled = facts, tally.filled
        if tally.values:
            facts.fits = known[path].fits if path in known else None
            _describe(facts, tally)
            batch.append((facts, list(tally.values)))
    narrow_readings(batch, top.path[0] == "json")
    for tally in tallies:
        facts = found[tally.path]
        if tally.has_strings:
            facts.fits = (ALL_READINGS if facts.fits is None else facts.fits) - JSON_LITERALS
        tally.keeps_only_extremes |= (
            facts.fits == frozenset() and facts.varies and not tally.sampler
        )
        tally.branches = tally.leaves = tally.loose_texts = tally.filled = 0
        tally.values, tally.has_strings = {}, False
    top.walk_state.held_bytes = 0
    add_facts(known, found)


def add_samples(top: Tally, known: FactsByPath) -> None:
    """Adds the samples of records to the facts, after the last `settle`."""
    for tally in top.descendants():
        if tally.sampler:
            known[tally.path].copies = merge_copies(tally.sampler.copies, {})


def _is_identifier(path: tuple[str, ...]) -> bool:
    names = [split_tag(plain_tag(step))[1] for step in path[-3:]]
    return words.is_identifier(words.subject_of(names))


def _describe(facts: Facts, tally: Tally) -> None:
    values = tally.values
    facts.example = min(values)[:_EXAMPLE_LENGTH]
    facts.varies = len(values) > 1 or facts.example not in values
    if tally.sampler:
        hashes = zip(map(xxh3_64_intdigest, map(str.encode, values)), values.values(), strict=True)
        facts.sample = Counter(dict(nsmallest(SAMPLE_SIZE, hashes)))
