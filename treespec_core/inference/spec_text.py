"""Writing a spec that is meant to be read and edited."""

from collections.abc import Sequence
from pathlib import Path

from treespec_core.errors import TreespecError
from treespec_core.inference.arrangement import arranged
from treespec_core.inference.defaults import buckets_by_defaults
from treespec_core.inference.draft import (
    DraftChild,
    DraftField,
    DraftNode,
    NamesInUse,
    Prefixes,
    draft_nodes,
)
from treespec_core.inference.entries import Entry, block_lines, inline, quoted
from treespec_core.inference.footer import (
    footer,
    marks_of,
    split_checksum,
    split_footer,
    with_checksum,
)
from treespec_core.inference.hints import likely_dedup, likely_key
from treespec_core.inference.precedents import Precedents
from treespec_core.inference.published import Published
from treespec_core.inference.roots import ANY_JSON, choose_roots
from treespec_core.inference.shapes import Shape
from treespec_core.inference.summary import Summary
from treespec_core.inference.table_matching import outline_published
from treespec_core.inference.type_choice import TypeChooser
from treespec_core.spec.models import FieldSpec, FileFormat

_HEADING = "# Inferred by Treespec. Rename, retype or remove whatever you like."
_RATES = "# Beside each field is the share of its table's rows that have a value."
_EXAMPLE_SHOWN = 40


def infer_spec(
    summary: Summary,
    name: str,
    sources: Sequence[str] = (),
    *,
    examples: bool = False,
    dtd: Path | str | None = None,
    format: FileFormat | None = None,
    xsd: str | None = None,
    declared: Sequence[Shape] = (),
    known: Sequence[str] = (),
    published: Published | None = None,
) -> str:
    """Returns the YAML of an inferred spec. `sources`, `dtd` and `xsd` are written as given.

    `declared` are a schema's roots, and `known` names roots that must not be left out. The
    `published` names keep their meaning, and the spec's own are added to them.
    """
    roots, _ = choose_roots(summary, declared, known)
    if not roots:
        raise no_documents_error(summary)
    prefixes = Prefixes(summary.prefixes, {})
    published = published or Published()
    roots = arranged(roots, Precedents.of_published(published))
    apart = buckets_by_defaults(roots, roots[: len(declared)])
    top, kept_names = outline_published(roots, published, apart)
    taken = NamesInUse(published=published, kept_names=kept_names)
    nodes = draft_nodes([top], prefixes, taken, TypeChooser(roots))
    published.note_roots(nodes[0].table, [ANY_JSON if r.is_json else r.name for r in roots])

    meta = [Entry("name", inline(name)), Entry("root_element", inline(nodes[0].name))]
    if prefixes.added:
        meta.append(Entry("namespaces", namespace_entries(prefixes)))
    if dtd:
        meta.append(Entry("dtd", inline(str(dtd))))
    if xsd:
        meta.append(Entry("validate", inline(xsd), is_suggestion=True))
    batching = [Entry("source", _one_or_list(sources))] if sources else []
    if format:
        batching.append(Entry("format", format))
    if rule := likely_dedup(nodes):
        entries = [Entry(key, inline(value)) for key, value in rule.items()]
        batching.append(Entry("dedup", entries, "to keep one copy of each record", True))

    lines = [_HEADING, _RATES] if nodes[0].rows else [_HEADING]
    lines += [*block_lines([Entry("meta", meta)]), "", "nodes:"]
    for node in nodes:
        lines += [*block_lines([node_entry(node, examples, likely_key(nodes[0], node))], "  "), ""]
    if batching:
        lines += ["batching:", *block_lines(batching, "  ")]
    return with_checksum("\n".join(lines).rstrip() + "\n" + footer(marks_of(nodes)))


def may_replace(old: str, new: str | None) -> bool:
    """Whether writing `new` over `old` loses no edit or, if `new` is None, whether it might not."""
    body, is_unedited = split_checksum(old)
    if is_unedited or new is None:
        return is_unedited or body.startswith(_HEADING)
    return split_footer(body)[0] == split_footer(split_checksum(new)[0])[0]


def _one_or_list(texts: Sequence[str]) -> str:
    return inline(texts[0] if len(texts) == 1 else list(texts))


def left_out(
    summary: Summary, declared: Sequence[Shape] = (), known: Sequence[str] = ()
) -> dict[str, str]:
    """Returns, by key, the reason why each file that was left out of inference was left out."""
    return dict(sorted((summary.failures | choose_roots(summary, declared, known)[1]).items()))


def no_documents_error(summary: Summary) -> TreespecError:
    causes = [f"  {key}: {cause}" for key, cause in sorted(summary.failures.items())[:5]]
    return TreespecError("\n".join(["no file has a document to infer a spec from", *causes]))


def namespace_entries(prefixes: Prefixes) -> list[Entry]:
    return [Entry(prefix, quoted(uri)) for prefix, uri in sorted(prefixes.added.items())]


def node_entry(node: DraftNode, examples: bool, key: Sequence[DraftField]) -> Entry:
    entries = [Entry("table", inline(node.table), _rows(node.rows))]
    if node.description:
        entries.append(Entry("description", inline(node.description)))
    if node.elements:
        entries.append(Entry("element", _one_or_list(node.elements)))
    if key:
        share = key[-1].facts.distinct_share
        note = "no repeat seen" if share == 1 else f"about {_percent(share)} distinct"
        names = inline([each.name for each in key])
        entries.append(Entry("primary_key", names, note, is_suggestion=True))
    entries.append(Entry("fields", [field_entry(each, node, examples) for each in node.fields]))
    if node.children:
        entries.append(Entry("children", [child_entry(child) for child in node.children]))
    return Entry(node.name, entries)


def field_entry(field: DraftField, node: DraftNode, examples: bool) -> Entry:
    notes = [_percent(field.filled / node.rows)] if node.rows else []
    if examples and field.facts.example:
        notes.append(f"such as {quoted(field.facts.example[:_EXAMPLE_SHOWN])}")
    comment = ", ".join(filter(None, [*notes, field.doubt]))
    if not (field.rules or field.spec.description):
        return Entry(field.name, field_text(field.spec), comment)
    # The comments come first, or an update would add the next field above them.
    rules = [Entry(key, inline(value), is_suggestion=True) for key, value in field.rules.items()]
    options = field.spec.model_dump(exclude_defaults=True).items()
    return Entry(field.name, [*rules, *(Entry(k, inline(v)) for k, v in options)], comment)


def field_text(spec: FieldSpec) -> str:
    options = spec.model_dump(exclude_defaults=True)
    return inline(spec.path if list(options) == ["path"] else options)


def child_entry(child: DraftChild) -> Entry:
    cardinality = "many" if child.facts.repeats else "one"
    group = {"group": True} if child.is_group else {}
    value = {"node": child.node.name, "path": child.path, **group, "cardinality": cardinality}
    return Entry(child.member, inline(value), _rows(child.facts.count))


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}" if count else ""


def _percent(share: float) -> str:
    """Formats a share so that 100% means every row, and 0% none."""
    return "<1%" if 0 < share < 0.01 else f"{int(share * 100 + 1e-9)}%"
