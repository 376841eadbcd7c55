"""A row's layout: its element as markup, with marks where its cells and child rows go.

Marks stand between two MARK characters, which XML cannot contain. Each starts with its kind.
"""

from xxhash import xxh3_64_hexdigest

MARK = "\x01"

TEXT = "T"
"""A cell as an element's text. The column's name follows."""
ATTRIBUTE = "A"
"""A cell as an attribute's value."""
MARKUP = "X"
"""A cell that holds markup."""
INLINE = "M"
"""Up to INLINE_END is the markup of a cell's text. A digest of that text and the name follow."""
INLINE_END = "Z"
ECHO = "E"
"""A cell whose text is written by another cell or row. A digest and the name follow."""
DEFAULT = "D"
"""A cell that holds its field's default, which is not written. A digest and the name follow."""
RUN = "R"
"""Neighbouring child rows of one member: their `_slot`, a colon, and the member."""

DTD_DEFAULTS = "treespec-defaults"
"""An attribute with the prefix `xml`. Those after it in a tag were supplied by a DTD."""
DTD_DEFAULTS_MARKUP = f' xml:{DTD_DEFAULTS}="&#9;"'
"""Escaped text never holds that character reference, so it cannot be taken for this."""

ECHO_SLOT = -1
"""The `_slot` of a row whose element is written by another row."""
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
