"""The paths of a table's fields and children, resolved for one document format."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from treespec_core.spec.json_elements import element_name, escape_text
from treespec_core.spec.paths import Path, Step, parse_paths
from treespec_core.spec.schema import Link, Schema, Table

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


@dataclass(frozen=True)
class Match:
    """A test of an element or attribute. One that is created gets the first of the names."""

    names: tuple[str, ...]
    uri: str | None = None
    any_case: bool = False
    conditions: tuple[tuple["Route", str], ...] = ()
    is_wildcard: bool = False

    def fits(self, tag: str) -> bool:
        if self.is_wildcard:
            return True
        uri, name = split_tag(tag)
        if self.uri not in (None, uri):
            return False
        if self.any_case:
            return folded(name) in map(folded, self.names)
        return name in self.names


@dataclass(frozen=True)
class Route:
    elements: tuple[Match, ...]
    attribute: Match | None = None

    def condition_routes(self) -> Iterator["Route"]:
        """Yields the routes to the values that this route's conditions test."""
        for depth, match in enumerate(self.elements, start=1):
            for below, _ in match.conditions:
                yield Route(self.elements[:depth] + below.elements, below.attribute)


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
        if name in table.name_fields:
            return [[]]
        if (self._schema.spec.nodes[table.node].fields or {})[name].path is None:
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
        return [self._resolve((*above, end)) for end in ends]

    def _resolve(self, path: Path) -> Route:
        matches = tuple(map(self._match, path))
        if path and path[-1].is_attribute and not self._is_json:
            return Route(matches[:-1], matches[-1])
        return Route(matches)

    def _match(self, step: Step) -> Match:
        conditions = tuple(
            (self._resolve(each.path), escape_text(each.value) if self._is_json else each.value)
            for each in step.conditions
        )
        if step.is_wildcard:
            return Match((_PLACEHOLDER,), conditions=conditions, is_wildcard=True)
        if not self._is_json:
            uri = self._uris[step.prefix] if step.prefix else None
            return Match((step.name,), uri, conditions=conditions)
        name = f"{step.prefix}:{step.name}" if step.prefix else step.name
        names = [f"@{name}", name] if step.is_attribute else [name]
        return Match(tuple(map(element_name, names)), conditions=conditions)
