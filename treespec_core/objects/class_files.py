"""Flattening files by the annotations of dataclasses, for a spec that has no fields or paths."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from treespec_core.errors import SourceError
from treespec_core.flatten.elements import Element
from treespec_core.flatten.flattener import Flattener
from treespec_core.flatten.lxml_trees import whole_document, whole_json
from treespec_core.flatten.object_rows import stage_objects
from treespec_core.flatten.object_walker import ObjectRow, walk_objects
from treespec_core.flatten.python_values import as_text
from treespec_core.flatten.recognition import check_is_empty, check_root
from treespec_core.flatten.results import Flattened
from treespec_core.flatten.rows import Unmapped, first_id, unmapped_error
from treespec_core.flatten.staging import Sink
from treespec_core.flatten.streaming import Document
from treespec_core.objects.class_reader import OWN_TEXT, ClassReader, XmlPlace
from treespec_core.sources.opening import Opener
from treespec_core.sources.source_columns import tree_attributes
from treespec_core.sources.source_file import file_format
from treespec_core.spec.classes import ClassField, class_fields
from treespec_core.spec.columns import REJECTS, REPORT_SCHEMAS
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.plan import Plan
from treespec_core.spec.schema import Schema


def leaves_shape_to_classes(schema: Schema, extensions: Extensions) -> bool:
    """Whether the spec has no fields and no paths, and its classes have all that it names."""
    meta = schema.spec.meta
    if schema.root.node not in extensions.classes or meta.redact or meta.validate_:
        return False
    sources = schema.spec.batching.source_columns.values()
    wanted = [
        (schema.root, (s.path or "").split(".")[0]) for s in sources if s.from_ == "attribute"
    ]
    wanted += [(schema.tables[link.parent], link.member) for link in schema.links]
    return (
        all(table.is_open for table in schema.tables.values())
        and not any(link.path for link in schema.links)
        and all(name in extensions.fields_of(table.node) for table, name in wanted)
    )


class ClassFlattener(Flattener):
    """Reads each file into dataclasses, and stages their rows."""

    def __init__(self, schema: Schema, extensions: Extensions, sink: Sink, **options: Any) -> None:
        super().__init__(schema, extensions, sink, **options)
        self._meta, self._plan = schema.spec.meta, Plan(schema, "xml")
        self._fields = _fields_by_class(schema, extensions)

    def _walk(self, result: Flattened, opener: Opener) -> Iterator[bool]:
        with opener.open(result.file) as content:
            if (format := file_format(result.key, self._fallback)) != "xml":
                self._stage(result, whole_json(Document(format, content)), True)
            else:
                self._stage(result, whole_document(content, self._schema.spec.dtd_path), False)
        return iter(())  # The file is read whole, so there is no flush part of the way through.

    def _fields_of(self, cls: type) -> dict[str, ClassField]:
        return self._fields.get(cls) or class_fields(cls, *self._extensions.classes.values())

    def _stage(self, result: Flattened, top: Element, is_json: bool) -> None:
        if not is_json:
            check_root(str(top.tag), top.sourceline, self._plan)
        zone = self._meta.timezone if "timezone" in self._meta.model_fields_set else None
        reader = ClassReader(self._fields_of, is_json=is_json, timezone=zone, is_strict=False)
        roots = top.findall("*") if is_json else [top]
        root_class = self._extensions.classes[self._schema.root.node]
        trees = [reader.instance(root, root_class) for root in roots]
        unmapped = self._unmapped(reader, roots)
        if roots and not any(reader.recognizes(root, root_class) for root in roots):
            fields = self._fields_of(root_class).values()
            only_lists = all(field.is_many for field in fields)
            check_is_empty(unmapped, is_json, may_have_header=only_lists)
        self._staging.add_unmapped(result.key, unmapped)

        columns = self._schema.spec.batching.source_columns
        for name, value in tree_attributes(next(iter(trees), None), columns).items():
            result.attributes[name] = value if isinstance(value, int | float) else as_text(value)
        rows = walk_objects(trees, self._schema, self._extensions.hooks)
        staged = stage_objects(rows, result.key, self._schema)
        if reader.misfits:
            staged[self._schema.root.name].rejects.append(self._rejects(result.key, reader, rows))
        for name, each in staged.items():
            self._staging.add(self._schema.tables[name], each)
        if self._on_objects:
            self._on_objects(result.key, rows)

    def _unmapped(self, reader: ClassReader, roots: list[Element]) -> Unmapped:
        unmapped: Unmapped = {}
        for place in (place for root in roots for place in reader.untaken(root)):
            path = self._path(reader, place)
            if self._meta.unmapped == "error":
                raise unmapped_error(path, reader.line(place))
            line, count = unmapped.get(path, (reader.line(place), 0))
            unmapped[path] = (line, count + 1)
        return unmapped

    def _rejects(self, key: str, reader: ClassReader, rows: list[ObjectRow]) -> pl.DataFrame:
        """Returns the texts that did not fit, each under the nearest row that holds it."""
        row_of, rejects = {id(row.item): row for row in rows}, []
        for text, place, trail in reader.misfits:
            line, path = reader.line(place), self._path(reader, place)
            if self._meta.bad_values == "error":
                raise SourceError(
                    f"{text[:80]!r} at {path} does not fit the type {trail[-1][1].kind.__name__}; "
                    "mend it, change the annotation, or set meta.bad_values to reject",
                    line,
                )
            holders = ((row_of.get(id(reader.instances[each])), f.name) for each, f in trail[::-1])
            row, column = next((row, name) for row, name in holders if row)
            rejects.append(
                (key, line, path, text, row.table.name, column, first_id(key) + row.place)
            )
        return pl.DataFrame(rejects, REPORT_SCHEMAS[REJECTS], orient="row")

    def _path(self, reader: ClassReader, place: XmlPlace) -> str:
        lineage = reversed([place.element, *place.element.iterancestors()])
        steps = [reader.name(XmlPlace(element)) for element in lineage]
        if reader.is_json:
            steps[:2] = self._schema.root.elements[:1]
        if place.part:
            steps.append(OWN_TEXT if place.part == OWN_TEXT else f"@{reader.name(place)}")
        return "/" + "/".join(steps)


def _fields_by_class(schema: Schema, extensions: Extensions) -> dict[type, dict[str, ClassField]]:
    """Returns each class's fields, adjusted to the spec.

    A child takes its node's class and element names. A copied key or a source column loses its
    default, which would hide the value that combining gives it.
    """
    found: dict[type, dict[str, ClassField]] = {}
    for table in schema.tables.values():
        if not (cls := extensions.classes.get(table.node)):
            continue
        fields = found.setdefault(cls, dict(extensions.fields_of(table.node)))
        for link in table.down:
            field, child = fields[link.member], schema.tables[link.table]
            kind = extensions.classes.get(child.node, field.kind)
            fields[link.member] = replace(field, kind=kind, aliases=(*child.elements,))
        for name in fields.keys() & {*schema.copied_columns(table), *schema.source_columns(table)}:
            fields[name] = replace(fields[name], has_default=False)
    return found
