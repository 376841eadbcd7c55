"""The columns and rows that a plan fills, and positions on the routes to them."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from treespec_core.spec.layout import BLANK
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.paths import parse_paths
from treespec_core.spec.routes import Match, Route
from treespec_core.spec.schema import Link, Table

PROBE_PREFIX = "_probe:"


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
