"""One tree of objects to plain tables."""

from typing import Any

import polars as pl

from treespec_core.errors import TreespecError
from treespec_core.flatten.object_rows import lineage_of
from treespec_core.flatten.object_walker import walk_objects
from treespec_core.flatten.python_values import staged_series
from treespec_core.objects.plain_rows import PlainSchema, Tables
from treespec_core.objects.row_links import without_needless_lineage
from treespec_core.spec.classes import Classes
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.formulas import FormulaError, empty_frame, evaluated, names_in
from treespec_core.spec.hooks import HookRegistry, Row
from treespec_core.spec.redactions import redactions
from treespec_core.spec.schema import Table
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.spec.value_types import is_typed, python_values


class TreeFlattener:
    """Turns a tree of dataclasses or dicts into rows."""

    def __init__(
        self,
        spec: TreeSpec,
        hooks: HookRegistry | None = None,
        class_registry: Classes | None = None,
    ) -> None:
        self._schema = PlainSchema(spec)
        if redactions(self._schema):
            raise TreespecError(
                "`redact` works on files, not on a tree of objects; use BatchFlattener or run"
            )
        self._hooks = Extensions.of(spec, hooks, classes=class_registry).hooks

    def flatten(self, tree: Any) -> Tables:
        """Returns the tables. Text in a typed field is read as that type; other values stay."""
        schema = self._schema
        rows = walk_objects([tree], schema, self._hooks)
        for table in schema.tables.values():
            self._read_texts(table, [row.values for row in rows if row.table is table])
        tables: Tables = {name: [] for name in schema.tables}
        for row in rows:
            if row.parent and row.link:
                above = row.parent.values
                for name, of in schema.copied_keys[row.link].items():
                    if row.values.get(name) is None and (of in above or name in row.link.join_key):
                        row.values[name] = above.get(of)
            self._compute(row.table, row.values)
            tables[row.table.name].append(row.values | lineage_of(row, 1))
        return without_needless_lineage(schema, tables)

    def _compute(self, table: Table, row: Row) -> None:
        for name, field in table.computed.items():
            used = names_in(field.compute or "") & row.keys()
            if unset := {each for each in used if row[each] is None and each in table.fields}:
                blank = empty_frame({each: table.fields[each] for each in unset}).clear(1)
            else:
                blank = pl.DataFrame({"_any": [None]})
            cells = blank.with_columns(pl.Series(each, [row[each]]) for each in used - unset)
            try:
                values, misfits = evaluated(cells, field, self._schema.spec.meta.timezone)
            except FormulaError as error:
                raise TreespecError(f"cannot compute {table.name}.{name}: {error}") from None
            if misfits.count():
                raise TreespecError(f"{misfits[0]!r} in {table.name}.{name} is not a {field.type}")
            row[name] = values[0]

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
