"""Moving the attributes that a DTD supplied out of their tags and into a DOCTYPE."""

import re
from collections import Counter, defaultdict

from treespec_core.spec.layout import DTD_DEFAULTS_MARKUP

_START_TAG_OR_ASIDE = re.compile(
    r"""<!--.*?-->|<\?.*?\?>|<!\[CDATA\[.*?\]\]>|<([^\s/>]+)((?:[^>"']|"[^"]*"|'[^']*')*+)>""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")

Defaults = dict[tuple[str, str], str]
"""Maps an element's and an attribute's name to the value, in its quotes."""


def with_doctype(markup: str, is_edited: bool) -> str:
    """Moves supplied attributes into a DOCTYPE, where that leaves the document's meaning alone.

    An edited document has them all in its tags, so that a reader with no DTD sees every edit.
    """
    if is_edited or DTD_DEFAULTS_MARKUP not in markup:
        return markup.replace(DTD_DEFAULTS_MARKUP, "")
    tags = [tag for tag in _START_TAG_OR_ASIDE.finditer(markup) if tag[1]]
    defaults = _defaults(tags)

    def without_defaults(tag: re.Match[str]) -> str:
        if not tag[1]:
            return tag[0]
        given, _, supplied = tag[0].partition(DTD_DEFAULTS_MARKUP)
        return given + _ATTRIBUTE.sub(
            lambda each: "" if defaults.get((tag[1], each[1])) == each[2] else each[0], supplied
        )

    lists = "".join(f"<!ATTLIST {' '.join(key)} CDATA {value}>" for key, value in defaults.items())
    doctype = f"<!DOCTYPE {tags[0][1]} [{lists}]>\n" if lists else ""
    return doctype + _START_TAG_OR_ASIDE.sub(without_defaults, markup)


def _defaults(tags: list[re.Match[str]]) -> Defaults:
    """Returns the commonest supplied value of each attribute that all such elements have."""
    elements = Counter(tag[1] for tag in tags)
    having = Counter((tag[1], name) for tag in tags for name, _ in _ATTRIBUTE.findall(tag[2]))
    values: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for tag in tags:
        for name, value in _ATTRIBUTE.findall(tag[2].partition(DTD_DEFAULTS_MARKUP)[2]):
            values[tag[1], name][value] += 1
    return {
        key: counts.most_common(1)[0][0]
        for key, counts in values.items()
        if having[key] == elements[key[0]]
    }
