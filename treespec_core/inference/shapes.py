"""The tree of observed paths (shapes), and the groups of them that a spec treats as one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from treespec_core.inference.facts import (
    MAX_NAMES,
    OTHER_NAMES,
    VARIANT,
    Facts,
    FactsByPath,
    plain_tag,
    total,
)
from treespec_core.spec.json_elements import ITEM, member_name
from treespec_core.spec.paths import SELF, WILDCARD, quote_step
from treespec_core.spec.routes import XML, XSI, Match, split_tag

BUILT_IN_PREFIXES = {XML: "xml", XSI: "xsi"}
_PLUMBING = ("nil", "schemaLocation", "noNamespaceSchemaLocation")

Variant = tuple[str, ...]
"""A place, a kind's tag and value, or nothing for the elements that were not told apart."""


@dataclass
class Counted:
    """The facts of one variant at one path."""

    step: str
    facts: Facts
    below: list["Counted"] = field(default_factory=list)

    @property
    def variant(self) -> Variant:
        return tuple(self.step.split(VARIANT)[1:])


@dataclass(frozen=True)
class Selection:
    """How a path takes a shape, where that is not by its name alone."""

    rule: str = ""
    """Equal for the selections that can stand side by side for one name."""
    selector: str = ""
    """Its condition or place, as a path spells it."""
    label: str = ""
    """What to name it after."""
    place: int = 0
    is_self: bool = False
    """Whether it is the root element again, as a record of one kind."""
    is_group: bool = False
    """Whether it stands for a run of siblings, which are then its children."""
    is_alternative: bool = False
    """Whether it is one of several elements with the same parts, of which a parent has one."""

    @property
    def makes_rows(self) -> bool:
        return self.is_group or bool(self.selector and not self.place)


BY_NAME = Selection()


@dataclass(eq=False)
class Shape:
    """An element or attribute at one path, as documents showed it or a schema declares it."""

    tag: str
    facts: Facts
    is_attribute: bool = False
    is_json: bool = False
    children: list["Shape"] = field(default_factory=list)
    """Its child elements and its attributes."""
    same_as: "Shape | None" = None
    """In a schema, for an element that makes rows: the shape that holds its content."""
    is_mixed: bool = False
    """In a schema: whether it is declared to have mixed content."""
    takes_anything: bool = False
    """In a schema: whether its content is declared as `xs:any` alone."""
    sequence: tuple[str, bool] | None = None
    """In a schema's repeated sequence: the name that starts it, and whether this repeats in it."""
    choice: int = 0
    """In a schema: a number shared by the siblings of which only one can occur."""
    variants: dict[Variant, list[Counted]] = field(default_factory=dict)
    selection: Selection = BY_NAME
    header: tuple[str, ...] = ()
    """The values that it must begin with, because columns are named after them."""

    def __post_init__(self) -> None:
        self.uri, name = split_tag(self.tag)
        self.name = member_name(name) if self.is_json else name

    @property
    def label(self) -> str:
        return self.selection.label or self.name

    def only(self, variants: Iterable[Variant]) -> "Shape | None":
        """Returns the shape of some of its variants, if it has any of them."""
        counted = [each for variant in variants for each in self.variants.get(variant, ())]
        for shape in _shapes(counted, self.is_json):
            shape.facts = replace(
                shape.facts, repeats=self.facts.repeats, follows=self.facts.follows
            )
            return shape
        return None

    @property
    def elements(self) -> list["Shape"]:
        return [child for child in self.children if not child.is_attribute]

    @property
    def has_parts(self) -> bool:
        """Whether it has child elements, or attributes and no value."""
        attributes = (child for child in self.children if not child.is_plumbing)
        return bool(self.elements) or (self.facts.fits is None and any(attributes))

    @property
    def is_nested_item(self) -> bool:
        """Whether it is an item of a JSON array within an array."""
        return self.is_json and self.label == ITEM

    @property
    def is_plumbing(self) -> bool:
        return self.is_attribute and self.uri == XSI and self.name in _PLUMBING

    def is_one_of(self, root_elements: Iterable[str]) -> bool:
        return Match(tuple(root_elements), any_case=True).fits(self.tag)

    def descendants(self) -> Iterator["Shape"]:
        queue = self.elements
        for shape in queue:
            yield shape
            queue += shape.elements


def shapes_of(paths: FactsByPath) -> dict[tuple[str, ...], Shape]:
    """Builds the tree of shapes, and returns its roots by format and tag."""
    counted: dict[tuple[str, ...], Counted] = {}
    for path in sorted(paths):
        counted[path] = Counted(path[-1], paths[path])
        counted.setdefault(path[:-1], Counted("", Facts())).below.append(counted[path])
    tops = {path[0]: each for path, each in counted.items() if len(path) == 1}
    return {
        (format, root.tag): root
        for format, top in tops.items()
        for root in _shapes(top.below, format == "json")
    }


def _shapes(counted: Iterable[Counted], is_json: bool) -> list[Shape]:
    """Returns a shape for each tag, with the facts of all its variants."""
    by_tag: dict[str, list[Counted]] = {}
    for each in counted:
        by_tag.setdefault(plain_tag(each.step), []).append(each)
    shapes = []
    for tag, its in sorted(by_tag.items()):
        if (facts := total(each.facts for each in its)).count:
            children = _shapes((child for each in its for child in each.below), is_json)
            shapes.append(Shape(tag.removeprefix("@"), facts, tag[0] == "@", is_json, children))
            for each in its:
                if each.facts.count:
                    shapes[-1].variants.setdefault(each.variant, []).append(each)
    return shapes


