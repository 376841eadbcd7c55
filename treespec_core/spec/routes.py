"""The paths of a table's fields and children, resolved for one document format."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Generic, Literal, NamedTuple, TypeVar

from treespec_core.spec.json_elements import ITEM, element_name, escape_text
from treespec_core.spec.paths import LAST, Path, Step, parse_paths
from treespec_core.spec.schema import Link, Schema, Table

T = TypeVar("T")
Format = Literal["xml", "json"]

XSI = "http://www.w3.org/2001/XMLSchema-instance"
XML = "http://www.w3.org/XML/1998/namespace"
_PLACEHOLDER = "unnamed"


def split_tag(tag: str) -> tuple[str, str]:
    """Returns the namespace URI, which is empty if there is none, and the local name."""
    uri, _, name = tag.rpartition("}")
    return uri[1:], name


def folded(name: str) -> str:
    """Returns one spelling for `PatientID`, `patient_id` and `patient-id`."""
    return name.lower().replace("_", "").replace("-", "")


class RouteTest(NamedTuple):
    """Whether a route from an element leads to a value or, with none given, to anything."""

    route: "Route"
    value: str | None = None
    is_of_later_siblings: bool = False
    """Whether the route's one step is to a later sibling, and not to a child."""


@dataclass(frozen=True)
class Match:
    """A test of an element or attribute. One that is created gets the first of the names."""

    names: tuple[str, ...]
    uri: str | None = None
    any_case: bool = False
    conditions: tuple[RouteTest, ...] = ()
    is_wildcard: bool = False
    excluded: tuple[RouteTest, ...] = ()
    """The tests that must not hold."""
    place: int = 0
    """Its place, from 1, among the siblings that pass all the rest."""
    is_onward: bool = False
    selector: str = field(default="", compare=False)
    """Its conditions and place as a path spells them."""

    @property
    def wants_last(self) -> bool:
        return any(test.is_of_later_siblings for test in self.excluded)

    def takes_place(self, place: int) -> bool:
        return self.place in (0, place) or (self.is_onward and place > self.place)

    def fits(self, tag: str) -> bool:
        if self.is_wildcard:
            return True
        uri, name = split_tag(tag)
        if self.uri not in (None, uri):
            return False
        if self.any_case:
            return folded(name) in map(folded, self.names)
        return name in self.names


class ByName(Generic[T]):
    """Finds the things whose match a tag may fit without trying all, as there may be thousands."""

    def __init__(self, things: Iterable[tuple[Match, T]]) -> None:
        self._numbered: dict[str | None, dict[int, T]] = {}
        for number, (match, thing) in enumerate(things):
            for name in [None] if match.is_wildcard else map(folded, match.names):
                self._numbered.setdefault(name, {})[number] = thing

    def near(self, tag: str) -> list[T]:
        found = self._numbered.get(folded(split_tag(tag)[1]), {}) | self._numbered.get(None, {})
        return [found[number] for number in sorted(found)]


@dataclass(frozen=True)
class Route:
    elements: tuple[Match, ...]
    attribute: Match | None = None

    def condition_routes(self) -> Iterator["Route"]:
        """Yields the routes to the values that this route's conditions test."""
        for depth, match in enumerate(self.elements, start=1):
            for below in (test.route for test in match.conditions if test.value is not None):
                yield Route(self.elements[:depth] + below.elements, below.attribute)

    def from_wrapper(self) -> "Route":
        return Route((WRAPPED, *self.elements), self.attribute)


WRAPPED = Match((ITEM,), is_wildcard=True, place=1)
"""The step from a wrapper to the row's own element."""


