"""Adding new paths to a spec, while keeping all that its user wrote."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from treespec_core.inference.arrangement import arranged
from treespec_core.inference.coverage import Coverage, anchor_of, precedents_of
from treespec_core.inference.defaults import buckets_by_defaults, declared_default, holds
from treespec_core.inference.draft import DraftNode, NamesInUse, Prefixes, draft_nodes
from treespec_core.inference.entries import inline
from treespec_core.inference.facts import plain_tag
from treespec_core.inference.footer import (
    default_mark,
    footer,
    header_mark,
    mark_of,
    marks_of,
    name_mark,
    split_checksum,
    split_footer,
    type_mark,
    with_checksum,
)
from treespec_core.inference.hints import likely_key
from treespec_core.inference.published import Published
from treespec_core.inference.readings import is_inferable, reading_of, readings_of, widened
from treespec_core.inference.roots import choose_roots
from treespec_core.inference.second_paths import SecondPath
from treespec_core.inference.shapes import Shape, ShapeGroup, Steps
from treespec_core.inference.spec_text import (
    child_entry,
    field_entry,
    field_text,
    namespace_entries,
    no_documents_error,
    node_entry,
)
from treespec_core.inference.summary import Summary
from treespec_core.inference.table_choice import Outline, outline_tables
from treespec_core.inference.type_choice import TypeChooser
from treespec_core.inference.yaml_edits import YamlEdits
from treespec_core.spec.json_elements import member_name
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.paths import parse_paths
from treespec_core.spec.redactions import paths_to_remove
from treespec_core.spec.routes import split_tag
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.spec.yaml_text import YamlText

_AS_TEXT = {"type": "string", "format": None, "scale": None}


def spec_from_text(text: str, folder: Path) -> TreeSpec:
    data: Any = YamlText(folder, text).data
    return TreeSpec.from_dict(data, folder)


def update_spec(
    text: str,
    folder: Path,
    summary: Summary,
    *,
    examples: bool = False,
    declared: Sequence[Shape] = (),
    published: Published | None = None,
    second_paths: Sequence[SecondPath] = (),
) -> str:
    """Returns the YAML `text` of a spec in `folder`, with the paths that it lacks added.

    No new path gets a name that the spec has had, or that is among the `published`.
    """
    text, is_unedited = split_checksum(text)
    text = _with_second_paths(text, folder, second_paths)
    summary = _without_removed(summary, schema := Schema(spec_from_text(text, folder)))
    # A new field may read what another redacts, or something inside that.
    examples = examples and not schema.has_redacted_fields
    # A new link to an old node brings that node more shapes, which the next round sees.
    while True:
        schema = Schema(spec_from_text(text, folder))
        roots, _ = choose_roots(summary, declared, schema.root.elements)
        if not roots:
            raise no_documents_error(summary)
        roots = arranged(roots, precedents_of(schema, split_footer(text)[1]))
        updater = _SpecUpdater(text, schema, summary, roots, examples)
        if (updated := updater.result(published or Published())) is None:
            return with_checksum(text) if is_unedited else text
        text = updated


def _with_second_paths(text: str, folder: Path, added: Sequence[SecondPath]) -> str:
    if not added:
        return text
    spec, (body, marks) = spec_from_text(text, folder), split_footer(text)
    schema, edits, paths = Schema(spec), YamlEdits(body), dict[tuple[str, str], list[str]]()
    for each in added:
        paths.setdefault((each.table, each.name), []).append(each.path)
    for (table_name, name), more in paths.items():
        table = schema.tables[table_name]
        field = table.fields.get(name)
        old = (field or spec.nodes[table.node].children[name]).path or ""
        joined = [
            *(old.split(" | ") if len(parse_paths(old)) == old.count(" | ") + 1 else [old]),
            *more,
        ]
        at = ["nodes", table.node, "fields" if field else "children", name]
        edits.put([*at, "path"] if edits.is_mapping(at) else at, inline(joined))
        if field and type_mark(anchor_of(table), field) in marks:
            marks.add(
                type_mark(anchor_of(table), field.model_copy(update={"path": " | ".join(joined)}))
            )
    return edits.result() + footer(marks)


def _without_removed(summary: Summary, schema: Schema) -> Summary:
    """Leaves out what `meta.redact` removes, which must give neither a column nor an example."""
    removed = [
        tuple("@" * step.is_attribute + step.name for step in path)
        for text in schema.spec.meta.redact
        for path in paths_to_remove(schema.root, text)
    ]

    def is_removed(path: tuple[str, ...]) -> bool:
        tags = map(plain_tag, path[2:])
        names = ["@" * (tag[:1] == "@") + split_tag(tag.removeprefix("@"))[1] for tag in tags]
        if path[0] == "json":
            names = list(map(member_name, names))
        return any(
            len(names) >= len(steps)
            and all(s in (n, "*") for s, n in zip(steps, names, strict=False))
            for steps in removed
        )

    if not removed:
        return summary
    return replace(
        summary, paths={p: each for p, each in summary.paths.items() if not is_removed(p)}
    )


class _SpecUpdater:
    def __init__(
        self, text: str, schema: Schema, summary: Summary, roots: list[Shape], examples: bool
    ) -> None:
        body, self._marks = split_footer(text)
        self._edits = YamlEdits(body)
        self._schema, self._roots, self._examples = schema, roots, examples
        self._coverage = Coverage(schema, roots, self._marks)
        self._prefixes = Prefixes(summary.prefixes, schema.spec.meta.namespaces)
        self._removed = self._marks.difference(self._marks_in_use())

    def result(self, published: Published) -> str | None:
        self._add_root_elements()
        for link in self._coverage.repeating:
            at = ["nodes", self._schema.tables[link.parent].node, "children", link.member]
            self._edits.put([*at, "cardinality"], "many")
        self._marks.update(self._names_in_use())
        self._add_paths(published.copy())
        self._edits.add(["meta", "namespaces"], namespace_entries(self._prefixes))
        if not self._edits.has_any:
            self._widen_types()
        if not self._edits.has_any:
            self._add_defaults()
        if not self._edits.has_any:
            self._extend_headers()
        return self._edits.result() + footer(self._marks) if self._edits.has_any else None

    def _marks_in_use(self) -> Iterator[str]:
        for table in self._schema.tables.values():
            anchor = anchor_of(table)
            yield from (mark_of(anchor, each.path or "", "field") for each in table.fields.values())
            yield from (mark_of(anchor, link.path or "", "child") for link in table.down)

    def _names_in_use(self) -> Iterator[str]:
        for name, table in self._schema.tables.items():
            yield name_mark("", name)
            yield from (name_mark(name, column) for column in table.fields)
            yield from (name_mark(name, link.member) for link in table.down)

    def _add_root_elements(self) -> None:
        root = self._schema.root
        if new := {s.name for s in self._roots if not s.is_json and not s.is_one_of(root.elements)}:
            self._edits.put(["nodes", root.node, "element"], inline([*root.elements, *sorted(new)]))

    def _widen_types(self) -> None:
        """Widens the inferred types that no longer fit. A type that the user chose stays.

        This waits for the last round, since new paths change what a field reads.
        """
        for (table, name), shapes in self._coverage.values.items():
            field, group, anchor = table.fields[name], ShapeGroup(shapes), anchor_of(table)
            reading = reading_of(field)
            kept = field.model_dump(exclude={"type", "format", "scale"}, exclude_unset=True)
            is_as_inferred = type_mark(anchor, field) in self._marks and is_inferable(field)
            is_whole = any(self._coverage.is_read_whole(table, shape) for shape in shapes)
            is_text = is_whole or group.facts.loose_texts
            if field.has_rules or field.references or field.redact:
                continue
            if not is_as_inferred or reading == "string" or not (is_text or group.facts.filled):
                continue
            fits = frozenset() if is_text else readings_of(group.facts)
            wider = widened(field, reading, fits, group.facts).model_copy(update=kept)
            if wider != field:
                self._edits.put(["nodes", table.node, "fields", name], field_text(wider))
                self._marks.add(type_mark(anchor, wider))

    def _add_defaults(self) -> None:
        """Adds a schema's defaults, except where the user wrote or removed one."""
        for (table, name), shapes in self._coverage.values.items():
            field, anchor = table.fields[name], anchor_of(table)
            options = declared_default(ShapeGroup(shapes), field.path or "")
            new = field.model_copy(update=options)
            is_chosen = field.default is not None and default_mark(anchor, field) not in self._marks
            if (
                new == field
                or is_chosen
                or field.redact
                or default_mark(anchor, new) in self._marks
            ):
                continue
            if holds(field, options["default"]):
                self._marks.add(default_mark(anchor, new))
                self._set_options(table, name, options)

    def _extend_headers(self) -> None:
        """Adds the names of new columns to `header` rules, except where the user removed one."""
        for (table, name), shapes in self._coverage.values.items():
            field, headers = table.fields[name], {shape.header for shape in shapes}
            known, mark = field.header or [], header_mark(anchor_of(table), field)
            more = headers.pop()[len(known) :]
            if more and not headers and not field.redact and (known or mark not in self._marks):
                self._marks.add(mark)
                typed = field.model_dump(include=set(_AS_TEXT), exclude_defaults=True)
                as_text = {key: _AS_TEXT[key] for key in typed}
                self._set_options(table, name, {"header": [*known, *more], **as_text})

    def _set_options(self, table: Table, name: str, options: Mapping[str, Any]) -> None:
        field = table.fields[name]
        if self._edits.is_mapping(at := ["nodes", table.node, "fields", name]):
            for key, value in {"path": field.path, **options}.items():
                self._edits.put([*at, key], inline(value))
        else:
            self._edits.put(at, field_text(field.model_copy(update=options)))

    def _add_paths(self, published: Published) -> None:
        spec, rows = self._schema.spec, self._coverage.rows
        apart = buckets_by_defaults(self._roots, [root for root in self._roots if root.same_as])
        tops = outline_tables([*map(ShapeGroup, rows.values())], self._coverage.mapped, apart)
        names = {*spec.nodes, *(node.table for node in spec.nodes.values()), *spec.code_lists}
        taken = NamesInUse(table_names=names, source_columns=set(spec.batching.source_columns))
        taken.published = published
        taken.was_used = lambda table, name: name_mark(table, name) in self._marks
        for table, top in zip(rows, tops, strict=True):
            self._keep_what_is_new(table, top)
            count = top.group.facts.count
            taken.nodes[top] = DraftNode(table.node, table.name, anchor_of(table), count)
            members = (link.member for link in table.down)
            taken.columns[top] = {*self._schema.known_columns(table), *members}
        nodes = draft_nodes(tops, self._prefixes, taken, TypeChooser(self._roots))
        self._redact_alike(nodes)
        self._marks.update(marks_of(nodes))
        for node in taken.nodes.values():
            fields = [field_entry(field, node, self._examples) for field in node.fields]
            self._edits.add(["nodes", node.name, "fields"], fields)
            self._edits.add(["nodes", node.name, "children"], [*map(child_entry, node.children)])
        new = [node for node in nodes if node not in taken.nodes.values()]
        entries = [node_entry(node, self._examples, likely_key(nodes[0], node)) for node in new]
        self._edits.add(["nodes"], entries, gap="\n")

    def _redact_alike(self, nodes: list[DraftNode]) -> None:
        """A new field on a redacted value gets no other type, which would reject every hash."""
        actions = {
            shape: table.fields[name].redact
            for (table, name), shapes in self._coverage.values.items()
            if name in table.redacted
            for shape in shapes
        }
        for field in (field for node in nodes for field in node.fields):
            if action := min(filter(None, map(actions.get, field.shapes)), default=None):
                field.spec = FieldSpec(path=field.spec.path, redact=action)

    def _keep_what_is_new(self, table: Table, top: Outline) -> None:
        coverage, path = self._coverage, self._prefixes.path
        top.is_keyed &= not (table.name_fields or table.is_open)
        top.columns = [
            steps
            for steps in ([] if table.is_open else top.columns)
            if not coverage.has_field(table, steps, path(steps))
            and not self._was_removed(table, steps)
        ]
        top.links = [
            (steps, child)
            for steps, child in top.links
            if not coverage.has_child(table, steps, path(steps))
            and not self._was_removed(table, steps)
            # A wrapper around the rows of a child needs no table of its own.
            and (
                child.columns or child.links or coverage.mapped.folded.isdisjoint(steps[-1].shapes)
            )
        ]

    def _was_removed(self, table: Table, steps: Steps) -> bool:
        prefixes, anchor = self._prefixes, anchor_of(table)
        marks = [mark_of(anchor, prefixes.path(steps[: n + 1]), "child") for n in range(len(steps))]
        marks.append(mark_of(anchor, prefixes.path(steps), "field"))
        return not self._removed.isdisjoint(marks)
