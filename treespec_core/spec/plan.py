"""The plan that a spec compiles to: a state machine over element names.

A state is the set of routes that an element lies on. States and the moves between them are
worked out when first met and then remembered, so a walker pays one look-up for each element.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

from treespec_core.spec.discovered import OWN_TEXT, discovered_path
from treespec_core.spec.json_elements import ITEM, escape_text
from treespec_core.spec.layout import BLANK, DTD_DEFAULTS
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.paths import parse_paths
from treespec_core.spec.routes import (
    XML,
    XSI,
    ByName,
    Format,
    Match,
    Route,
    Routes,
    RouteTest,
    split_tag,
)
from treespec_core.spec.schema import Link, Schema, Table
from treespec_core.spec.value_types import is_typed

PROBE_PREFIX = "_probe:"
XSI_NIL = f"{{{XSI}}}nil"
PLUMBING = {
    XSI_NIL,
    f"{{{XSI}}}schemaLocation",
    f"{{{XSI}}}noNamespaceSchemaLocation",
    f"{{{XML}}}{DTD_DEFAULTS}",
}
"""Attributes that are not data: never unmapped, and no column of an open node."""


def path_columns(name: str, field: FieldSpec) -> list[str]:
    """Returns the columns that a walker fills for a field.

    A field with several paths has one for each, and after them one for its default.
    """
    if (count := len(parse_paths(field.path or "."))) == 1:
        return [name]
    return [f"_path{at}:{name}" for at in range(count + (field.default is not None))]


@dataclass(frozen=True, eq=False)
class Column:
    index: int
    name: str
    trim: bool = True
    obeys_xml_space: bool = False
    """Whether it leaves untrimmed the whitespace that xml:space preserves."""
    is_typed: bool = False
    is_markup: bool = False
    is_discovered: bool = False
    is_probe: bool = False
    """Whether it only looks at a value, as for a source column, and leaves it in the layout."""
    default: str = ""
    default_for: Literal["nothing found", "empty element", "missing attribute"] | None = None
    has_rules: bool = False
    redact: Literal["hash", "drop", "remove"] | None = None
    """Dropping empties an element, and removing takes it away."""
    path_bit: int = 0

    @property
    def keeps_line(self) -> bool:
        return self.is_typed or self.has_rules

    def value_of(self, text: str, is_preserved: bool = False) -> str:
        is_kept = not self.trim or (is_preserved and self.obeys_xml_space)
        return text if is_kept else text.strip(BLANK)


@dataclass(eq=False)
class TablePlan:
    table: Table
    is_json: bool
    columns: list[Column] = field(default_factory=list)
    starts: list["Position"] = field(default_factory=list)
    name_columns: list[Column] = field(default_factory=list)
    uri_columns: list[Column] = field(default_factory=list)
    _discovered: dict[str, Column] = field(default_factory=dict)

    def add_column(self, name: str, trim: bool | None = None, **traits: Any) -> Column:
        if trim is None:
            trim = traits["obeys_xml_space"] = not self.is_json
        self.columns.append(Column(len(self.columns), name, trim, **traits))
        return self.columns[-1]

    def discover(self, path: str) -> Column:
        if path not in self._discovered:
            self._discovered[path] = self.add_column(path, is_discovered=True)
        return self._discovered[path]


@dataclass(frozen=True, eq=False)
class Opening:
    """The start of a row. The root's has no link, and the index -1."""

    table: TablePlan
    link: Link | None = None
    index: int = -1
    path_bit: int = 0

    @property
    def is_wildcard(self) -> bool:
        return self.link is not None and self.link.is_wildcard


