"""The checks that span several parts of a spec. Each yields a location and a message."""

from collections.abc import Iterable, Iterator
from itertools import permutations
from typing import TYPE_CHECKING

from treespec_core.errors import suggest
from treespec_core.spec.columns import HISTORY_SUFFIX
from treespec_core.spec.contract_problems import Location, Problems, contract_problems
from treespec_core.spec.formulas import FormulaError, check_words, names_in, result_types
from treespec_core.spec.layout import BLANK
from treespec_core.spec.models import DedupConfig, FieldSpec
from treespec_core.spec.paths import OWN_NAME, OWN_URI, Path, all_steps, is_misread, parse_paths
from treespec_core.spec.schema import Link, Schema, Table
from treespec_core.spec.value_types import value_type

if TYPE_CHECKING:
    from treespec_core.spec.tree_spec import TreeSpec


def find_problems(spec: "TreeSpec") -> list[tuple[Location, str]]:
    if problems := [*_node_names(spec), *_table_names(spec)]:
        return problems
    schema = Schema(spec)
    passes = (
        _paths,
        _wrappers,
        _earlier_names,
        _formats,
        _formulas,
        _keys,
        _batching,
        _dedup_rules,
        _code_lists,
    )
    problems = [problem for check in passes for problem in check(schema)]
    return problems or list(contract_problems(schema))


def _unknown(kind: str, name: str, choices: Iterable[str], at: Location) -> Problems:
    if name not in (choices := list(choices)):
        yield at, f"unknown {kind} {name!r}{suggest(name, choices)}"


def _columns(schema: Schema, table: Table, names: Iterable[str], at: Location) -> Problems:
    known = schema.known_columns(table)
    for name in names:
        if name not in known and not schema.has_unknown_columns(table):
            yield at, f"the table {table.name} has no column {name!r}{suggest(name, known)}"


def _node_names(spec: "TreeSpec") -> Problems:
    yield from _unknown("node", spec.meta.root_element, spec.nodes, ("meta", "root_element"))
    for name, node in spec.nodes.items():
        for member, child in node.children.items():
            at = ("nodes", name, "children", member)
            yield from _unknown("node", child.node, spec.nodes, (*at, "node"))
            target = spec.nodes.get(child.node)
            if target and child.table not in (None, target.table):
                yield (*at, "table"), f"the node {child.node} has one table, {target.table!r}"
            if member in (node.fields or {}):
                yield at, f"{member!r} names both a field and a child; rename one"


def _table_names(spec: "TreeSpec") -> Problems:
    named: list[tuple[str, Location]] = [
        *((node.table, ("nodes", name, "table")) for name, node in spec.nodes.items()),
        *((name, ("code_lists", name)) for name in spec.code_lists),
    ]
    owners: dict[str, Location] = {}
    for name, at in named:
        if (first := owners.setdefault(name.lower(), at)) != at:
            yield at, f"the table {name!r} already belongs to {first[1]}; give each its own"


def _earlier_names(schema: Schema) -> Problems:
    tables = schema.tables.values()
    named = [(table.name, table.was, ("nodes", table.node, "was")) for table in tables]
    yield from _claimed_twice(named, schema.published_tables)
    for table in tables:
        at = ("nodes", table.node, "fields")
        fields = [(name, each.was, (*at, name, "was")) for name, each in table.declared.items()]
        yield from _claimed_twice(fields, schema.known_columns(table))


def _claimed_twice(named: Iterable[tuple[str, list[str], Location]], used: list[str]) -> Problems:
    owners = {name: name for name in used}
    for name, earlier, at in named:
        for old in earlier:
            if old.startswith("_"):
                yield at, f"{old!r} is no name that a spec can have given"
            elif (owner := owners.setdefault(old, name)) != name:
                whose = "is in use" if owner == old else f"is also an earlier name of {owner}"
                yield at, f"{old!r} {whose}; an earlier name cannot stand for anything else"


def _paths(schema: Schema) -> Problems:
    prefixes = {"xml", "xsi", *schema.spec.meta.namespaces}
    for table in schema.tables.values():
        paths = {("fields", name): field.path for name, field in table.fields.items()}
        paths |= {("children", link.member): link.path for link in table.down if link.path}
        for where, text in paths.items():
            at, several = ("nodes", table.node, *where, "path"), parse_paths(text or ".")
            found = (why for path in several for why in _path(path, where[0], prefixes))
            yield from ((at, why) for why in dict.fromkeys(found))
            if len({path[-1].name if _is_special(path) else "" for path in several}) > 1:
                yield at, "give the path that ends in '*', or starts at '.', a child of its own"


