"""The comment at the end of an inferred spec, which has a digest (mark) of each thing inferred.

It lets an update tell a path that is new from one that the user removed, and a type that was
inferred from one that the user chose. Its last line is a checksum of the whole text.
"""

import re
from base64 import b32encode
from collections.abc import Iterable, Iterator
from textwrap import wrap

from xxhash import xxh3_64_digest, xxh3_64_hexdigest

from treespec_core.inference.draft import DraftNode
from treespec_core.spec.models import FieldSpec

_HEADING = "# What was inferred, in short, so that `infer --update` leaves out what you remove:\n"
_FOOTER = re.compile(rf"\n?{re.escape(_HEADING)}((?:#~ [a-z2-7]+(?:\n|\Z))*)")
_CHECKSUM = re.compile(r"^#~ checksum ([0-9a-f]{16})$\n?", re.MULTILINE)
_MARK_LENGTH = 6
_MARKS_PER_LINE = 16


def mark_of(anchor: str, path: str, role: str) -> str:
    """Returns the mark of a path as a field, a child or a type. Renaming does not change it."""
    digest = xxh3_64_digest(f"{anchor} {path} {role}".encode())
    return b32encode(digest).decode().lower()[:_MARK_LENGTH]


def name_mark(table: str, name: str) -> str:
    """Returns the mark of a column's or child's name or, if `table` is empty, of a table's name."""
    return mark_of(table.lower(), name.lower(), "name")


def type_mark(anchor: str, field: FieldSpec) -> str:
    scale = "" if field.scale is None else f" {field.scale}"
    format = "" if field.format in (None, "%Y%m%d") else f" {field.format}"
    return mark_of(anchor, field.path or "", field.type + scale + format)


def default_mark(anchor: str, field: FieldSpec) -> str:
    return mark_of(anchor, field.path or "", f"default {field.default}")


def header_mark(anchor: str, field: FieldSpec) -> str:
    return mark_of(anchor, field.path or "", "header")


def marks_of(nodes: Iterable[DraftNode]) -> Iterator[str]:
    for node in nodes:
        yield name_mark("", node.table)
        yield from (name_mark(node.table, field.name) for field in node.fields)
        yield from (name_mark(node.table, child.member) for child in node.children)
        for field in node.fields:
            yield mark_of(node.anchor, field.spec.path or "", "field")
            if field.spec.default is not None:
                yield default_mark(node.anchor, field.spec)
            if field.spec.header:
                yield header_mark(node.anchor, field.spec)
            if field.spec.type != "string":
                yield type_mark(node.anchor, field.spec)
        for child in node.children:
            yield mark_of(node.anchor, child.path, "child")


def split_footer(text: str) -> tuple[str, set[str]]:
    """Returns the text without its footer, and the footer's marks."""
    marks = "".join(re.findall(r"[a-z2-7]+", "".join(_FOOTER.findall(text))))
    return _FOOTER.sub("", text), set(wrap(marks, _MARK_LENGTH))


def with_checksum(text: str) -> str:
    return f"{text}#~ checksum {xxh3_64_hexdigest(text.encode())}\n"


def split_checksum(text: str) -> tuple[str, bool]:
    """Returns the text without its checksum, and whether it is still as Treespec wrote it."""
    body = _CHECKSUM.sub("", text)
    return body, with_checksum(body) == text


def footer(marks: Iterable[str]) -> str:
    lines = wrap("".join(sorted(set(marks))), _MARK_LENGTH * _MARKS_PER_LINE)
    return f"\n{_HEADING}" + "".join(f"#~ {line}\n" for line in lines) if lines else ""
