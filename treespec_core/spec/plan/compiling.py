"""Compiling a spec's fields and children into the routes that a plan starts from."""

from functools import cache

from treespec_core.spec.discovered import OWN_TEXT
from treespec_core.spec.json_elements import ITEM, escape_text
from treespec_core.spec.layout import BLANK
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.paths import parse_paths
from treespec_core.spec.plan.states import Move, State
from treespec_core.spec.plan.targets import PROBE_PREFIX, Opening, Position, TablePlan, path_columns
from treespec_core.spec.routes import Format, Match, Route, Routes, split_tag
from treespec_core.spec.schema import Schema
from treespec_core.spec.value_types import is_typed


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