class Position(NamedTuple):
    """How far along its route a walk has come, and what the route fills."""

    route: Route
    target: Column | Opening | None
    """None if the content counts as mapped, but this pass stores nothing from it."""
    depth: int = 0
    passed: int = 0
    """If its next step is chosen by place: how many siblings have counted towards that."""

    @property
    def step(self) -> Match:
        return self.route.elements[self.depth]

    def fits(self, tag: str) -> bool:
        is_past = 0 < self.step.place <= self.passed and not self.step.is_onward
        return not is_past and self.step.fits(tag)

    @property
    def has_arrived(self) -> bool:
        return self.depth == len(self.route.elements)

    @property
    def matched(self) -> int:
        """The bit of the path that has just matched an element, if any."""
        is_at_end = self.has_arrived and not self.route.attribute
        return self.target.path_bit if self.target and is_at_end else 0

    @property
    def is_by_wildcard(self) -> bool:
        return self.has_arrived and isinstance(self.target, Opening) and self.target.is_wildcard

    @property
    def decides_default(self) -> bool:
        """Whether the column takes its default if this element ends and has not supplied it."""
        case = self.target.default_for if isinstance(self.target, Column) else None
        if case == "missing attribute":
            # In JSON, an attribute is one more step.
            return self.depth == len(self.route.elements) - (self.route.attribute is None)
        return case == "nothing found" and self.depth == 0

    @property
    def outranks_wildcard(self) -> bool:
        is_probe = isinstance(self.target, Column) and self.target.is_probe
        return self.target is not None and not is_probe and not self.is_by_wildcard


@dataclass(frozen=True, eq=False)
class Move:
    """What to do with one element."""

    state: "State"
    opening: Opening | None = None
    overlap: "Move | None" = None
    """An extra pass over the element, made first, for the parent row's routes that lead into it."""
    matched: int = 0
    """The bits of the paths that end at the element."""


@dataclass(eq=False)
class Choice:
    """The moves for one element name, by which of the conditions hold."""

    state: "State"
    tag: str
    candidates: list[Position]
    conditions: list[RouteTest]
    _moves: dict[tuple[bool, ...], Move | None] = field(default_factory=dict)

    def move(self, holding: tuple[bool, ...] = ()) -> Move | None:
        """Returns the move for these outcomes of the conditions, or None if it is unmapped."""
        if holding not in self._moves:
            taken = [p for p in self._meeting(holding) if p.step.takes_place(p.passed + 1)]
            self._moves[holding] = self._move_along(taken)
        return self._moves[holding]

    def state_after(self, holding: tuple[bool, ...]) -> "State":
        """Returns the parent's state for its next child, since this one has taken a place."""
        return self.state.counted({p for p in self._meeting(holding) if p.passed < p.step.place})

    @cached_property
    def move_by_name(self) -> Move | None:
        """The move if every condition held and every place were right."""
        return self._move_along(self.candidates)

    @cached_property
    def state_by_name(self) -> "State":
        """A state that has the routes of every row which the element could start."""
        positions = [each._replace(depth=each.depth + 1, passed=0) for each in self.candidates]
        rows = [p.target for p in positions if p.has_arrived and isinstance(p.target, Opening)]
        starts = [start for row in rows for start in row.table.starts]
        return self.state.with_positions([*(p for p in positions if p.target not in rows), *starts])

    def _meeting(self, holding: tuple[bool, ...]) -> list[Position]:
        held = {each for each, holds in zip(self.conditions, holding, strict=True) if holds}
        return [
            position
            for position in self.candidates
            if held.issuperset(position.step.conditions) and held.isdisjoint(position.step.excluded)
        ]

    def _move_along(self, taken: list[Position]) -> Move | None:
        positions = [position._replace(depth=position.depth + 1, passed=0) for position in taken]
        if any(position.outranks_wildcard for position in positions):
            positions = [position for position in positions if not position.is_by_wildcard]
        return self.state.move_along(positions, self.tag)


