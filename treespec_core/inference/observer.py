"""The walk that counts paths and gathers their values. Its inner loop runs for every element."""

from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import nsmallest

from xxhash import xxh3_64_intdigest

from treespec_core.flatten.elements import all_text, is_element
from treespec_core.flatten.streaming import Element
from treespec_core.flatten.xml_reader import MAX_DEPTH, too_deep
from treespec_core.inference import words
from treespec_core.inference.facts import MAX_NAMES, OTHER_NAMES, SAMPLE_SIZE, Facts, FactsByPath
from treespec_core.inference.readings import ALL_READINGS, JSON_LITERALS, narrow_readings
from treespec_core.inference.record_samples import Sampler, WalkState, merge_copies
from treespec_core.spec import json_elements
from treespec_core.spec.layout import BLANK
from treespec_core.spec.routes import split_tag

_EXAMPLE_LENGTH = 40


class Tally:
    """The counts and values at one path since `take_facts` was last called."""

    __slots__ = (
        *("path", "children", "first", "next", "follows", "visit", "parent_visit"),
        *("repeats", "branches", "loose_texts", "texts", "attributes"),
        *("walk_state", "earlier", "sampler", "samplers"),
    )

    def __init__(
        self, path: tuple[str, ...], earlier: FactsByPath, walk_state: WalkState | None = None
    ) -> None:
        """`earlier` has the facts of the files that came before."""
        self.path, self.earlier = path, earlier
        self.walk_state = walk_state or WalkState(path[0] == "json")
        self.children: dict[str, Tally] = {}
        self.first: dict[object, Tally] = {}
        """The children that have come first, by tag."""
        self.next: dict[object, Tally] = {}
        """The siblings that have come next. One look-up both finds a tally and learns the order."""
        self.follows: set[str] = set()
        self.visit = self.parent_visit = self.branches = self.loose_texts = 0
        self.repeats = False
        self.texts: list[str | None] = []
        self.attributes: dict[str, list[str]] = {}
        self.sampler = self._sampler_for(path) if _is_identifier(path) else None
        self.samplers: dict[str, Sampler] = {}
        """A sampler for each attribute that is an identifier."""

    def attribute(self, name: str) -> list[str]:
        """Returns the list that collects an attribute's values."""
        path = (*self.path, f"@{name}")
        if path[0] == "xml" and name not in self.samplers and _is_identifier(path):
            self.samplers[name] = self._sampler_for(path)
        return self.attributes.setdefault(name, [])

    def _sampler_for(self, path: tuple[str, ...]) -> Sampler:
        copies = self.earlier[path].copies if path in self.earlier else {}
        return Sampler(self.walk_state, len(self.path) - 1, copies)

    def child(self, tag: str) -> "Tally":
        if tag not in self.children and len(self.children) >= MAX_NAMES:
            tag = OTHER_NAMES
        if tag not in self.children:
            self.children[tag] = Tally((*self.path, tag), self.earlier, self.walk_state)
        return self.children[tag]

    def walk(self, nodes: Iterable[Element], previous: "Tally | None" = None) -> "Tally | None":
        """Counts children of the current element, and returns the last child's tally."""
        visit, expected = self.visit, previous.next if previous else self.first
        for node in nodes:
            tail = node.tail
            if tail and tail.strip(BLANK):
                self.loose_texts += 1
            tally = expected.get(node.tag) or self.meet(node, previous)
            if tally is None:
                continue
            if tally.parent_visit == visit:
                tally.repeats = True
            tally.parent_visit, previous, expected = visit, tally, tally.next
            for name, value in node.items():
                (tally.attributes.get(name) or tally.attribute(name)).append(value)
                if name in tally.samplers:
                    tally.samplers[name].note(value, node)
            if not len(node):
                tally.texts.append(text := node.text)
                if tally.sampler:
                    tally.sampler.note(text, node)
                continue
            loose_texts = tally.loose_texts
            tally.enter(node)
            if tally.walk(node) is None:
                tally.branches, tally.loose_texts = tally.branches - 1, loose_texts
                tally.texts.append(all_text(node))
        return previous

    def enter(self, element: Element) -> None:
        self.visit += 1
        self.branches += 1
        text = element.text
        if text and text.strip(BLANK):
            self.loose_texts += 1

    def meet(self, node: Element, previous: "Tally | None") -> "Tally | None":
        """Returns the tally of an element that has not followed `previous` before."""
        if not is_element(node):
            if self.path[0] == "json":
                self.child(node.text or "").repeats = True
            return None
        if len(self.path) + (self.path[0] == "json") > MAX_DEPTH:
            raise too_deep(node.sourceline)
        tally = self.child(str(node.tag))
        if tally.path[-1] != OTHER_NAMES:
            (previous.next if previous else self.first)[node.tag] = tally
            tally.follows.add(previous.path[-1] if previous else "")
        return tally

    def descendants(self) -> Iterator["Tally"]:
        queue = list(self.children.values())
        for tally in queue:
            yield tally
            queue += tally.children.values()


def take_facts(top: Tally, known: FactsByPath) -> FactsByPath:
    """Returns the tallies as facts and empties them. It skips readings that `known` rules out."""
    found: FactsByPath = {}
    batch: list[tuple[Facts, list[str]]] = []

    def take(
        path: tuple[str, ...], facts: Facts, texts: Iterable[str | None], sampler: Sampler | None
    ) -> None:
        found[path] = facts
        if values := _counted(texts, "" if path[0] == "json" else BLANK):
            facts.copies = merge_copies(sampler.copies, {}) if sampler else {}
            facts.fits = known[path].fits if path in known else None
            _describe(facts, path, values)
            batch.append((facts, list(values)))

    with_strings = []
    for tally in top.descendants():
        count = tally.branches + len(tally.texts)
        facts = Facts(count, tally.repeats, set(tally.follows), tally.loose_texts, tally.branches)
        take(tally.path, facts, tally.texts, tally.sampler)
        if top.path[0] == "xml":
            for name, values in tally.attributes.items():
                take(
                    (*tally.path, f"@{name}"), Facts(len(values)), values, tally.samplers.get(name)
                )
        elif json_elements.STRING in tally.attributes.get(json_elements.KIND, ()):
            with_strings.append(facts)
        tally.branches = tally.loose_texts = 0
        tally.texts.clear()
        tally.attributes.clear()
    narrow_readings(batch)
    for facts in with_strings:
        facts.fits = (ALL_READINGS if facts.fits is None else facts.fits) - JSON_LITERALS
    return found


def _counted(texts: Iterable[str | None], padding: str) -> dict[str, int]:
    """Counts each value, without its padding. Empty values are left out."""
    values: dict[str, int] = {}
    for text, count in Counter(texts).items():
        if text and (value := text.strip(padding)):
            values[value] = values.get(value, 0) + count
    return values


def _is_identifier(path: tuple[str, ...]) -> bool:
    return words.is_identifier(words.subject_of([split_tag(tag)[1] for tag in path[-3:]]))


def _describe(facts: Facts, path: tuple[str, ...], values: dict[str, int]) -> None:
    facts.filled = sum(values.values())
    facts.example = min(values)[:_EXAMPLE_LENGTH]
    if _is_identifier(path):
        hashes = zip(map(xxh3_64_intdigest, map(str.encode, values)), values.values(), strict=True)
        facts.sample = Counter(dict(nsmallest(SAMPLE_SIZE, hashes)))
