"""Telling mixed content (text with markup), which is one column, from elements that hold data."""

from treespec_core.inference.shapes import Shape, ShapeGroup
from treespec_core.inference.words import vocabulary

_MARKUP_URIS = ("http://www.w3.org/1999/xhtml", "http://www.w3.org/1998/Math/MathML")
_INLINE = vocabulary(
    "a b i u s em strong sub sup span br font small tt q bold italic underline sc emphasis math "
    "content linkHtml footnote footnoteRef renderMultiMedia xref img"
)
_BLOCKS = vocabulary("p para paragraph div table list ul ol dl pre blockquote hr h1 h2 h3 h4 h5 h6")
_SURELY_MARKUP = vocabulary("td li br paragraph")
_CHILDREN_PER_TEXT = 3


def is_mixed_content(group: ShapeGroup, is_root: bool = False) -> bool:
    if any(shape.is_mixed and not shape.takes_anything for shape in group.shapes):
        return True
    children = [child for shape in group.shapes for child in shape.elements]
    if not children or children[0].is_json:
        return False
    facts = group.facts
    has_only_markup = not is_root and all(map(_is_markup, children))
    if not has_only_markup and not facts.loose_texts:
        return False
    below = [*children, *(shape for child in children for shape in child.descendants())]
    if has_only_markup:
        has_several = any(child.facts.repeats or child.name in _BLOCKS for child in children)
        is_marked_up = any(each.facts.loose_texts or each.name in _SURELY_MARKUP for each in below)
        is_foreign = all(child.uri in _MARKUP_URIS for child in children)
        if facts.loose_texts or facts.filled or is_foreign or (has_several and is_marked_up):
            return True
    counts = (child.facts.count for child in children)
    is_mostly_text = facts.loose_texts * _CHILDREN_PER_TEXT >= max(1, sum(counts))
    # Text beside one element that has only attributes is a value with a note, and both are kept.
    wraps_text = any(each.facts.filled or each.facts.repeats or _is_markup(each) for each in below)
    return is_mostly_text and wraps_text


def _is_markup(shape: Shape) -> bool:
    return shape.uri in _MARKUP_URIS or shape.name in _INLINE or shape.name in _BLOCKS
