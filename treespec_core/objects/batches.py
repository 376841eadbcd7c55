"""Many files to plain tables, and plain tables to many trees."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from treespec_core.errors import TreespecError
from treespec_core.flatten.flattener import Flattener
from treespec_core.flatten.object_walker import ObjectRow
from treespec_core.flatten.rows import first_id
from treespec_core.objects.class_files import ClassFlattener, classes_say_it_all
from treespec_core.objects.plain_rows import Tables, without_needless_lineage
from treespec_core.objects.tree_builder import Assembler, LinkedRow, link_rows
from treespec_core.operations.in_memory import combined_in_memory
from treespec_core.operations.job import Source, absolute_patterns, patterns_of
from treespec_core.operations.workers import choose_workers, in_batches, in_workers
from treespec_core.spec import columns
from treespec_core.spec.classes import Classes
from treespec_core.spec.columns import FILE, ID
from treespec_core.spec.extensions import Extensions, Parser, with_class_fields
from treespec_core.spec.hooks import HookRegistry, Row, check_picklable
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec

log = logging.getLogger("treespec_core")


class BatchFlattener:
    def __init__(
        self,
        spec: TreeSpec,
        *,
        parser: Parser | None = None,
        hooks: HookRegistry | None = None,
        class_registry: Classes | None = None,
        root_class: type | None = None,
    ) -> None:
        self._extensions = extensions = Extensions.of(
            spec, hooks, parser, class_registry, root_class
        )
        reads_trees = extensions.parser or classes_say_it_all(Schema(spec), extensions)
        self._schema = Schema(spec if reads_trees else with_class_fields(spec, extensions.classes))

    def flatten_batch(self, source: Source | None = None) -> Tables:
        """`_rejects` is among the tables if any value was. A file that fails raises."""
        schema, spec = self._schema, self._schema.spec
        given: dict[int, Row] = {}

        def remember(key: str, rows: list[ObjectRow]) -> None:
            """Columns hold plain types, but the caller gets back the tree's own objects."""
            for row in rows:
                own = ((name, v) for name, v in row.values.items() if name not in row.table.fields)
                given[first_id(key) + row.place] = {name: v for name, v in own if v is not None}

        patterns = patterns_of(spec) if source is None else absolute_patterns(source)
        reader = ClassFlattener if classes_say_it_all(schema, self._extensions) else Flattener
        combined = combined_in_memory(
            schema, self._extensions, patterns, spec.folder, remember, reader
        )
        tables: Tables = {}
        for name, frame in combined.tables.items():
            needless = [columns.LINE, *columns.FOR_REBUILDING]
            if name != schema.root.name or spec.batching.partition_key:
                needless.append(FILE)
            rows = frame.drop(needless, strict=False).collect().to_dicts()
            if name not in columns.REPORT_SCHEMAS:
                tables[name] = [row | given.get(row[ID], {}) for row in rows]
            elif name == columns.REJECTS and rows:
                tables[name] = rows
            elif rows and spec.meta.unmapped == "keep":
                _warn_of_unmapped(rows)
        return without_needless_lineage(schema, tables)


class BatchBuilder:
    def __init__(
        self,
        spec: TreeSpec,
        hooks: HookRegistry | None = None,
        class_registry: Classes | None = None,
    ) -> None:
        extensions = replace(Extensions.of(spec, hooks, classes=class_registry), parser=None)
        self._assembler = Assembler(spec, extensions, spec.batching.partition_key)

    def build_batch(
        self, tables: Mapping[str, Sequence[Row]], workers: int = 1
    ) -> list[tuple[Any, Any]]:
        """The partition value and the tree of each root row, in the order of those rows."""
        assembler = self._assembler
        if choose_workers(workers, 0) > 1:
            assembler.extensions.hooks.validate_parallel()
            check_picklable(
                "classes", {repr(cls): cls for cls in assembler.extensions.classes.values()}
            )
        roots = link_rows(Schema(assembler.spec), tables)
        trees: dict[int, Any] = {}
        for batch, built in in_workers(
            assembler.trees, in_batches(roots, lambda _: 0, workers), workers, _died
        ):
            trees |= dict(zip(map(id, batch), built, strict=True))
        return [(root.row.get(assembler.partition_key or FILE), trees[id(root)]) for root in roots]


def _warn_of_unmapped(rows: list[Row]) -> None:
    """Only a store can keep such content, and only a run has a report to count it in."""
    first, others = rows[0], len({row["path"] for row in rows}) - 1
    log.warning(
        "no field or child takes %s (%s, line %s)%s, so the tables lack it; "
        "map it, or set meta.unmapped to drop",
        *(first["path"], first["file"], first["line"], f" or {others} more" if others else ""),
    )


def _died(root: LinkedRow) -> NoReturn:
    raise TreespecError(f"a worker process died while it built the tree of {root.row}")
