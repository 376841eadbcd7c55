"""Reading rows that are JSON arrays as columns, named from a header where there is one."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from treespec_core.inference.facts import FIRST_ROW, Facts, total
from treespec_core.inference.pools import Pool, Subset
from treespec_core.inference.readings import DIGITS, TYPES, readings_of
from treespec_core.inference.shapes import Selection, Shape, Variant
from treespec_core.spec.json_elements import ITEM, unescape_text
from treespec_core.spec.paths import Condition, Step

_PLACES, _HEADER = "places", "header"
_ENOUGH_ROWS, _WIDEST_OF_ONE_TYPE = 5, 20
_NAMING_MEMBERS = ("fieldName", "name", "field", "id", "label", "title")
_HAS_LETTER = re.compile(r"[^\W\d]").search
_FIRST_ITEM = Step(ITEM, place=1)

_Header = list[Facts]


def parts_by_header(rows: Pool) -> list[Subset]:
    """Returns the first row and the others as two parts, if the first names the columns."""
    used = [each for each in rows.selectors if each.startswith(f"[{_FIRST_ITEM}=")]
    header, others = _first_row(rows), [each for each in rows.variants if each != (FIRST_ROW,)]
    if used:
        selector = min(used)
        if not (_names(header[:1]) and selector == _test(header)):
            others = rows.variants
    elif not rows.selectors and _is_header(header, _columns(_items(rows.only(*others)))):
        selector = _test(header)
    else:
        return []
    name = "" if rows.is_root else rows.name
    first = Selection(_HEADER, selector, f"{name} header", is_self=rows.is_root)
    rest = replace(first, selector=f"[not({selector[1:-1]})]", label=name or "rows")
    return [Subset([(FIRST_ROW,)], first), Subset(others, rest)]


def parts_by_place(items: Pool, rows: Sequence[Pool], has_header_row: bool) -> list[Subset]:
    """Returns a part for each place, if the arrays are rows. `rows` has those arrays."""
    if not all(shape.is_nested_item for shape in items.shapes):
        return []
    if not (columns := _columns(items.shapes)):
        return []
    headers = [_first_row(each) for each in rows] if has_header_row else _beside(rows)
    headers = [each for each in headers if len(each) == len(columns)]
    is_used = any(re.fullmatch(r"\[\d+\]", each) for each in items.selectors)
    if not is_used and (items.selectors or not (headers or _are_rows(columns))):
        return []
    names = _names([total(each) for each in zip(*headers, strict=True)])
    if headers and not names:
        logging.getLogger(__name__).warning(
            "the headers of the arrays in %s differ, and their items are read by place: "
            "check that each place means the same in every file",
            rows[0].name if not rows[0].is_root else "the files",
        )
    labels = names or [f"{ITEM} {place}" for place in range(1, len(columns) + 1)]
    return [
        Subset([(str(place),)], Selection(_PLACES, f"[{place}]", label, place))
        for place, label in enumerate(labels, 1)
    ]


def _items(rows: Sequence[Shape]) -> list[Shape]:
    return [item for row in rows for item in row.elements if item.is_nested_item]


def _places(shapes: Sequence[Shape]) -> list[Variant]:
    """Returns the variants in order, if every element was counted by its place."""
    variants = {variant for shape in shapes for variant in shape.variants}
    places: list[Variant] = [(str(place),) for place in range(1, len(variants) + 1)]
    return places if variants == set(places) else []


def _columns(items: Sequence[Shape]) -> list[Facts]:
    return [
        total(each.facts for item in items for each in item.variants.get(place, ()))
        for place in _places(items)
    ]


def _first_row(rows: Pool) -> _Header:
    return _columns(_items(rows.only((FIRST_ROW,))))


def _test(header: _Header) -> str:
    return f"[{Condition((_FIRST_ITEM,), _names(header[:1])[0])}]"


def _names(header: _Header) -> list[str]:
    """Returns the header's texts, if they are always the same."""
    is_steady = all(each.filled == each.count and not each.varies for each in header)
    return [unescape_text(each.example or "") for each in header] if is_steady else []


def _is_header(first: _Header, columns: list[Facts]) -> bool:
    """Whether the first row has distinct words, one of them above values of some other type."""
    names = _names(first)
    are_words = all(map(_HAS_LETTER, names)) and all(_type(each) == "text" for each in first)
    if not (are_words and len(set(names)) == len(names) == len(columns) > 1):
        return False
    return any(_type(each) not in ("text", None) for each in columns)


def _beside(rows: Sequence[Pool]) -> list[_Header]:
    """Returns the headers that the parents of the rows have: arrays of texts, or of objects."""
    headers = []
    for parent in (parent for each in rows for parent in each.parents):
        for array in _single_descendants(parent):
            columns = [array.only([place]) for place in _places([array])]
            texts = [text for each in columns if each and (text := _name_in(each))]
            if columns and len(texts) == len(columns) and not array.is_nested_item:
                headers.append(texts)
                break
    return headers


def _single_descendants(parent: Shape) -> Iterator[Shape]:
    """Yields the nearest first, and does not look into what repeats."""
    for shape in (queue := parent.elements):
        yield shape
        queue += [] if shape.facts.repeats else shape.elements


def _name_in(column: Shape) -> Facts | None:
    members = {each.name: each for each in column.elements}
    named = next((members[name] for name in _NAMING_MEMBERS if name in members), column)
    return named.facts if named.facts.filled else None


def _are_rows(columns: list[Facts]) -> bool:
    """Whether the places differ in type or, as in a series of points, are few and always there."""
    rows, width = columns[0].count, len(columns)
    is_even = columns[-1].count == rows
    types = set(map(_type, columns)) - {None}
    if len(types) > 1:
        return rows > 1 and (is_even or 2 * columns[width // 2].count > rows >= _ENOUGH_ROWS)
    is_narrow = 1 < width <= min(_WIDEST_OF_ONE_TYPE, rows - 1)
    return is_even and is_narrow and rows >= _ENOUGH_ROWS and types != {"parts"}


def _type(facts: Facts) -> str | None:
    if facts.branches or not facts.filled:
        return "parts" if facts.branches else None
    fits = readings_of(facts)
    if not fits.isdisjoint(["int", "decimal", "float"]):
        return "number"
    return next((each for each in (*TYPES, DIGITS) if each in fits), "text")
