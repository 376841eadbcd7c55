"""Reading an XML Schema into shapes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import reduce
from operator import add, or_
from pathlib import Path
from typing import Any, NamedTuple

from xmlschema.validators import XsdAnyElement, XsdElement, XsdGroup

from treespec_core.errors import TreespecError, suggest
from treespec_core.inference.facts import Facts, Statement
from treespec_core.inference.parts import MAX_COLUMNS
from treespec_core.inference.schema_files import load_schema
from treespec_core.inference.shapes import Shape
from treespec_core.inference.xsd_statements import required_tags, statement_of
from treespec_core.spec.routes import XSI
from treespec_core.spec.value_types import DECIMAL_DIGITS

_XS = "{http://www.w3.org/2001/XMLSchema}"
_READINGS = {
    f"{_XS}decimal": "decimal",
    **dict.fromkeys([f"{_XS}float", f"{_XS}double"], "float"),
    f"{_XS}integer": "int",
    f"{_XS}boolean": "bool",
    f"{_XS}date": "date",
    f"{_XS}time": "time",
    f"{_XS}dateTime": "datetime",
}
_INT_LIMIT, _INT_DIGITS = 2**63, 18


def declared_roots(
    path: Path, names: Collection[str] = (), seen: Collection[str] = ()
) -> list[Shape]:
    """Returns the global elements in `names`, or else those in `seen`, or else the outermost."""
    schema = load_schema(path)
    elements = [each for each in schema.maps.elements.values() if not each.name.startswith(_XS)]
    known = [each.local_name for each in elements]
    for name in sorted(set(names).difference(known)):
        raise TreespecError(f"{path} declares no global element {name!r}{suggest(name, known)}")
    named = [each for each in elements if each.local_name in (names or seen)]
    own = [each for each in schema.elements.values() if not each.abstract]
    own = [each for each in own if not each.substitution_group] or own
    inner = {each.name for each in schema.maps.iter_components(XsdElement) if each.ref is not None}
    outermost = [each for each in own if each.name not in inner and each.type.is_complex()]
    if not (roots := named or outermost or own[:1]):
        raise TreespecError(f"{path} declares no element; give the schema that includes it")
    return _SchemaReader(schema).expand(roots)


class _ChildElement(NamedTuple):
    element: Any
    repeats: bool
    defaults: frozenset[str | None]
    sequence: tuple[str, bool] | None
    choice: int
    statements: frozenset[Statement]


class _SchemaReader:
    """Builds shapes. An element that makes rows is expanded once, since types can be recursive."""

    def __init__(self, schema: Any) -> None:
        self._extensions: dict[Any, list[Any]] = {}
        for derived in schema.maps.types.values():
            for base in list(_lineage(derived))[1:]:
                if derived.is_complex() and base.is_complex() and base.name != f"{_XS}anyType":
                    self._extensions.setdefault(base, []).append(derived)
        self._parts: dict[Any, list[_ChildElement]] = {}
        self._widths: dict[Any, int | None] = {}
        self._recursive: set[Any] = set()
        self._first: dict[tuple[str, Any], Shape] = {}
        self._queue: list[tuple[Shape, Any]] = []

    def expand(self, roots: list[Any]) -> list[Shape]:
        shapes = [
            self._row(Shape(root.name, Facts(defaults=_defaults(root))), root) for root in roots
        ]
        for shape, root in zip(shapes, roots, strict=True):
            shape.facts.statements = frozenset([statement_of(root)])
        for shape, declared in self._queue:
            self._fill(shape, declared)
        return shapes

    def _row(self, shape: Shape, element: Any) -> Shape:
        shape.same_as = self._first.setdefault((element.name, element.type), shape)
        if shape.same_as is shape:
            self._queue.append((shape, element.type))
        return shape

    def _variants(self, declared: Any) -> list[Any]:
        """Returns the type, and the types that xsi:type can put in its place."""
        return [declared, *self._extensions.get(declared, [])]

    def _fill(self, shape: Shape, declared: Any) -> None:
        variants = self._variants(declared)
        for variant in variants:
            if variant.is_simple() or variant.has_simple_content():
                shape.facts.add(_value(variant if variant.is_simple() else variant.content))
        shape.children = [
            Shape(
                name,
                replace(
                    _value(kind),
                    defaults=self._attribute_defaults(declared, name),
                    statements=self._attribute_statements(declared, name),
                ),
                is_attribute=True,
            )
            for name, kind in self._attributes(declared)
        ]
        if len(variants) > 1:
            shape.children.append(Shape(f"{{{XSI}}}type", Facts(), is_attribute=True))
        shape.is_mixed = declared.has_mixed_content()
        previous = ""
        for part in self._parts_of(declared):
            child = Shape(part.element.name, Facts(repeats=part.repeats, follows={previous}))
            child.facts.defaults, child.facts.statements = part.defaults, part.statements
            child.sequence, child.choice = part.sequence, part.choice
            if self._makes_rows(part, declared):
                self._row(child, part.element)
            else:
                self._fill(child, part.element.type)
            shape.children.append(child)
            previous = child.tag
        shape.takes_anything = not shape.elements and _has_wildcard(declared)

    def _attributes(self, declared: Any) -> list[tuple[str, Any]]:
        found = (
            (name, attribute.type)
            for variant in self._variants(declared)
            for name, attribute in getattr(variant, "attributes", {}).items()
            if name and attribute.use != "prohibited"
        )
        return list(dict.fromkeys(found))

    def _attribute_defaults(self, declared: Any, name: str) -> frozenset[str | None]:
        """Returns an attribute's default in each variant, with None for a variant that lacks it."""
        found = (getattr(each, "attributes", {}).get(name) for each in self._variants(declared))
        return frozenset(
            value for each in found for value in ([None] if each is None else _defaults(each))
        )

    def _attribute_statements(self, declared: Any, name: str) -> frozenset[Statement]:
        found = [getattr(each, "attributes", {}).get(name) for each in self._variants(declared)]
        is_required = all(each is not None and each.use == "required" for each in found)
        return frozenset(statement_of(each, is_required) for each in found if each is not None)

    def _parts_of(self, declared: Any) -> list[_ChildElement]:
        if declared not in self._parts:
            variants = [] if declared.has_mixed_content() else self._variants(declared)
            groups = [each.content for each in variants if each.has_complex_content()]
            most = reduce(or_, map(_occurrences, groups), Counter[str]())
            found = [e for group in groups for p in group.iter_elements() for e in _stand_ins(p)]
            defaults: dict[str, frozenset[str | None]] = {}
            always, statements = list(map(required_tags, groups)), dict[str, set[Statement]]()
            for each in found:
                is_required = len(groups) == len(variants) and all(
                    each.name in tags for tags in always
                )
                statements.setdefault(each.name, set()).add(statement_of(each, is_required))
                defaults[each.name] = defaults.get(each.name, frozenset()) | _defaults(each)
            elements = {(each.name, each.type): each for each in found if most[each.name]}
            sequences, choices = _sequences(groups), _choices(groups)
            self._parts[declared] = [
                _ChildElement(
                    e,
                    most[tag] > 1,
                    defaults[tag],
                    sequences.get(tag),
                    choices.get(tag, 0),
                    frozenset(statements[tag]),
                )
                for (tag, _), e in elements.items()
            ]
        return self._parts[declared]

    def _makes_rows(self, part: _ChildElement, parent: Any) -> bool:
        if part.sequence[1] if part.sequence else part.repeats:
            return True
        is_wide = self._width(part.element.type) > MAX_COLUMNS and len(self._parts_of(parent)) > 1
        return is_wide or part.element.type in self._recursive

    def _width(self, declared: Any) -> int:
        """Estimates how many columns the type would add to the row above."""
        if declared not in self._widths:
            self._widths[declared] = None
            folded = [p for p in self._parts_of(declared) if not self._makes_rows(p, declared)]
            below = sum(self._width(part.element.type) for part in folded)
            self._widths[declared] = len(self._attributes(declared)) + max(below, 1)
        if (width := self._widths[declared]) is None:
            self._recursive.add(declared)
        return width or 0


