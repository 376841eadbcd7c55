"""Many files to plain tables."""

import logging
from functools import partial

from treespec_core.combine.code_lists import add_code_list
from treespec_core.combine.combined_tables import Combined
from treespec_core.flatten.flattener import Flattener
from treespec_core.flatten.object_walker import ObjectRow
from treespec_core.flatten.rows import first_id
from treespec_core.objects.class_files import ClassFlattener, leaves_shape_to_classes
from treespec_core.objects.plain_rows import PlainSchema, Tables
from treespec_core.objects.row_links import without_needless_lineage
from treespec_core.operations.code_list_files import read_code_list
from treespec_core.operations.in_memory import combined_in_memory
from treespec_core.operations.job import Source, absolute_patterns, patterns_of
from treespec_core.spec.classes import Classes
from treespec_core.spec.columns import (
    FILE,
    FOR_REBUILDING,
    ID,
    LINE,
    MOVED,
    REPORT_SCHEMAS,
    UNMAPPED,
)
from treespec_core.spec.extensions import Extensions, Parser, with_class_fields
from treespec_core.spec.hooks import HookRegistry, Row
from treespec_core.spec.tree_spec import TreeSpec

log = logging.getLogger("treespec_core")


class BatchFlattener:
    """Reads files into the tables that `run` would publish, as lists of dicts.

    Only `parser`, `class_registry` and `root_class` make the tables differ from a store's. With
    any of them, the cells of an open node are the tree's own objects. With either of the last two,
    a spec that has no fields and no paths is read by the classes' annotations.
    """

    def __init__(
        self,
        spec: TreeSpec,
        *,
        parser: Parser | None = None,
        hooks: HookRegistry | None = None,
        class_registry: Classes | None = None,
        root_class: type | None = None,
    ) -> None:
        extensions = Extensions.of(spec, hooks, parser, class_registry, root_class)
        was_given_classes = bool(class_registry or root_class)
        self._flattener: type[Flattener] = Flattener
        if not extensions.parser:
            if was_given_classes and leaves_shape_to_classes(PlainSchema(spec), extensions):
                self._flattener = ClassFlattener
            else:
                spec = with_class_fields(spec, extensions.classes)
        self._schema, self._extensions = PlainSchema(spec), extensions
        self._keeps_objects = was_given_classes or parser is not None

    def flatten_batch(self, source: Source | None = None) -> Tables:
        """Returns the tables, with `_rejects` if it has rows. A file that fails raises."""
        spec = self._schema.spec
        objects: dict[int, Row] = {}
        on_objects = partial(_note_objects, objects) if self._keeps_objects else None
        combined = combined_in_memory(
            self._schema,
            self._extensions,
            patterns_of(spec) if source is None else absolute_patterns(source),
            spec.folder,
            partial(self._flattener, on_objects=on_objects),
        )
        for name in spec.code_lists:
            add_code_list(combined, self._schema, name, read_code_list(spec, name))

        tables = {name: self._rows(combined, name, objects) for name in combined.tables}
        if (unmapped := tables.pop(UNMAPPED)) and spec.meta.unmapped == "keep":
            _warn_of_unmapped(unmapped)
        tables = {name: rows for name, rows in tables.items() if rows or name not in REPORT_SCHEMAS}
        return without_needless_lineage(self._schema, tables)

    def _rows(self, combined: Combined, name: str, objects: dict[int, Row]) -> list[Row]:
        frame = combined.tables[name]
        if combined.catalog[name].kind not in ("node", "history"):
            return frame.collect().to_dicts()
        needless = [LINE, MOVED, *FOR_REBUILDING]
        if name != self._schema.root.name or self._schema.spec.batching.partition_key:
            needless.append(FILE)
        rows = frame.drop(needless, strict=False).collect().to_dicts()
        return [row | objects.get(row[ID], {}) for row in rows]


def _note_objects(objects: dict[int, Row], key: str, rows: list[ObjectRow]) -> None:
    """Keeps each row's values by `_id`, since the engine turns a list or an enum into text."""
    for row in rows:
        objects[first_id(key) + row.place] = {
            name: value
            for name, value in row.values.items()
            if value is not None and name not in row.table.fields
        }


def _warn_of_unmapped(rows: list[Row]) -> None:
    first, others = rows[0], len({row["path"] for row in rows}) - 1
    log.warning(
        "no field or child takes %s (%s, line %s)%s, so the tables lack it; "
        "map it, or set meta.unmapped to drop",
        *(first["path"], first["file"], first["line"], f" or {others} more" if others else ""),
    )