class State:
    def __init__(
        self,
        plan: "Plan",
        table: TablePlan,
        positions: tuple[Position, ...],
        place: tuple[str, str] | None = None,
    ) -> None:
        """`place` is the path and namespace of an element in which columns are discovered."""
        self._plan, self._table, self._positions, self._place = plan, table, positions, place
        self._ahead = [position for position in positions if not position.has_arrived]
        self._here = [position for position in positions if position.has_arrived]
        self._choices: dict[str, Choice] = {}
        self._wildcard_choices: dict[str, Choice] = {}
        self._attributes: dict[str, tuple[Column, ...] | None] = {}

        ends = [position.target for position in self._here if not position.route.attribute]
        self.texts = _columns(ends)
        self.defaults = _columns([each.target for each in positions if each.decides_default])
        self.texts_have_defaults = any(column.default_for for column in self.texts)
        self.is_text_claimed = None in ends
        self.is_open = place is not None
        self.leads_on = bool(self._ahead)
        self.counts_places = any(each.passed < each.step.place for each in self._ahead)
        looks_ahead = any(each.step.wants_last for each in self._ahead)
        self.can_stream = not (ends or looks_ahead) and (self.leads_on or not self.is_open)
        self.discovers_blanks = place is not None and place[0] != OWN_TEXT and not self.leads_on
        if place:
            self.texts = (table.discover(place[0]), *self.texts)
        self.is_single_value = (
            not self.leads_on
            and not self.is_text_claimed
            and any(not column.is_probe for column in self.texts)
        )

    @cached_property
    def _ahead_by_name(self) -> ByName[Position]:
        return ByName((each.step, each) for each in self._ahead)

    @cached_property
    def _here_by_name(self) -> ByName[Position]:
        return ByName((test, each) for each in self._here if (test := each.route.attribute))

    @property
    def leads_to_secrets(self) -> bool:
        schema, targets = self._plan.schema, [each.target for each in self._positions]
        rows = {each.table.table.name for each in targets if isinstance(each, Opening)}
        tables = (schema.tables[name] for top in rows for name in (top, *schema.below[top]))
        is_of_fields = any(table.redacted for table in tables)
        is_removed = schema.root.name in rows and bool(schema.spec.meta.redact)
        return is_of_fields or is_removed or any(column.redact for column in _columns(targets))

    @cached_property
    def leads_to_rows(self) -> bool:
        return any(isinstance(position.target, Opening) for position in self._ahead)

    @cached_property
    def takes_any_name(self) -> bool:
        return any(each.step.is_wildcard for each in self._ahead)

    def counted(self, some: set[Position]) -> "State":
        positions = (p._replace(passed=p.passed + 1) if p in some else p for p in self._positions)
        return self.with_positions(positions)

    def with_positions(self, positions: Iterable[Position]) -> "State":
        return self._plan.state(self._table, tuple(positions), self._place)

    def choice(self, tag: str) -> Choice:
        if tag not in self._choices:
            fitting = {each: each.step for each in self._ahead_by_name.near(tag) if each.fits(tag)}
            tests = (each for s in fitting.values() for each in (*s.conditions, *s.excluded))
            choice = Choice(self, tag, list(fitting), list(dict.fromkeys(tests)))
            if fitting and not self.is_open and all(s.is_wildcard for s in fitting.values()):
                # There may be millions of such names, and only their namespaces matter.
                choice = self._wildcard_choices.setdefault(split_tag(tag)[0], choice)
            self._choices[tag] = choice
        return self._choices[tag]

    def attribute(self, tag: str) -> tuple[Column, ...] | None:
        """Returns the columns that an attribute fills, or None if it is unmapped."""
        if tag not in self._attributes:
            targets = [
                position.target
                for position in self._here_by_name.near(tag)
                if position.route.attribute and position.route.attribute.fits(tag)
            ]
            if tag in PLUMBING:
                targets.append(None)
            elif self._place:
                targets.insert(0, self._table.discover(discovered_path(self._place[0], f"@{tag}")))
            self._attributes[tag] = _columns(targets) if targets else None
        return self._attributes[tag]

    def move_along(self, positions: list[Position], tag: str) -> Move | None:
        matched = sum({position.matched for position in positions})
        openings = [p.target for p in positions if p.has_arrived and isinstance(p.target, Opening)]
        if openings:
            opening = min(openings, key=lambda each: each.link is not None and not each.link.many)
            others = [position for position in positions if position.target is not opening]
            stores = any(position.target for position in others)
            overlap = self._plan.closed(self._table).move_along(others, tag) if stores else None
            claimed = [each for position in others for each in _as_claimed(position)]
            return Move(self._plan.start_of(opening.table, tag, claimed), opening, overlap, matched)
        place = None
        if self._place:
            uri, name = split_tag(tag)
            step = name if uri in ("", self._place[1]) else tag
            place = (discovered_path(self._place[0], step), uri)
        if not positions and not place:
            return None
        return Move(self._plan.state(self._table, tuple(positions), place), matched=matched)


def _columns(targets: list[Column | Opening | None]) -> tuple[Column, ...]:
    return tuple(dict.fromkeys(target for target in targets if isinstance(target, Column)))


def _as_claimed(position: Position) -> list[Position]:
    """Returns positions that count the same content as mapped, and store nothing from it."""
    if not isinstance(position.target, Opening):
        return [position._replace(target=None)]
    rest, below = position.route.elements[position.depth :], position.target.table
    return [Position(Route(rest), None)] + [
        Position(Route(rest + start.route.elements, start.route.attribute), None)
        for start in ([] if below.table.is_wrapper else below.starts)
    ]