class Routes:
    def __init__(self, schema: Schema, format: Format) -> None:
        self._schema = schema
        self._is_json = format == "json"
        self._uris = {"xml": XML, "xsi": XSI, **schema.spec.meta.namespaces}

    def to_field(self, table: Table, name: str) -> list[Route]:
        """Returns every route to the field's value. A new value is written along the first."""
        return [route for routes in self.by_path(table, name) for route in routes]

    def by_path(self, table: Table, name: str) -> list[list[Route]]:
        """Returns the routes of each of the field's paths."""
        return [self._from_row(table, routes) for routes in self._from_element(table, name)]

    def _from_row(self, table: Table, routes: list[Route]) -> list[Route]:
        """In a group, a path starts among the siblings, or else inside the first of them."""
        if not table.is_wrapper:
            return routes
        if not table.is_group:
            return [route.from_wrapper() for route in routes]
        among = [route for route in routes if route.elements]
        inside = (
            route
            for route in routes
            if not route.elements or not (_names_its_start(table) or route.elements[0].is_wildcard)
        )
        return [*among, *(route.from_wrapper() for route in inside)]

    def _from_element(self, table: Table, name: str) -> list[list[Route]]:
        if name in table.name_fields or name in table.uri_fields:
            return [[]]
        if (self._schema.spec.nodes[table.node].fields or {})[name].path is None:
            name = table.fields[name].first_name(name)
            match = Match((element_name(name) if self._is_json else name,), any_case=True)
            return [[Route((match,)), Route((), match)]]
        paths = parse_paths(table.fields[name].path or ".")
        return [[self._to_value(table, path)] for path in paths]

    def _to_value(self, table: Table, path: Path) -> Route:
        """In JSON, `@id` also matches the member `id`, unless another field has that path."""
        route = self._resolve(path)
        if self._is_json and path and path[-1].is_attribute:
            as_member = (*path[:-1], replace(path[-1], is_attribute=False))
            if any(as_member in parse_paths(other.path or ".") for other in table.fields.values()):
                last = route.elements[-1]
                return Route((*route.elements[:-1], replace(last, names=last.names[:1])))
        return route

    def to_child(self, link: Link) -> list[Route]:
        """Returns every route to the child's element. A new child is written along the first."""
        if link.is_to_self:
            steps = (self._match(path[0]) for path in parse_paths(link.path or ""))
            return [Route((replace(step, names=(ITEM,), is_wildcard=True),)) for step in steps]
        return self._from_row(self._schema.tables[link.parent], self._to_child(link))

    def _to_child(self, link: Link) -> list[Route]:
        if link.path:
            return [self._resolve(path) for path in parse_paths(link.path)]
        elements = self._schema.tables[link.table].elements
        if self._is_json:
            return [Route((Match(tuple(map(element_name, [link.member, *elements])), None, True),))]
        element, wrapper = Match(tuple(elements), None, True), Match((link.member,), None, True)
        direct, wrapped = Route((element,)), Route((wrapper, element))
        return (
            [wrapped, direct] if link.many and not element.fits(link.member) else [direct, wrapped]
        )

    def to_dotted(self, dotted: str) -> list[Route]:
        """Returns the routes to the value of an `attribute` source column."""
        if dotted in self._schema.root.fields:
            return self.to_field(self._schema.root, dotted)
        *above, last = (Step(name.removeprefix("@")) for name in dotted.split("."))
        ends = [replace(last, is_attribute=True), last]
        return self._from_row(self._schema.root, [self._resolve((*above, end)) for end in ends])

    def from_root(self, paths: list[Path]) -> list[Route]:
        return self._from_row(self._schema.root, list(map(self._resolve, paths)))

    def _resolve(self, path: Path) -> Route:
        matches = tuple(map(self._match, path))
        if path and path[-1].is_attribute and not self._is_json:
            return Route(matches[:-1], matches[-1])
        return Route(matches)

    def _match(self, step: Step) -> Match:
        tests: dict[bool, list[RouteTest]] = {False: [], True: []}
        for each in step.conditions:
            value = escape_text(each.value) if each.value and self._is_json else each.value
            tests[each.is_negated].append(RouteTest(self._resolve(each.path), value))
        match = replace(
            self._name(step),
            conditions=tuple(tests[False]),
            excluded=tuple(tests[True]),
            selector=step.selector,
        )
        if step.place == LAST:
            another = RouteTest(Route((match,)), is_of_later_siblings=True)
            return replace(match, excluded=(*match.excluded, another))
        return replace(match, place=step.place, is_onward=step.is_onward)

    def _name(self, step: Step) -> Match:
        if step.is_wildcard:
            return Match((_PLACEHOLDER,), is_wildcard=True)
        if not self._is_json:
            return Match((step.name,), self._uris[step.prefix] if step.prefix else None)
        name = f"{step.prefix}:{step.name}" if step.prefix else step.name
        return Match(tuple(map(element_name, [f"@{name}", name] if step.is_attribute else [name])))


@lru_cache(maxsize=64)
def _names_its_start(group: Table) -> bool:
    """Whether one of a group's paths goes by the name of the element that starts it."""
    own = [*(each.path for each in group.fields.values()), *(link.path for link in group.down)]
    firsts = {path[0].name for text in own for path in parse_paths(text or ".") if path}
    return any(path[-1].name in firsts for up in group.up for path in parse_paths(up.path or ""))