def _is_special(path: Path) -> bool:
    return bool(path) and (path[-1].is_wildcard or path[-1].is_self)


def _path(path: Path, role: str, prefixes: set[str]) -> Iterator[str]:
    for step in all_steps(path):
        if step.prefix and step.prefix not in prefixes:
            hint = "add it to meta.namespaces, or put quotes around a JSON member's name"
            yield f"unknown prefix {step.prefix!r}: {hint}"
        elif is_misread(step):
            yield f"{step.name!r} is no step of a path; if it is a JSON member's name, quote it"
    if role == "children" and (not path or path[-1].is_attribute):
        yield "a child's path must end in an element"
    if role == "fields" and path and path[-1].is_wildcard:
        yield "a field reads one element; use '*' in the path of a child"
    if role == "fields" and path and path[-1].is_self:
        yield "only a child's path can put a condition on '.'"


def _wrappers(schema: Schema) -> Problems:
    for link in schema.links:
        parent, child = schema.tables[link.parent], schema.tables[link.table]
        at = ("nodes", parent.node, "children", link.member)
        if link.is_group and not link.path:
            yield at, "a group needs a path, to the element that starts it"
        if child.is_group and (child.is_root or not link.is_group):
            yield at, f"{child.node} is a group in one place and not in another; use two nodes"
        if _starts_beside(link) and parent in _groups_among_siblings(schema, child):
            yield at, f"{parent.node} would start at its own first element; lead into a sibling"
        if link.is_to_self and (parent.is_open or parent.is_group or child.is_wrapper):
            yield (
                at,
                "a path from '.' needs a parent with `fields`, no group, and no such path below",
            )


def _groups_among_siblings(schema: Schema, group: Table) -> list[Table]:
    """Returns the group, and those within it that can start at one of its own siblings."""
    found = [group]
    for each in found:
        inner = (schema.tables[link.table] for link in each.down if _starts_beside(link))
        found += [table for table in dict.fromkeys(inner) if table not in found]
    return found


def _starts_beside(link: Link) -> bool:
    return link.is_group and any(len(path) == 1 for path in parse_paths(link.path or "."))


def _formats(schema: Schema) -> Problems:
    for table in schema.tables.values():
        for name, field in table.declared.items():
            at, timezone = ("nodes", table.node, "fields", name), schema.spec.meta.timezone
            try:
                value_type(field, timezone).check_format()
            except ValueError as error:
                yield (*at, "format"), str(error)
            else:
                yield from _default(field, timezone, (*at, "default"))


def _formulas(schema: Schema) -> Problems:
    """Tries each expression, unless it uses columns whose types are known only when combining."""
    for table in (table for table in schema.tables.values() if table.computed):
        known = schema.known_columns(table)
        tried: dict[str, FieldSpec] = {}
        untyped = set(known).difference(table.declared)
        for name, field in table.computed.items():
            try:
                check_words(formula := field.compute or "", known)
                if schema.has_unknown_columns(table) or untyped & names_in(formula):
                    untyped.add(name)
                else:
                    result_types(table.fields, tried | {name: field})
                    tried[name] = field
            except FormulaError as error:
                untyped.add(name)
                yield ("nodes", table.node, "fields", name, "compute"), str(error)


def _default(field: FieldSpec, timezone: str, at: Location) -> Problems:
    if field.default is None:
        return
    if field.path in (OWN_NAME, OWN_URI):
        yield at, "every row has a name; remove the default"
    if not value_type(field, timezone).fits(field.default.strip(BLANK)):
        spelt = f" in the format {field.format!r}" if field.format else ""
        yield at, f"{field.default!r} does not fit the type {field.type}{spelt}"


def _keys(schema: Schema) -> Problems:
    tables = schema.tables.values()
    for table in tables:
        yield from _columns(schema, table, table.primary_key, ("nodes", table.node, "primary_key"))
        for link in table.down:
            at = ("nodes", table.node, "children", link.member, "join_key")
            yield from _columns(schema, table, link.join_key.values(), at)
            for name in link.join_key.keys() & schema.tables[link.table].declared.keys():
                rename = f"{{{table.node.lower()}_{name}: {link.join_key[name]}}}"
                yield at, f"{link.table} has its own field {name!r}; rename the copy: {rename}"
    if not any(map(schema.has_unknown_columns, tables)):
        known = [name for table in tables for name in schema.known_columns(table)]
        for name in schema.spec.meta.propagate_keys:
            yield from _unknown("column", name, known, ("meta", "propagate_keys"))


