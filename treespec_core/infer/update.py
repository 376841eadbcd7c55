"""Adding newly met paths to a spec, and keeping all that its user wrote."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from treespec_core.infer.coverage import Coverage, anchor_of
from treespec_core.infer.draft import DraftNode, Prefixes, Taken, draft_nodes
from treespec_core.infer.entries import inline
from treespec_core.infer.offered import footer, mark_of, marks_of, split_footer
from treespec_core.infer.readings import COMPACT_DATE, field_for, readings_of
from treespec_core.infer.roots import choose_roots
from treespec_core.infer.shapes import Place, Shape, Steps
from treespec_core.infer.spec_text import (
    child_entry,
    field_entry,
    field_text,
    namespace_entries,
    node_entry,
    nothing_to_go_by,
)
from treespec_core.infer.summary import Summary
from treespec_core.infer.tables import Outline, outline_tables
from treespec_core.infer.yaml_edits import YamlEdits
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.tree_spec import TreeSpec
from treespec_core.spec.yaml_text import YamlText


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
) -> str:
    """The YAML `text`, of a spec in `folder`, with what the files have and it lacks."""
    # A new link to an old node brings that node more shapes, which the next round sees.
    while True:
        schema = Schema(spec_from_text(text, folder))
        roots, _ = choose_roots(summary, declared, schema.root.elements)
        if not roots:
            raise nothing_to_go_by(summary)
        updated = _Update(text, schema, summary, roots, examples).result()
        if updated is None:
            return text
        text = updated


class _Update:
    def __init__(
        self, text: str, schema: Schema, summary: Summary, roots: list[Shape], examples: bool
    ) -> None:
        body, self._marks = split_footer(text)
        self._edits = YamlEdits(body)
        self._schema, self._roots, self._examples = schema, roots, examples
        self._coverage = Coverage(schema, roots, self._marks)
        self._prefixes = Prefixes(summary.prefixes, schema.spec.meta.namespaces)
        self._removed = self._marks.difference(self._marks_in_use())

    def result(self) -> str | None:
        self._add_root_elements()
        for link in self._coverage.repeating:
            at = ["nodes", self._schema.tables[link.parent].node, "children", link.member]
            self._edits.put([*at, "cardinality"], "many")
        self._add_paths()
        self._edits.add(["meta", "namespaces"], namespace_entries(self._prefixes))
        if not self._edits.has_any:
            self._widen_types()
        return self._edits.result() + footer(self._marks) if self._edits.has_any else None

    def _marks_in_use(self) -> Iterator[str]:
        for table in self._schema.tables.values():
            anchor = anchor_of(table)
            yield from (mark_of(anchor, each.path or "", "field") for each in table.fields.values())
            yield from (mark_of(anchor, link.path or "", "child") for link in table.down)

    def _add_root_elements(self) -> None:
        root = self._schema.root
        if new := {s.name for s in self._roots if not s.is_json and not s.is_one_of(root.elements)}:
            self._edits.put(["nodes", root.node, "element"], inline([*root.elements, *sorted(new)]))

    def _widen_types(self) -> None:
        """Only those that were inferred: a type that the user chose stands.

        This waits for the last round, since new paths change what a field reads.
        """
        for (table, name), shapes in self._coverage.values.items():
            field, place, anchor = table.fields[name], Place(shapes), anchor_of(table)
            reading = COMPACT_DATE if field.format else field.type
            is_as_inferred = mark_of(anchor, field.path or "", field.type) in self._marks and (
                field.model_copy(update={"path": None}) == field_for(reading)
            )
            is_whole = any(self._coverage.is_read_whole(table, shape) for shape in shapes)
            is_text = is_whole or place.facts.loose_texts
            if not is_as_inferred or reading == "string" or not (is_text or place.facts.filled):
                continue
            fits = frozenset() if is_text else readings_of(place.facts)
            if reading not in fits:
                wider = field_for("decimal" if reading == "int" and "decimal" in fits else "string")
                wider.path = field.path
                self._edits.put(["nodes", table.node, "fields", name], field_text(wider))
                self._marks.add(mark_of(anchor, field.path or "", wider.type))

    def _add_paths(self) -> None:
        spec, rows = self._schema.spec, self._coverage.rows
        tops = outline_tables([Place(shapes) for shapes in rows.values()], self._coverage.mapped)
        names = {*spec.nodes, *(node.table for node in spec.nodes.values()), *spec.code_lists}
        taken = Taken(table_names=names, source_columns=set(spec.batching.source_columns))
        for table, top in zip(rows, tops, strict=True):
            self._keep_what_is_new(table, top)
            count = top.place.facts.count
            taken.nodes[top] = DraftNode(table.node, table.name, anchor_of(table), count)
            members = (link.member for link in table.down)
            taken.columns[top] = {*self._schema.known_columns(table), *members}
        nodes = draft_nodes(tops, self._prefixes, taken)
        self._marks.update(marks_of(nodes))
        for node in taken.nodes.values():
            fields = [field_entry(field, node, self._examples) for field in node.fields]
            self._edits.add(["nodes", node.name, "fields"], fields)
            self._edits.add(["nodes", node.name, "children"], [*map(child_entry, node.children)])
        new = [node for node in nodes if node not in taken.nodes.values()]
        self._edits.add(["nodes"], [node_entry(node, self._examples) for node in new], gap="\n")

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
        return not self._removed.isdisjoint(
            [*marks, mark_of(anchor, prefixes.path(steps), "field")]
        )
