"""Plain tables to trees of objects."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from treespec_core.errors import TreespecError
from treespec_core.objects.class_values import from_text
from treespec_core.objects.plain_rows import ParentFinder, check_table_names
from treespec_core.spec.classes import Classes, ClassField, class_fields, holds_items, instantiate
from treespec_core.spec.columns import DTYPES, ID, MEMBER, PARENT_ID, REPORT_SCHEMAS, TREE
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.hooks import HookRegistry, Row, run_hooks
from treespec_core.spec.routes import folded
from treespec_core.spec.schema import Link, Schema, Table
from treespec_core.spec.tree_spec import TreeSpec

_ABSENT = object()


@dataclass
class LinkedRow:
    row: Row
    children: dict[str, list["LinkedRow"]] = field(default_factory=dict)
    """By member."""


class TreeBuilder:
    def __init__(
        self,
        spec: TreeSpec,
        hooks: HookRegistry | None = None,
        class_registry: Classes | None = None,
    ) -> None:
        self._schema = Schema(spec)
        self._assembler = Assembler(spec, Extensions.of(spec, hooks, classes=class_registry))

    def build(self, tables: Mapping[str, Sequence[Row]]) -> Any:
        """The inverse of `TreeFlattener.flatten`."""
        roots = link_rows(self._schema, tables)
        if len(roots) != 1:
            raise TreespecError(
                f"a tree has one root, but {self._schema.root.name} has {len(roots)} rows; "
                "BatchBuilder builds any number"
            )
        return self._assembler.trees(roots)[0]


def link_rows(schema: Schema, tables: Mapping[str, Sequence[Row]]) -> list[LinkedRow]:
    """The root rows, with all that is below them."""
    given = [name for name in tables if name not in (*schema.published_tables, *REPORT_SCHEMAS)]
    check_table_names(given, [name for name in schema.tables if name not in tables])
    linked = {id(row): LinkedRow(row) for name in schema.tables for row in tables.get(name, ())}
    roots = []
    for table in schema.tables.values():
        orphans = 0
        for row, candidates in _candidates(schema, tables, table):
            if table.is_root and row.get(PARENT_ID) is None:
                roots.append(linked[id(row)])
            elif len(candidates) > 1:
                raise TreespecError(
                    f"a row of {table.name} could belong to {len(candidates)} parents: {row}; "
                    "give the child a join_key whose values tell the parents apart"
                )
            elif candidates:
                link, parent = candidates[0]
                linked[id(parent)].children.setdefault(link.member, []).append(linked[id(row)])
            else:
                orphans += 1
        if orphans:
            warnings.warn(f"{orphans} rows of {table.name} have no parent", stacklevel=3)
    return roots


def _candidates(
    schema: Schema, tables: Mapping[str, Sequence[Row]], table: Table
) -> Iterator[tuple[Row, list[tuple[Link, Row]]]]:
    finders = {link: ParentFinder(schema, tables, link) for link in table.up}
    by_id = {name: {r[ID]: r for r in tables.get(name, ()) if ID in r} for name in table.parents}
    for row in tables.get(table.name, ()):
        links = [link for link in table.up if row.get(MEMBER) in (None, link.member)]
        if (parent_id := row.get(PARENT_ID)) is None:
            yield row, [(link, parent) for link in links for parent in finders[link](row)]
        else:
            holding = (link for link in links if parent_id in by_id[link.parent])
            yield row, [(link, by_id[link.parent][parent_id]) for link in holding]


@dataclass(frozen=True)
class Assembler:
    """Makes objects of linked rows. It can be sent to a worker process."""

    spec: TreeSpec
    extensions: Extensions
    partition_key: str | None = None

    def trees(self, roots: Sequence[LinkedRow]) -> list[Any]:
        schema = Schema(self.spec)
        return [self._object(schema, schema.root, root, {}) for root in roots]

    def _object(self, schema: Schema, table: Table, linked: LinkedRow, copied: Row) -> Any:
        cls = self.extensions.classes.get(table.node)
        declared = self.extensions.fields_of(table.node)
        batch_columns = {*DTYPES, TREE, *schema.source_columns(table)}
        if table.is_root and self.partition_key and self.partition_key not in declared:
            batch_columns.add(self.partition_key)
        row = {
            name: value
            for name, value in linked.row.items()
            if name not in batch_columns
            and (name in declared or name in table.fields or copied.get(name, ...) != value)
        }
        values = run_hooks(self.extensions.hooks, table.node, "on_build", row)

        for link in table.down:
            keys = {name: name for name in self.spec.meta.propagate_keys} | link.join_key
            passed = {name: linked.row.get(of) for name, of in keys.items()}
            below = schema.tables[link.table]
            children = [
                self._object(schema, below, each, passed)
                for each in linked.children.get(link.member, ())
            ]
            if len(children) > 1 and not link.many:
                raise TreespecError(
                    f"{table.node}.{link.member} has {len(children)} rows, "
                    "but its cardinality is one"
                )
            values[link.member] = children if link.many else next(iter(children), None)
        return values if cls is None else self._instance(cls, values)

    def _instance(self, cls: type, row: Mapping[str, Any]) -> Any:
        """A null takes the default of a field that is not optional."""
        by_folded_name, values = {folded(name): value for name, value in row.items()}, {}
        for name, each in class_fields(cls, *self.extensions.classes.values()).items():
            value = row[name] if name in row else by_folded_name.get(folded(name), _ABSENT)
            if value is not _ABSENT and (value is not None or each.is_optional):
                values[name] = self._fitted(value, each)
        return instantiate(cls, values)

    def _fitted(self, value: Any, each: ClassField) -> Any:
        if each.container and each.is_many and isinstance(value, list):
            return each.container([self._item(item, each) for item in value])
        return value if each.container else self._item(value, each)

    def _item(self, value: Any, each: ClassField) -> Any:
        """As annotated, if it can be read so. Otherwise as it is."""
        if isinstance(value, dict) and each.is_nested:
            return self._instance(each.kind, value)
        if isinstance(value, dict) and each.is_many and not holds_items(each.kind):
            # A child of plain values has them in a column of its own.
            value = value.get("value", value)
        is_readable = not (each.kind is str or each.is_nested or holds_items(each.kind))
        if value is None or not is_readable or isinstance(value, each.kind):
            return value
        with suppress(ValueError):
            return from_text(str(value), each)
        return None if value == "" else value
