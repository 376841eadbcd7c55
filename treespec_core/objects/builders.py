"""Plain tables to trees of objects."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

from treespec_core.errors import TreespecError
from treespec_core.objects.class_values import from_text
from treespec_core.objects.plain_rows import PlainSchema
from treespec_core.objects.row_links import LinkedRow, link_rows
from treespec_core.operations.workers import choose_workers, in_batches, in_workers
from treespec_core.spec.classes import Classes, ClassField, class_fields, holds_items, instantiate
from treespec_core.spec.columns import DTYPES, FILE, KEY, PARENT_KEY, POSITION, TREE
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.hooks import HookRegistry, Row, check_picklable, run_hooks
from treespec_core.spec.routes import folded
from treespec_core.spec.schema import Table
from treespec_core.spec.tree_spec import TreeSpec

_ABSENT = object()


class _Builder:
    """Makes objects of linked rows. It can be sent to a worker process."""

    _is_batch = False

    def __init__(
        self,
        spec: TreeSpec,
        hooks: HookRegistry | None = None,
        class_registry: Classes | None = None,
    ) -> None:
        self._schema = PlainSchema(spec)
        self._partition_key = spec.batching.partition_key if self._is_batch else None
        # Workers do not need the parser, which might not pickle.
        self._extensions = replace(Extensions.of(spec, hooks, classes=class_registry), parser=None)

    def _trees(self, roots: Sequence[LinkedRow]) -> list[Any]:
        return [self._object(self._schema.root, root, {}) for root in roots]

    def _object(self, table: Table, linked: LinkedRow, copied: Row) -> Any:
        """Builds a row's object, without the keys that were only `copied` from its parent."""
        cls = self._extensions.classes.get(table.node)
        declared = self._extensions.fields_of(table.node)
        batch_columns = {*DTYPES, TREE, KEY, PARENT_KEY, POSITION}
        batch_columns.update(self._schema.source_columns(table))
        batch_columns.update(name for name in table.computed if name not in declared)
        if table.is_root and self._partition_key and self._partition_key not in declared:
            batch_columns.add(self._partition_key)
        row = {
            name: value
            for name, value in linked.row.items()
            if name not in batch_columns
            and (name in declared or copied.get(name, _ABSENT) != value)
        }
        values = run_hooks(self._extensions.hooks, table.node, "on_build", row)

        for link in table.down:
            keys = self._schema.copied_keys[link]
            passed = {name: linked.row.get(of) for name, of in keys.items()}
            below = self._schema.tables[link.table]
            children = [
                self._object(below, each, passed) for each in linked.children.get(link.member, ())
            ]
            if len(children) > 1 and not link.many:
                raise TreespecError(
                    f"{table.node}.{link.member} has {len(children)} rows, "
                    "but its cardinality is one"
                )
            values[link.member] = children if link.many else next(iter(children), None)
        return values if cls is None else self._instance(cls, values)

    def _instance(self, cls: type, row: Mapping[str, Any]) -> Any:
        """Makes an instance. A field that is not optional takes its default for a null."""
        by_folded_name, values = {folded(name): value for name, value in row.items()}, {}
        for name, each in class_fields(cls, *self._extensions.classes.values()).items():
            value = row[name] if name in row else by_folded_name.get(folded(name), _ABSENT)
            if value is not _ABSENT and (value is not None or each.is_optional):
                values[name] = self._fitted(value, each)
        return instantiate(cls, values)

    def _fitted(self, value: Any, each: ClassField) -> Any:
        if (
            isinstance(value, str)
            and value[:1] in ("[", "{")
            and (each.container or each.is_nested)
        ):
            # The engine stores a parser's list or object as JSON text.
            with suppress(ValueError):
                value = json.loads(value)
        if each.container and each.is_many and isinstance(value, list):
            return each.container([self._item(item, each) for item in value])
        return value if each.container else self._item(value, each)

    def _item(self, value: Any, each: ClassField) -> Any:
        """Converts a value to the annotated type, or leaves it if it does not fit."""
        if isinstance(value, dict) and each.is_nested:
            return self._instance(each.kind, value)
        if isinstance(value, dict) and each.is_many and not holds_items(each.kind):
            # A list of plain values is flattened to rows that have the one column `value`.
            value = value.get("value", value)
        is_readable = not (each.kind is str or each.is_nested or holds_items(each.kind))
        if value is None or not is_readable or isinstance(value, each.kind):
            return value
        with suppress(ValueError):
            return from_text(str(value), each)
        return None if value == "" else value


class TreeBuilder(_Builder):
    """Turns the rows of one tree into dataclasses, or dicts where a node has no class."""

    def build(self, tables: Mapping[str, Sequence[Row]]) -> Any:
        """Returns the tree. This is the inverse of `TreeFlattener.flatten`."""
        roots = link_rows(self._schema, tables)
        if len(roots) != 1:
            raise TreespecError(
                f"a tree has one root, but {self._schema.root.name} has {len(roots)} rows; "
                "BatchBuilder builds any number"
            )
        return self._trees(roots)[0]


class BatchBuilder(_Builder):
    """Turns the rows of many trees into dataclasses, or dicts where a node has no class."""

    _is_batch = True

    def build_batch(
        self, tables: Mapping[str, Sequence[Row]], workers: int = 1
    ) -> list[tuple[Any, Any]]:
        """Returns the partition value and the tree of each root row, in the order of those rows."""
        if choose_workers(workers, 0) > 1:
            self._extensions.hooks.validate_parallel()
            check_picklable("classes", {repr(c): c for c in self._extensions.classes.values()})
        roots = link_rows(self._schema, tables)
        batches = in_batches(roots, lambda _: 0, workers)
        trees: dict[int, Any] = {}
        for batch, built in in_workers(self._trees, batches, workers, _died):
            trees |= dict(zip(map(id, batch), built, strict=True))
        return [(root.row.get(self._partition_key or FILE), trees[id(root)]) for root in roots]


def _died(root: LinkedRow) -> NoReturn:
    raise TreespecError(f"a worker process died while it built the tree of {root.row}")
