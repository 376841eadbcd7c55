"""The states of a plan, and the moves between them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from treespec_core.spec.discovered import OWN_TEXT, discovered_path
from treespec_core.spec.layout import DTD_DEFAULTS
from treespec_core.spec.plan.targets import Column, Opening, Position, TablePlan
from treespec_core.spec.routes import XML, XSI, ByName, Route, RouteTest, split_tag

if TYPE_CHECKING:
    from treespec_core.spec.plan.compiling import Plan

XSI_NIL = f"{{{XSI}}}nil"
PLUMBING = {
    XSI_NIL,
    f"{{{XSI}}}schemaLocation",
    f"{{{XSI}}}noNamespaceSchemaLocation",
    f"{{{XML}}}{DTD_DEFAULTS}",
}
"""Attributes that are not data: never unmapped, and no column of an open node."""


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
