"""The comment at the end of an inferred spec that remembers what inference put in it.

It lets an update tell a path that is new from one that the user removed, and a type that was
inferred from one that the user chose.
"""

import re
from base64 import b32encode
from collections.abc import Iterable, Iterator
from textwrap import wrap

from xxhash import xxh3_64_digest

from treespec_core.infer.draft import DraftNode

_HEADING = "# What was inferred, in short, so that `infer --update` leaves out what you remove:\n"
_FOOTER = re.compile(rf"\n?{re.escape(_HEADING)}((?:#~ [a-z2-7]+(?:\n|\Z))*)")
_MARK_LENGTH = 6
_MARKS_PER_LINE = 16


def mark_of(anchor: str, path: str, role: str) -> str:
    """`role` is field, child, or a field's type. Renaming a node or a column changes no mark."""
    digest = xxh3_64_digest(f"{anchor} {path} {role}".encode())
    return b32encode(digest).decode().lower()[:_MARK_LENGTH]


def marks_of(nodes: Iterable[DraftNode]) -> Iterator[str]:
    for node in nodes:
        for field in node.fields:
            yield mark_of(node.anchor, field.spec.path or "", "field")
            if field.spec.type != "string":
                yield mark_of(node.anchor, field.spec.path or "", field.spec.type)
        for child in node.children:
            yield mark_of(node.anchor, child.path, "child")


def split_footer(text: str) -> tuple[str, set[str]]:
    """The text without the comment, and the marks in it."""
    marks = "".join(re.findall(r"[a-z2-7]+", "".join(_FOOTER.findall(text))))
    return _FOOTER.sub("", text), set(wrap(marks, _MARK_LENGTH))


def footer(marks: Iterable[str]) -> str:
    lines = wrap("".join(sorted(set(marks))), _MARK_LENGTH * _MARKS_PER_LINE)
    return f"\n{_HEADING}" + "".join(f"#~ {line}\n" for line in lines) if lines else ""
