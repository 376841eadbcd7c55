"""A spec's tables and keys, as a Mermaid entity-relationship diagram."""

import re
from collections.abc import Iterator

from treespec_core.operations.job import prepare
from treespec_core.spec import columns
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.tree_spec import SpecLike

_LINKING = {columns.ID: "int", columns.PARENT_ID: "int", columns.PARENT_TABLE: "string"}


def diagram(spec: SpecLike, keys_only: bool = False) -> str:
    """Returns the diagram's text. `keys_only` leaves out the columns that are not keys."""
    spec = prepare(spec)
    schema = Schema(spec)
    lines = ["erDiagram"]
    for table in schema.tables.values():
        shown = [line for line, is_key in _columns(schema, table) if is_key or not keys_only]
        lines += [f"    {_quoted(table.name)} {{", *(f"        {line}" for line in shown), "    }"]
    for link in schema.links:
        child = schema.tables[link.table]
        has_other_homes = len(child.up) > 1 or child.is_root
        ends = ("|o" if has_other_homes else "||") + "--" + ("o{" if link.many else "o|")
        lines.append(_relation(link.parent, ends, link.table, link.member))
    for name, code_list in spec.code_lists.items():
        lines += [f"    {_quoted(name)} {{", f"        {_column(code_list.key, 'string', ['UK'])}"]
        lines.append("    }")
    for (name, column), (target, _) in schema.references.items():
        lines.append(_relation(target, "|o..o{", name, column))
    return "\n".join(lines) + "\n"


def _columns(schema: Schema, table: Table) -> Iterator[tuple[str, bool]]:
    """Yields each column's line, and whether it is a key."""
    own = {*table.primary_key}
    own.update(*(rule.key for rule in schema.spec.batching.rules if schema.table_of(rule) is table))
    own.update(name for of, name in schema.references.values() if of == table.name)
    pointing = (name for of, name in schema.references if of == table.name)
    foreign = {*schema.copied_columns(table), *pointing}
    for name, kind in _LINKING.items():
        if name in table.bookkeeping:
            yield _column(name, kind, ["PK" if name == columns.ID else "FK"]), True
    for name in dict.fromkeys([*schema.known_columns(table), *sorted(own)]):
        keys = ["UK"] * (name in own) + ["FK"] * (name in foreign)
        yield _column(name, schema.field_behind(table, name).type, keys), bool(keys)


def _column(name: str, kind: str, keys: list[str]) -> str:
    """Returns a column's line. A name that Mermaid would misread is simplified, with a comment."""
    word = re.sub(r"[^A-Za-z0-9_]", "_", name)
    word = f"_{word}" if word[0].isdigit() or word.upper() in ("PK", "FK", "UK") else word
    return " ".join(filter(None, [kind, word, ", ".join(keys), _quoted(name) * (word != name)]))


def _relation(left: str, ends: str, right: str, label: str) -> str:
    return f"    {_quoted(left)} {ends} {_quoted(right)} : {_quoted(label)}"


def _quoted(text: str) -> str:
    return '"' + re.sub(r"[^\w .\-]", lambda match: f"#{ord(match[0])};", text) + '"'
