"""Choosing among a field's readings the type that later files are least likely to break."""

from collections.abc import Iterator, Sequence

from treespec_core.inference import words
from treespec_core.inference.facts import Facts
from treespec_core.inference.readings import (
    COMPACT_DATE,
    DIGITS,
    FORMATTED,
    HL7_TIME,
    ROUND,
    TICKED,
    TYPES,
    YES_OR_NO,
    field_holding,
    readings_of,
)
from treespec_core.inference.shapes import Shape, ShapeGroup
from treespec_core.spec.models import FieldSpec

_NUMBERS = frozenset({"int", "decimal", "float"})
_FLAGS = ("bool", TICKED, YES_OR_NO)
_VALUES_TO_PROVE_WIDTH = {5: 12, 6: 8, 7: 4, 8: 2} | dict.fromkeys(range(9, 15), 1)
"""By number of digits, how many values must have just that many to be taken for codes."""
_PLACES_OF_A_DOUBLE = 13
_DAY_DIGITS = 8

_Element = tuple[str, ...]


class TypeChooser:
    def __init__(self, roots: Sequence[Shape]) -> None:
        self._element_of: dict[Shape, _Element] = {}
        self._uses: dict[_Element, Facts] = {}
        """The typed values and digits that each element holds, wherever it stands."""
        families: dict[str, list[frozenset[str]]] = {}
        for shape, element in (each for root in roots for each in _values_below(root)):
            fits = readings_of(shape.facts)
            families.setdefault(_family(shape.name), []).append(fits)
            self._element_of[shape] = element
            if not fits.isdisjoint(TYPES) or (DIGITS in fits and not shape.is_json):
                self._uses.setdefault(element, Facts()).add(_only_values(shape.facts))
        self._flag_families = {name for name, uses in families.items() if name and _are_flags(uses)}

    def choose(
        self, group: ShapeGroup, names: Sequence[str], kept: str | None = None
    ) -> tuple[FieldSpec, str]:
        """Returns a field for the values, and a note if they fit two formats.

        `names` are the node's element and each step down. The reading `kept` wins if it fits.
        """
        if group.holds_anything or group.holds_mixed_content:
            return FieldSpec(type="xml" if group.holds_anything else "string"), ""
        if kept and kept in {"string", *readings_of(group.facts)}:
            return field_holding(kept, group.facts), ""
        facts = self._with_other_uses(group)
        formatted = sorted(readings_of(facts).intersection(FORMATTED), key=FORMATTED.index)
        if len(formatted) > 1:
            type, formats = formatted[0].split()[0], (each.partition(" ")[2] for each in formatted)
            return FieldSpec(), f"a {type} in the format {' or '.join(formats)}"
        reading = (
            formatted[0] if formatted else self._reading(facts, names, group.shapes[0].is_json)
        )
        return field_holding(reading, facts), ""

    def _with_other_uses(self, group: ShapeGroup) -> Facts:
        """Adds the values of the same element elsewhere, unless a schema gives its type."""
        fits = readings_of(group.facts)
        if fits.isdisjoint(TYPES) or not all(shape.facts.count for shape in group.shapes):
            return group.facts
        elements = {self._element_of.get(shape, ()) for shape in group.shapes}
        facts = Facts()
        for element in elements & self._uses.keys():
            facts.add(self._uses[element])
        # A date here and a number there are two meanings of one name.
        is_one_meaning = not readings_of(facts).isdisjoint([*TYPES, DIGITS])
        return facts if is_one_meaning else group.facts

    def _reading(self, facts: Facts, names: Sequence[str], is_json: bool) -> str:
        fits, subject = readings_of(facts), words.subject_of(names)
        is_named_flag = words.is_flag(subject) or _family(names[-1]) in self._flag_families
        if is_named_flag and not is_json and (flags := [each for each in _FLAGS if each in fits]):
            return flags[0]
        if words.is_code(subject):
            fits -= _NUMBERS | ({"bool"} if "int" in fits else set())
        elif words.MONEY.intersection(subject[-1:]):
            fits -= {"int", "bool"} if "decimal" in fits else set()
        elif HL7_TIME in fits and facts.longest >= _DAY_DIGITS:
            if not any(words.TIMES.intersection(words.words_of(name)) for name in names):
                return "int" if is_json and "int" in fits else "string"
            return COMPACT_DATE if COMPACT_DATE in fits else HL7_TIME
        elif not is_json and _has_fixed_width(facts) and not words.is_size(subject):
            return "string"
        elif "float" in fits and facts.scale >= _PLACES_OF_A_DOUBLE:
            return "float"
        if facts.example and facts.example[0].isalpha():
            fits -= {"float"}  # INF alone is more likely a word.
        return next((name for name in TYPES if name in fits), "string")


def _values_below(parent: Shape) -> Iterator[tuple[Shape, _Element]]:
    """Yields each shape that has values, with its name and, if that says little, its parent's."""
    for shape in parent.children:
        if shape.facts.filled:
            is_vague = shape.is_attribute or shape.selection.place or words.is_vague(shape.name)
            yield shape, (parent.name, shape.label) if is_vague else (shape.name,)
        yield from _values_below(shape)


def _only_values(facts: Facts) -> Facts:
    names = ("filled", "fits", "whole_digits", "scale", "shortest", "longest", "example")
    return Facts(**{name: getattr(facts, name) for name in names})


def _family(name: str) -> str:
    """Returns the last of several words, which names a kind of value in many formats."""
    return its[-1] if len(its := words.words_of(name)) > 1 else ""


def _are_flags(uses: list[frozenset[str]]) -> bool:
    """Whether all could be flags, and one says true or false."""
    is_proven = any("bool" in fits and "int" not in fits for fits in uses)
    return is_proven and not any(fits.isdisjoint(_FLAGS) for fits in uses)


def _has_fixed_width(facts: Facts) -> bool:
    """Whether these are digits of one length, like a tax number, which may yet start with 0."""
    fits, width = readings_of(facts), facts.longest
    enough = _VALUES_TO_PROVE_WIDTH.get(width, 2)
    is_even = DIGITS in fits and ROUND not in fits and facts.shortest == width
    return is_even and width >= min(_VALUES_TO_PROVE_WIDTH) and facts.filled >= enough