def _lineage(declared: Any) -> Iterator[Any]:
    while declared is not None:
        yield declared
        declared = declared.base_type


def _value(simple: Any) -> Facts:
    known = [_READINGS[each.name] for each in _lineage(simple) if each.name in _READINGS]
    if known[:1] == ["int"] and not _fits_int(simple):
        known = ["decimal"]
    facts = Facts(fits=frozenset([] if simple.is_list() else known[:1]))
    if "decimal" in (facts.fits or ()):
        facts.whole_digits, facts.scale = _digits(simple)
    return facts


def _digits(decimal: Any) -> tuple[int, int]:
    """Returns the most digits before and after the point that the type and a column allow."""
    total, fraction = (decimal.get_facet(f"{_XS}{name}Digits") for name in ("total", "fraction"))
    if any(each.name == f"{_XS}integer" for each in _lineage(decimal)):
        return DECIMAL_DIGITS, 0
    if fraction is None:
        return 0, 0
    scale = fraction.value
    return max(0, min(total.value if total else 0, DECIMAL_DIGITS - scale)), scale


def _defaults(declaration: Any) -> frozenset[str | None]:
    """Returns a declaration's default or fixed value, with whitespace as its type reads it."""
    value, kind = declaration.value_constraint, declaration.type
    if value is None or getattr(declaration, "use", "") == "prohibited":
        return frozenset([None])
    simple = kind if kind.is_simple() else kind.content if kind.has_simple_content() else None
    return frozenset([value if simple is None else simple.normalize(value)])