def _batching(schema: Schema) -> Problems:
    batching = schema.spec.batching
    targets, at = batching.inject_into, ("batching", "inject_into")
    if isinstance(targets, str):
        yield from _unknown("choice", targets, ["all", "root_only", *schema.tables], at)
    else:
        for name in targets:
            yield from _unknown("table", name, schema.tables, at)
    for table in schema.tables.values():
        for name in table.declared.keys() & schema.source_columns(table):
            clash = f"{table.name} has its own field {name!r}; rename this, or set inject_into"
            yield ("batching", "source_columns", name), clash
    if batching.partition_key:
        at = ("batching", "partition_key")
        yield from _columns(schema, schema.root, [batching.partition_key], at)
    if batching.concat == "horizontal" and not any(t.primary_key for t in schema.tables.values()):
        yield ("batching", "concat"), "horizontal joins files on a primary_key; give a node one"


def _dedup_rules(schema: Schema) -> Problems:
    tops: list[tuple[str, Location]] = []
    for index, rule in enumerate(schema.spec.batching.rules):
        at: Location = ("batching", "dedup")
        at += (index,) if isinstance(schema.spec.batching.dedup, list) else ()
        if rule.table and rule.table not in schema.tables:
            yield from _unknown("table", rule.table, schema.tables, (*at, "table"))
            continue
        tops.append((schema.table_of(rule).name, at))
        yield from _dedup_rule(schema, rule, at)
        yield from _deletes(schema, rule, (*at, "deletes"))
    for (upper, _), (lower, at) in permutations(tops, 2):
        if lower == upper or lower in schema.below[upper]:
            yield at, f"the rule for {upper} already covers {lower}; use its `tables` instead"


def _dedup_rule(schema: Schema, rule: DedupConfig, at: Location) -> Problems:
    table = schema.table_of(rule)
    yield from _columns(schema, table, rule.key, (*at, "key"))
    yield from _columns(schema, table, rule.order_by, (*at, "order_by"))
    if rule.tables and not rule.cascade:
        yield (*at, "tables"), "overrides for the tables below need cascade: true"
    if rule.children == "replace" and not rule.cascade:
        yield (*at, "children"), "children: replace needs cascade: true"
    for name, override in rule.tables.items():
        here = (*at, "tables", name)
        if name in schema.below[table.name]:
            yield from _columns(schema, schema.tables[name], override.key, (*here, "key"))
        else:
            nearest = suggest(name, schema.below[table.name])
            yield here, f"{name!r} is not a table below {table.name}{nearest}"
    if rule.history and rule.order_by and rule.deletes and not rule.deletes.order_by:
        yield (*at, "history"), "history needs deletes.order_by, to say when a record ended"
    for name in schema.history_tables(rule):
        if (taken := name + HISTORY_SUFFIX) in {*schema.tables, *schema.spec.code_lists}:
            yield (*at, "history"), f"history needs the table name {taken!r}; rename that table"


def _deletes(schema: Schema, rule: DedupConfig, at: Location) -> Problems:
    if not (deletes := rule.deletes):
        return
    if deletes.table not in schema.tables:
        yield from _unknown("table", deletes.table, schema.tables, (*at, "table"))
        return
    records, notices = schema.table_of(rule), schema.tables[deletes.table]
    for part, ours, theirs in (
        ("key", deletes.key, rule.key),
        ("order_by", deletes.order_by, rule.order_by),
    ):
        yield from _columns(schema, notices, ours, (*at, part))
        if ours and len(ours) != len(theirs):
            yield (*at, part), f"needs a column for each of the {len(theirs)} in dedup.{part}"
        for left, right in zip(ours, theirs, strict=False):
            one, other = notices.fields.get(left), records.fields.get(right)
            if one and other and one.type != other.type:
                types = f"{left!r} is {one.type} and {right!r} is {other.type}"
                yield (*at, part), f"{types}; give them one type, so that they can be compared"


def _code_lists(schema: Schema) -> Problems:
    for name, code_list in schema.spec.code_lists.items():
        at = ("code_lists", name, "columns")
        for reference in code_list.columns:
            table, _, column = reference.rpartition(".")
            if table in schema.tables:
                yield from _columns(schema, schema.tables[table], [column], at)
            else:
                yield at, f"write {reference!r} as table.column{suggest(table, schema.tables)}"