class ShapeGroup:
    """The shapes that one step of a spec's path leads to."""

    def __init__(
        self, shapes: Iterable[Shape], uri: str | None = None, *, is_wildcard: bool = False
    ) -> None:
        """`uri` is given where the name alone would also match a sibling."""
        self.shapes = list(shapes)
        self.uri = uri
        self.is_wildcard = is_wildcard
        self.name = WILDCARD if is_wildcard else self.shapes[0].name
        self.is_attribute = self.shapes[0].is_attribute
        self.selection = BY_NAME if is_wildcard else self.shapes[0].selection
        self.holds_mixed_content = False

    @property
    def label(self) -> str:
        return self.selection.label or self.name

    def step(self, prefix: str = "") -> str:
        """Returns its step of a path."""
        if self.is_wildcard:
            return WILDCARD
        name = SELF if self.selection.is_self else prefix + quote_step(self.name)
        return "@" * self.is_attribute + name + self.selection.selector

    @property
    def uri_to_name(self) -> str | None:
        """The namespace that a path has to give for it, if any."""
        uris = {shape.uri for shape in self.shapes}
        return uris.pop() if len(uris) == 1 and uris <= BUILT_IN_PREFIXES.keys() else self.uri

    @cached_property
    def facts(self) -> Facts:
        is_one = all(shape.selection.is_alternative for shape in self.shapes)
        repeats = Facts(repeats=self.is_wildcard and not is_one)
        return total([repeats, *(shape.facts for shape in self.shapes)])

    @cached_property
    def attributes(self) -> list["ShapeGroup"]:
        groups = self._below(are_attributes=True)
        return [group for group in groups if not all(each.is_plumbing for each in group.shapes)]

    @cached_property
    def elements(self) -> list["ShapeGroup"]:
        return self._below(are_attributes=False)

    @cached_property
    def holds_anything(self) -> bool:
        """Whether a schema declares its content as `xs:any` alone, and no source shows any."""
        return not self.elements and any(shape.takes_anything for shape in self.shapes)

    @cached_property
    def has_countless_names(self) -> bool:
        tags = {child.tag for shape in self.shapes for child in shape.elements}
        return OTHER_NAMES in tags or len(tags) > MAX_NAMES

    def _below(self, are_attributes: bool) -> list["ShapeGroup"]:
        """Groups children by name, and by namespace only if siblings clash, so versions share."""
        by_name: dict[tuple[str, int, str], list[Shape]] = {}
        ambiguous: set[str] = set()
        for shape in self.shapes:
            children = [child for child in shape.children if child.is_attribute == are_attributes]
            spellings = Counter(name for name, _ in {(each.name, each.uri) for each in children})
            ambiguous.update(name for name, count in spellings.items() if count > 1)
            for child in children:
                its = child.selection
                key = SELF if its.is_self else child.name, its.place, its.selector
                by_name.setdefault(key, []).append(child)
        groups = []
        for (name, _, _), shapes in sorted(by_name.items()):
            if name in ambiguous:
                uris = sorted({shape.uri for shape in shapes})
                groups += [ShapeGroup((s for s in shapes if s.uri == uri), uri) for uri in uris]
            else:
                groups.append(ShapeGroup(shapes))
        return groups


Steps = tuple[ShapeGroup, ...]
"""The path from a node's element to a value or a child."""


def in_document_order(groups: list[ShapeGroup]) -> list[ShapeGroup]:
    """Sorts siblings so that each is after those it was seen to follow, where documents agree."""
    variants: dict[tuple[str, str | None], list[ShapeGroup]] = {}
    for group in groups:
        variants.setdefault((group.name, group.uri), []).append(group)
    firsts = {first: others for first, *others in variants.values()}
    return [each for first in _by_order(list(firsts)) for each in (first, *firsts[first])]


def _by_order(groups: list[ShapeGroup]) -> list[ShapeGroup]:
    by_tag = {shape.tag: group for group in groups for shape in group.shapes}
    before = {
        group: {by_tag.get(tag) for shape in group.shapes for tag in shape.facts.follows} - {group}
        for group in groups
    }
    waiting = {group: others - {None} for group, others in before.items()}
    after: dict[ShapeGroup | None, list[ShapeGroup]] = {}
    for group, others in before.items():
        for other in others:
            after.setdefault(other, []).append(group)
    ordered: list[ShapeGroup] = []

    def urgency(group: ShapeGroup) -> tuple[bool, int, bool]:
        is_reached = len(waiting[group]) < len(before[group])
        return not is_reached, len(waiting[group]), not (ordered and ordered[-1] in before[group])

    freed: list[ShapeGroup] = []
    while waiting:
        ordered.append(last := min(freed or waiting, key=urgency))
        del waiting[last]
        successors = [group for group in after.get(last, []) if group in waiting]
        for group in successors:
            waiting[group].discard(last)
        freed = [group for group in successors if not waiting[group]]
    return ordered