def _fits_int(integer: Any) -> bool:
    """Whether the type's bounds fit 64 bits. A plain xs:integer has no bounds."""
    digits, low, high = integer.get_facet(f"{_XS}totalDigits"), integer.min_value, integer.max_value
    is_bounded = None not in (low, high) and low >= -_INT_LIMIT and high < _INT_LIMIT
    return is_bounded or (digits is not None and digits.value <= _INT_DIGITS)


def _stand_ins(particle: Any) -> list[Any]:
    """Returns the elements that can appear for a particle: itself and its substitution group."""
    if not isinstance(particle, XsdElement):
        return []
    return [each for each in (particle, *particle.iter_substitutes()) if not each.abstract]


def _occurrences(particle: Any) -> Counter[str]:
    """Counts how often each tag can occur. Two or more stands for any number."""
    times = 2 if particle.max_occurs is None else min(particle.max_occurs, 2)
    return Counter({tag: count * times for tag, count in _each_time(particle).items()})


def _each_time(particle: Any) -> Counter[str]:
    if not isinstance(particle, XsdGroup):
        return Counter({each.name: 1 for each in _stand_ins(particle)})
    combine = or_ if particle.model == "choice" else add
    return reduce(combine, map(_occurrences, particle), Counter[str]())


def _outermost(group: Any, is_wanted: Callable[[Any], bool]) -> Iterator[Any]:
    """Yields the wanted model groups whose elements occur nowhere else in the content."""
    declarations = Counter(each.name for each in group.iter_elements())
    for each in (queue := [group]):
        if is_wanted(each):
            own = Counter(element.name for element in each.iter_elements())
            if all(declarations[tag] == count for tag, count in own.items()):
                yield each
        elif each.max_occurs == 1:
            queue += [inner for inner in each if isinstance(inner, XsdGroup)]


def _sequences(contents: list[Any]) -> dict[str, tuple[str, bool]]:
    """Returns `Shape.sequence` by tag, for the repeated sequences that have a sure start."""
    found: dict[str, tuple[str, bool]] = {}
    for group in (g for each in contents for g in _outermost(each, lambda g: g.max_occurs != 1)):
        counts, first = _each_time(group), group
        while (
            isinstance(first, XsdGroup) and first and (first.model == "sequence" or not first[1:])
        ):
            first = first[0] if first[0].min_occurs else None
        if len(counts) > 1 and _stand_ins(first) == [first] and counts[first.name] == 1:
            found |= {tag: (first.local_name, count > 1) for tag, count in counts.items()}
    return found


def _choices(contents: list[Any]) -> dict[str, int]:
    """Returns `Shape.choice` by tag, for the elements that are a whole branch of a choice."""
    groups = (g for each in contents for g in _outermost(each, lambda g: g.model == "choice"))
    return {
        each.name: number
        for number, group in enumerate(groups, 1)
        for branch in group
        for each in _stand_ins(branch)
    }


def _has_wildcard(declared: Any) -> bool:
    content = getattr(declared, "content", None)
    particles = content.iter_elements() if isinstance(content, XsdGroup) else ()
    return any(isinstance(particle, XsdAnyElement) for particle in particles)
