"""Finding which of the observed shapes an existing spec already maps."""

from collections.abc import Iterator, Sequence

from treespec_core.inference.footer import mark_of
from treespec_core.inference.precedents import Precedents, Way
from treespec_core.inference.shapes import Shape, Steps
from treespec_core.inference.table_choice import Mapped
from treespec_core.spec.paths import SELF, parse_paths, quote_step
from treespec_core.spec.routes import WRAPPED, ByName, Match, Route, Routes, split_tag
from treespec_core.spec.schema import Link, Schema, Table


def anchor_of(table: Table) -> str:
    if table.is_root:
        return ""
    if not (path := table.up[0].path):
        return table.elements[0]
    return (last := parse_paths(path)[0][-1]).name + last.selector


def precedents_of(schema: Schema, marks: set[str]) -> Precedents:
    """Returns how the spec takes its elements. Only the conditions that were inferred count."""
    ways = []
    for name, table in schema.tables.items():
        ways += [Way(name, each.path or SELF) for each in table.fields.values()]
        for link in table.down:
            elements = [quote_step(each) for each in schema.tables[link.table].elements]
            member = quote_step(link.member)
            implied = [member, *elements, *(f"{member}/{each}" for each in elements)]
            is_inferred = mark_of(anchor_of(table), link.path or "", "child") in marks
            path = link.path or "|".join(implied)
            ways.append(Way(name, path, link.table, link.is_group, is_inferred))
    return Precedents(ways, [schema.root.name])


class _Fields:
    """A table's routes by the name that they end in, as there may be thousands."""

    def __init__(self, table: Table, routes: Routes) -> None:
        self.paths = {field.path for field in table.fields.values()}
        ways = (each for name in table.fields for each in routes.to_field(table, name))
        self.routes = ByName((_steps(way)[-1][0] if _steps(way) else WRAPPED, way) for way in ways)


class Coverage:
    def __init__(self, schema: Schema, roots: Sequence[Shape], marks: set[str]) -> None:
        self._schema, self._marks = schema, marks
        self._routes = {False: Routes(schema, "xml"), True: Routes(schema, "json")}
        self._reached: set[tuple[Table, Shape]] = set()
        self._fields: dict[Table, _Fields] = {}
        self._children: dict[Shape, ByName[Shape]] = {}
        self.mapped = Mapped()
        self.rows: dict[Table, list[Shape]] = {}
        self.values: dict[tuple[Table, str], list[Shape]] = {}
        """The shapes that each field reads."""
        self.repeating: list[Link] = []
        """The children of cardinality `one` that match several elements."""
        queue = [(schema.root, root) for root in roots]
        owners: dict[Shape, list[Table]] = {}
        for table, shape in queue:
            if table not in owners.setdefault(shape, []):
                owners[shape].append(table)
                self._follow_fields(table, shape)
                queue += self._follow_links(table, shape)
        for shape, (first, *_) in owners.items():
            self.rows.setdefault(first, []).append(shape)

    def _follow_fields(self, table: Table, row: Shape) -> None:
        for name, field in table.fields.items():
            was_inferred = mark_of(anchor_of(table), field.path or "", "field") in self._marks
            for route in self._routes[row.is_json].to_field(table, name):
                for shape in self._follow(table, row, _steps(route)):
                    self.values.setdefault((table, name), []).append(shape)
                    if not was_inferred or field.type == "xml":
                        self.mapped.values.add(shape)

    def _follow_links(self, table: Table, row: Shape) -> Iterator[tuple[Table, Shape]]:
        for link in sorted(table.down, key=lambda link: link.is_wildcard):
            routes = self._routes[row.is_json].to_child(link)
            found = [shape for route in routes for shape in self._follow(table, row, _steps(route))]
            are_several = len(found) > 1 and not all(s.selection.is_alternative for s in found)
            repeats = are_several or any(shape.facts.repeats for shape in found)
            if repeats and not link.many and link not in self.repeating:
                self.repeating.append(link)
            self.mapped.closed.update(found)
            yield from ((self._schema.tables[link.table], shape) for shape in found)

    def _follow(
        self, table: Table, shape: Shape, steps: list[tuple[Match, bool]]
    ) -> Iterator[Shape]:
        """Yields the shapes that the steps reach. It stops at a condition that they lack."""
        if not steps:
            yield shape
            return
        match, is_attribute = steps[0]
        is_start = match is WRAPPED and shape.selection.is_group
        for child in shape.children[:1] if is_start else self._children_near(shape, match):
            is_rest = match.is_wildcard and not (match.selector or is_start)
            is_taken = is_rest and (table, child) in self._reached
            selector = child.selection.selector
            if selector and match.selector not in ("", selector):
                continue
            if child.is_attribute == is_attribute and match.fits(child.tag) and not is_taken:
                self.mapped.folded.add(child)
                self._reached.add((table, child))
                if match.conditions and not selector:
                    self.mapped.closed.add(child)
                else:
                    yield from self._follow(table, child, steps[1:])

    def _children_near(self, shape: Shape, match: Match) -> list[Shape]:
        if match.is_wildcard or len(match.names) > 1:
            return shape.children
        if shape not in self._children:
            named = ((Match((split_tag(each.tag)[1],)), each) for each in shape.children)
            self._children[shape] = ByName(named)
        return self._children[shape].near(match.names[0])

    def is_read_whole(self, table: Table, shape: Shape) -> bool:
        """Whether a field on this element also gets the text of elements inside it."""
        return any((table, each) not in self._reached for each in shape.elements)

    def has_field(self, table: Table, steps: Steps, path: str) -> bool:
        if table not in self._fields:
            self._fields[table] = _Fields(table, self._routes[self.rows[table][0].is_json])
        fields, tag = self._fields[table], steps[-1].shapes[0].tag if steps else ""
        return path in fields.paths or any(
            self._leads_along(table, route, steps) for route in fields.routes.near(tag)
        )

    def has_child(self, table: Table, steps: Steps, path: str) -> bool:
        routes = self._routes[self.rows[table][0].is_json]
        ways = (route for link in table.down for route in routes.to_child(link))
        is_written = any(link.path == path for link in table.down)
        return is_written or any(self._leads_along(table, route, steps) for route in ways)

    def _leads_along(self, table: Table, route: Route, groups: Steps) -> bool:
        if route.elements[:1] == (WRAPPED,) and table.is_group:
            start = Match((self.rows[table][0].name,))
            route = Route((start, *route.elements[1:]), route.attribute)
        return _leads_along(route, groups)


def _steps(route: Route) -> list[tuple[Match, bool]]:
    attribute = [(route.attribute, True)] if route.attribute else []
    return [(match, False) for match in route.elements] + attribute


def _leads_along(route: Route, groups: Steps) -> bool:
    steps = _steps(route)
    return len(steps) == len(groups) and all(
        is_attribute == group.is_attribute
        and match.is_wildcard == (group.is_wildcard or group.selection.is_self)
        and group.selection.selector in ("", match.selector)
        and group.uri in (None, match.uri)
        and all(match.fits(shape.tag) for shape in group.shapes)
        for (match, is_attribute), group in zip(steps, groups, strict=True)
    )
