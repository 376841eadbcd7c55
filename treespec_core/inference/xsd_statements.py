"""Reading what an XML Schema's declaration says of its values: their meaning and their rules."""

import re
from collections.abc import Iterator
from functools import reduce
from operator import and_, or_
from typing import Any

from xmlschema.validators import XsdElement, XsdGroup

from treespec_core.inference.facts import Statement

_XS = "{http://www.w3.org/2001/XMLSchema}"
_OWN_SYNTAX = re.compile(r"\\[iIcCwW]|\\[pP]\{Is|-\[|&&|--|~~|(?<![\\\[])\^|(?<!\\)\$")
"""What XML Schema's regular expressions read differently from those of Polars."""
_LOWEST = {f"{_XS}positiveInteger": "1", f"{_XS}nonNegativeInteger": "0"}


def statement_of(declaration: Any, is_required: bool = False) -> Statement:
    kind = declaration.type
    simple = kind if kind.is_simple() else kind.content if kind.has_simple_content() else None
    rules = () if simple is None or simple.is_list() else tuple(_rules(simple))
    sources = (declaration, declaration.ref, kind)
    description = next(filter(None, map(_documentation, sources)), None)
    return Statement(description, is_required, rules)


def required_tags(particle: Any) -> set[str]:
    """Returns the elements that every instance of some content has, with a value."""
    if not particle.min_occurs:
        return set()
    if isinstance(particle, XsdGroup):
        parts = list(map(required_tags, particle))
        return reduce(and_ if particle.model == "choice" else or_, parts) if parts else set()
    if not isinstance(particle, XsdElement) or particle.nillable:
        return set()
    return set() if next(particle.iter_substitutes(), None) is not None else {particle.name}


def _documentation(component: Any) -> str | None:
    if component is None or (component.name or "").startswith(_XS):
        return None
    for note in (note for each in component.annotations for note in each.documentation):
        # UBL and other UN/CEFACT schemas have a record here, of which one part is prose.
        parts = [each for each in note.iter() if str(each.tag).endswith("}Definition")]
        if text := " ".join("".join((parts or [note])[0].itertext()).split()):
            return text
    return None


def _rules(simple: Any) -> Iterator[tuple[str, str | tuple[str, ...]]]:
    """Of each kind of facet, the one of the most derived type counts."""
    facets: dict[str, Any] = {}
    lowest = None
    while simple is not None and simple.is_simple():
        if (simple.name or "").startswith(_XS):
            lowest = lowest or _LOWEST.get(simple.name)
        else:
            facets = {str(tag).removeprefix(_XS): f for tag, f in simple.facets.items()} | facets
        simple = simple.base_type
    if choices := facets.get("enumeration"):
        yield "one_of", tuple(dict.fromkeys(each.get("value").strip() for each in choices))
    elif (patterns := facets.get("pattern")) and not any(map(_OWN_SYNTAX.search, patterns.regexps)):
        yield "pattern", "|".join(patterns.regexps)
    for key, step in (("min", 1), ("max", -1)):
        on, beyond = facets.get(f"{key}Inclusive"), facets.get(f"{key}Exclusive")
        if on is not None:
            yield key, on.elem.get("value").strip()
        elif beyond is not None:
            is_whole = isinstance(beyond.value, int)
            yield key, str(beyond.value + step) if is_whole else beyond.elem.get("value").strip()
        elif key == "min" and lowest:
            yield key, lowest
