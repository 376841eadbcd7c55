"""One tree of objects to plain tables."""

from typing import Any

from treespec_core.errors import TreespecError
from treespec_core.flatten.object_rows import lineage_of
from treespec_core.flatten.object_walker import ObjectRow, walk_object
from treespec_core.flatten.python_values import staged_series
from treespec_core.objects.plain_rows import Tables, without_needless_lineage
from treespec_core.spec.classes import Classes
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.hooks import HookRegistry, Row
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.spec.value_types import is_typed, python_values


class TreeFlattener:
    def __init__(
        self,
        spec: TreeSpec,
        hooks: HookRegistry | None = None,
        class_registry: Classes | None = None,
    ) -> None:
        self._schema = Schema(spec)
        self._hooks = Extensions.of(spec, hooks, classes=class_registry).hooks

    def flatten(self, tree: Any) -> Tables:
        """Values stay as they are, but text in a typed field is read as that type."""
        rows = walk_object(tree, self._schema, self._hooks)
        by_table: dict[str, list[ObjectRow]] = {name: [] for name in self._schema.tables}
        for row in rows:
            by_table[row.table.name].append(row)
        for name, own in by_table.items():
            self._read_texts(self._schema.tables[name], [row.values for row in own])
        for row in rows:
            self._copy_keys(row)
        tables = {
            name: [row.values | lineage_of(row, 1) for row in own] for name, own in by_table.items()
        }
        return without_needless_lineage(self._schema, tables)

    def _read_texts(self, table: Table, rows: list[Row]) -> None:
        for name, field in table.fields.items():
            written = [row for row in rows if isinstance(row.get(name), str)]
            if not (written and is_typed(field)):
                continue
            staged = staged_series(
                [row[name] for row in written], field, self._schema.spec.meta.timezone
            )
            for row, value in zip(written, python_values(staged, field), strict=True):
                if value is None and row[name].strip():
                    raise TreespecError(
                        f"{row[name]!r} in {table.name}.{name} is not a {field.type}"
                    )
                row[name] = value

    def _copy_keys(self, row: ObjectRow) -> None:
        if row.parent is None or row.link is None:
            return
        above = row.parent.values
        propagated = {name: name for name in self._schema.spec.meta.propagate_keys if name in above}
        for name, of in (propagated | row.link.join_key).items():
            if name not in row.table.fields and row.values.get(name) is None:
                row.values[name] = above.get(of)
