"""The names that a store has published, each with the path that it permanently stands for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from treespec_core.inference.readings import reading_of
from treespec_core.inference.roots import ANY_JSON
from treespec_core.inference.shapes import BUILT_IN_PREFIXES, ShapeGroup, Steps
from treespec_core.spec.paths import OWN_NAME, parse_paths, quote_step
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec


@dataclass(frozen=True)
class SavedStep:
    """A step of a path, with URIs in place of the prefixes of any one spec."""

    text: str
    uris: frozenset[str] = frozenset()
    """The namespaces that it has stood for. Empty if they are not known."""
    is_qualified: bool = False
    is_group: bool = False

    @staticmethod
    def of(group: ShapeGroup) -> "SavedStep":
        if group.is_wildcard:
            return SavedStep(group.name)
        uris = frozenset(shape.uri for shape in group.shapes)
        return SavedStep(
            group.step(), uris, group.uri_to_name is not None, group.selection.is_group
        )

    def means(self, other: "SavedStep") -> bool:
        """Whether both are the same step. Namespaces count only if one of them is qualified."""
        must_agree = (self.is_qualified or other.is_qualified) and self.uris and other.uris
        is_same = (self.text, self.is_group) == (other.text, other.is_group)
        return is_same and not (must_agree and self.uris.isdisjoint(other.uris))

    def joined(self, other: "SavedStep") -> "SavedStep":
        is_qualified = self.is_qualified or other.is_qualified
        return replace(self, uris=self.uris | other.uris, is_qualified=is_qualified)


SavedPath = tuple[SavedStep, ...]
NAME_PATH: SavedPath = (SavedStep(OWN_NAME),)


def saved_path(steps: Steps) -> SavedPath:
    return tuple(map(SavedStep.of, steps))


@dataclass
class PublishedTable:
    paths: dict[str, SavedPath] = field(default_factory=dict)
    """The path of each column and child, by name."""
    links: list[tuple[str, str]] = field(default_factory=list)
    """The name of each child, with its table."""
    roots: list[str] = field(default_factory=list)
    """The root elements that have been its rows."""
    is_shared: bool = False
    """Whether several paths have led to it, so that its rows say which parent they have."""
    readings: dict[str, str] = field(default_factory=dict)
    """The types that earlier rules of inference chose. Each stays while it holds the values."""
    headers: dict[str, list[str]] = field(default_factory=dict)
    """The `header` rule of each column that has one. It only grows, as names depend on it."""

    def note_header(self, name: str, texts: Sequence[str]) -> list[str]:
        """Adds the texts that come after the known ones, and returns them all."""
        known = self.headers.get(name, [])
        if texts[len(known) :]:
            self.headers = self.headers | {name: [*known, *texts[len(known) :]]}
        return self.headers.get(name, [])

    def note(self, name: str, path: SavedPath, child: str | None = None) -> None:
        if not _means(old := self.paths.setdefault(name, path), path):
            return
        self.paths[name] = tuple(map(SavedStep.joined, old, path))
        if child and (name, child) not in self.links:
            self.links.append((name, child))

    def names_for(self, paths: Sequence[SavedPath]) -> dict[int, str]:
        """Returns the latest published name of each path that has one, by index."""
        by_text: dict[tuple[str, ...], list[int]] = {}
        for index, path in enumerate(paths):
            by_text.setdefault(tuple(step.text for step in path), []).append(index)
        found: dict[int, str] = {}
        for name, old in self.paths.items():
            alike = by_text.get(tuple(step.text for step in old), [])
            if len(meant := [index for index in alike if _means(old, paths[index])]) == 1:
                found[meant[0]] = name
        return found


def _means(old: SavedPath, new: SavedPath) -> bool:
    return len(old) == len(new) and all(map(SavedStep.means, old, new))


@dataclass
class Published:
    tables: dict[str, PublishedTable] = field(default_factory=dict)
    """Every table that was ever published, oldest first."""

    def copy(self) -> "Published":
        """Returns names that can be added to, without a change to these."""
        return Published(
            {
                name: replace(each, paths=dict(each.paths), links=list(each.links))
                for name, each in self.tables.items()
            }
        )

    def table(self, name: str) -> PublishedTable:
        return self.tables.setdefault(name, PublishedTable())

    def note_roots(self, table: str, elements: Iterable[str]) -> None:
        self.table(table).roots = sorted({*self.table(table).roots, *elements})

    def note_spec(self, spec: TreeSpec) -> None:
        """Adds the names of a spec for which no published names were saved."""
        schema = Schema(spec)
        uris = {prefix: uri for uri, prefix in BUILT_IN_PREFIXES.items()} | spec.meta.namespaces
        self.note_roots(schema.root.name, spec.nodes[schema.root.node].element or [ANY_JSON])
        for name, table in schema.tables.items():
            published = self.table(name)
            published.is_shared |= sum(link.parent != name for link in table.up) > 1
            for column, each in table.fields.items():
                published.note(column, _parsed(each.path or ".", uris))
                published.note_header(column, each.header or ())
            for link in table.down:
                path = link.path or quote_step(schema.tables[link.table].elements[0])
                published.note(link.member, _parsed(path, uris, link.is_group), link.table)

    def keep_types(self, spec: TreeSpec) -> None:
        """Makes the spec's types last, so that new rules of inference do not change them."""
        for name, table in Schema(spec).tables.items():
            self.table(name).readings = {n: reading_of(each) for n, each in table.fields.items()}


def _parsed(text: str, uris: dict[str, str], is_group: bool = False) -> SavedPath:
    steps, *others = parse_paths(text)
    if text == OWN_NAME or others:
        # Inference writes one path, so several only reserve their name.
        return (SavedStep(text),)
    return tuple(
        SavedStep(
            str(replace(step, prefix=None)),
            frozenset([uris[step.prefix]] if step.prefix else []),
            bool(step.prefix),
            is_group and step is steps[-1],
        )
        for step in steps
    )