class Plan:
    def __init__(self, schema: Schema, format: Format) -> None:
        self.schema = schema
        self.is_json = format == "json"
        self.on_unmapped = schema.spec.meta.unmapped
        self.tables = {name: TablePlan(each, self.is_json) for name, each in schema.tables.items()}
        self._states: dict[object, State] = {}
        self.root = cache(self._root_move)
        routes = Routes(schema, format)
        for table in self.tables.values():
            self._compile(table, routes)
        self._root = Opening(self.tables[schema.root.name])
        self.verbatim = Move(self.closed(self._root.table))
        """The move that copies an element into the layout and stores nothing."""

    def _compile(self, plan: TablePlan, routes: Routes) -> None:
        table = plan.table
        for name, spec in table.fields.items():
            self._compile_field(plan, name, spec, routes)
        for link in table.down:
            bit = self.schema.path_bits[table.name, link.member]
            opening = Opening(self.tables[link.table], link, self.schema.links.index(link), bit)
            plan.starts += [Position(route, opening) for route in routes.to_child(link)]
        for name, source in self.schema.spec.batching.source_columns.items():
            if table.is_root and source.from_ == "attribute":
                column = plan.add_column(PROBE_PREFIX + name, is_probe=True)
                plan.starts += [
                    Position(way, column) for way in routes.to_dotted(source.path or "")
                ]
        tested = (way for position in plan.starts for way in position.route.condition_routes())
        plan.starts += [Position(way, None) for way in dict.fromkeys(tested)]
        if table.is_wrapper:
            # The row's own element is never unmapped, though all that is in it may be.
            plan.starts.append(Position(Route((Match(()),)).from_wrapper(), None))

    def _compile_field(self, plan: TablePlan, name: str, spec: FieldSpec, routes: Routes) -> None:
        names, by_path = path_columns(name, spec), routes.by_path(plan.table, name)
        is_name = name in plan.table.name_fields
        for at, each in enumerate(names):
            is_only_for_default = at == len(by_path)
            column = plan.add_column(
                each,
                trim=not is_name and (is_typed(spec) or spec.trim),
                is_typed=is_typed(spec),
                is_markup=spec.type == "xml" and not (self.is_json or is_only_for_default),
                is_probe=is_only_for_default,
                has_rules=spec.has_rules,
                redact=spec.redact,
                path_bit=self.schema.path_bits[plan.table.name, name],
                **self._default_of(spec) if each == names[-1] else {},
            )
            if is_name:
                plan.name_columns.append(column)
            if name in plan.table.uri_fields and not self.is_json:
                plan.uri_columns.append(column)
            ways = routes.to_field(plan.table, name) if is_only_for_default else by_path[at]
            plan.starts += [Position(route, column) for route in ways]

    def _default_of(self, spec: FieldSpec) -> dict[str, str]:
        if spec.default is None:
            return {}
        text, case = spec.default.strip(BLANK) if is_typed(spec) else spec.default, "nothing found"
        if spec.default_as == "xsd":
            is_attribute = any(step.is_attribute for step in parse_paths(spec.path or ".")[0])
            case = "missing attribute" if is_attribute else "empty element"
        return {"default": escape_text(text) if self.is_json else text, "default_for": case}

    def _root_move(self, tag: str) -> Move:
        """Returns the move for the outermost element, which in JSON is a list of the roots."""
        table = self._root.table
        if self.is_json:
            return Move(self.state(table, (Position(Route((Match((ITEM,)),)), self._root),)))
        return Move(self.start_of(table, tag, []), self._root)

    def start_of(self, table: TablePlan, tag: str, claimed: list[Position]) -> State:
        place = (OWN_TEXT, split_tag(tag)[0]) if table.table.is_open else None
        if table.table.is_wrapper:
            rests = (Route(p.route.elements[p.depth :], p.route.attribute) for p in claimed)
            claimed = [Position(rest.from_wrapper(), None) for rest in rests]
        return self.state(table, (*table.starts, *claimed), place)

    def closed(self, table: TablePlan) -> State:
        return self.state(table, ())

    def state(
        self,
        table: TablePlan,
        positions: tuple[Position, ...],
        place: tuple[str, str] | None = None,
    ) -> State:
        key = (table, positions, place)
        if key not in self._states:
            self._states[key] = State(self, table, positions, place)
        return self._states[key]
