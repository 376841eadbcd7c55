"""Reading rows that are JSON arrays as columns, named from a header where there is one."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile, zip_longest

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
_LATER_ROWS = "[position()>1]"
_FIRST_ITEM = Step(ITEM, place=1)

_Header = list[Facts]


def parts_by_header(rows: Pool) -> list[Subset]:
    """Returns the first row and the others as two parts, if the first names the columns."""
    header, others = _first_row(rows), [each for each in rows.variants if each != (FIRST_ROW,)]
    start = f"[not({_FIRST_ITEM}=" if rows.is_root else _LATER_ROWS
    used = min((each for each in rows.selectors if each.startswith(start)), default=None)
    if not used and (
        rows.selectors or not _is_header(header, _columns(_items(rows.only(*others))))
    ):
        return []
    first = Selection(_HEADER, "[1]", f"{rows.name} header")
    rest = Selection(_HEADER, _LATER_ROWS, rows.name)
    if rows.is_root:
        # A path cannot take a root by its place, so the header is known by its first name.
        tests = [f"[not({Condition((_FIRST_ITEM,), name)})]" for name in _names(header[:1])]
        rest = Selection(_HEADER, used or tests[0], "rows", is_self=True)
        first = replace(rest, selector=f"[{rest.selector[len('[not(') : -2]}]", label=_HEADER)
        others = others if rest.selector in tests else rows.variants
    return [Subset([(FIRST_ROW,)], first), Subset(others, rest)]


def parts_by_place(
    items: Pool, rows: Sequence[Pool], has_header_row: bool
) -> tuple[list[Subset], list[str]]:
    """Returns a part for each place if the arrays in `rows` are rows, and their header's names."""
    if not all(shape.is_nested_item for shape in items.shapes):
        return [], []
    if not (columns := _columns(items.shapes)):
        return [], []
    headers = list(map(_first_row, rows)) if has_header_row else _beside(rows)
    if not all(headers) or len(columns) not in map(len, headers):
        headers = []
    is_used = any(re.fullmatch(r"\[\d+\]", each) for each in items.selectors)
    if not is_used and (items.selectors or not (headers or _are_rows(columns))):
        return [], []
    places = list(zip_longest(*headers, fillvalue=Facts()))[: len(columns)]
    names = _names(list(map(total, places)))
    if headers and not is_used and len(names) < len(columns):
        logging.getLogger(__name__).warning(
            "the headers of the arrays in %s differ, so each item gets a row; "
            "for columns, read the files of each header apart",
            rows[0].name if not rows[0].is_root else "the files",
        )
        return [], []
    labels = [*names, *(f"{ITEM} {at + 1}" for at in range(len(names), len(columns)))]
    parts = [
        Subset([(str(place),)], Selection(_PLACES, f"[{place}]", label, place))
        for place, label in enumerate(labels, 1)
    ]
    return parts, names


def hold_header(parent: Shape, rows: Shape, names: Sequence[str]) -> Iterator[Shape]:
    """Gives the names to the shapes that have them as values, and yields those shapes.

    `parent` and `rows` are already split into their parts.
    """
    if rows.selection.rule != _HEADER:
        if array := _header_beside(parent):
            (text := _names_in(array)).header = tuple(names)
            yield text
    elif not rows.selection.selector.startswith(("[not(", _LATER_ROWS)):
        for item in rows.elements:
            item.header = tuple(names[item.selection.place - 1 :][:1])
            yield item
        if rows.selection.is_self:
            # Otherwise a header with another first name would pass for a row.
            firsts = (each for part in parent.elements for each in part.elements[:1])
            first = replace(rows.elements[0], facts=total(s.facts for s in firsts), children=[])
            first.selection = replace(first.selection, label="first item")
            parent.children.append(first)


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


def _names(header: _Header) -> list[str]:
    """Returns the header's texts, as far as they are always the same."""
    steady = takewhile(lambda each: each.filled == each.count and not each.varies, header)
    return [unescape_text(each.example or "") for each in steady]


def _is_header(first: _Header, columns: list[Facts]) -> bool:
    """Whether the first row has distinct words, one of them above values of some other type."""
    names = _names(first)
    are_words = all(map(_HAS_LETTER, names)) and all(_type(each) == "text" for each in first)
    if not (are_words and len(set(names)) == len(first) == len(columns) > 1):
        return False
    return any(_type(each) not in ("text", None) for each in columns)


def _beside(rows: Sequence[Pool]) -> list[_Header]:
    """Returns the header beside each shape of the rows. It is empty where there is none."""
    pairs = (pair for each in rows for pair in zip(each.shapes, each.parents, strict=False))
    arrays = [_header_beside(parent) for shape, parent in pairs if shape.elements]
    return [_texts(array) if array else [] for array in arrays]


def _header_beside(parent: Shape) -> Shape | None:
    arrays = (each for each in _single_descendants(parent) if each.name != ITEM)
    return next(filter(_texts, arrays), None)


def _texts(array: Shape) -> _Header:
    """Returns the name at each place, if it is an array of texts or of objects with a name."""
    named = _names_in(array)
    columns = [each for place in _places([array]) if (each := array.only([place]))]
    if named is not array:
        columns = [child for each in columns for child in each.elements if child.tag == named.tag]
    texts = [each.facts for each in columns if each.facts.filled]
    return texts if len(texts) == len(array.variants) else []


def _single_descendants(parent: Shape) -> Iterator[Shape]:
    """Yields the nearest first, and does not look into what repeats."""
    for shape in (queue := parent.elements):
        yield shape
        queue += [] if shape.facts.repeats else shape.elements


def _names_in(array: Shape) -> Shape:
    """Returns the member that names each item, or the array if its items are texts."""
    members = {
        each.name: each for each in array.elements if each.facts.filled >= array.facts.branches
    }
    return next((members[name] for name in _NAMING_MEMBERS if name in members), array)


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
