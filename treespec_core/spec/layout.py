"""A row's layout: its element as markup, with marks where its cells and child rows go.

Marks stand between two MARK characters, which XML cannot contain. Each starts with its kind.
"""

from xxhash import xxh3_64_hexdigest

MARK = "\x01"

TEXT = "T"
"""Marks a cell that is an element's text. The column's name follows."""
ATTRIBUTE = "A"
"""Marks a cell that is an attribute's value."""
MARKUP = "X"
"""Marks a cell that holds markup."""
INLINE = "M"
"""Starts a cell's inline markup, up to INLINE_END. The text's digest and the column follow."""
INLINE_END = "Z"
OVERLAP = "E"
"""Marks a cell whose text another cell or row also holds, and writes. Digest and column follow."""
DEFAULT = "D"
"""Marks a cell that holds its field's default, which is not written. Digest and column follow."""
RUN = "R"
"""Marks consecutive child rows of one member. Their `_slot`, a colon and the member follow."""

DTD_DEFAULTS = "treespec-defaults"
"""An attribute, with the prefix `xml`, that precedes the attributes which a DTD supplied."""
DTD_DEFAULTS_MARKUP = f' xml:{DTD_DEFAULTS}="&#9;"'
"""Escaped text never holds that character reference, so it cannot be taken for this."""

OVERLAP_SLOT = -1
"""The `_slot` of a row whose element another row also holds, and writes."""
DIGEST_LENGTH = 16
BLANK = " \t\r\n"


def mark(kind: str, detail: str = "") -> str:
    return f"{MARK}{kind}{detail}{MARK}"


def digest(text: str) -> str:
    return xxh3_64_hexdigest(text.encode())


def escape_text(text: str) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace("\r", "&#13;")


def escape_attribute(text: str) -> str:
    return escape_text(text).replace('"', "&quot;").replace("\t", "&#9;").replace("\n", "&#10;")


def declaration(prefix: str | None, uri: str) -> str:
    return f' xmlns{":" + prefix if prefix else ""}="{escape_attribute(uri)}"'
