"""The tables of a spec, and the links between them."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from treespec_core.spec import columns
from treespec_core.spec.formulas import FormulaError, result_types
from treespec_core.spec.models import DedupConfig, FieldSpec, TypeName
from treespec_core.spec.paths import (
    OWN_NAME,
    OWN_URI,
    continued,
    ends_in_wildcard,
    parse_paths,
    quote_step,
)

if TYPE_CHECKING:
    from treespec_core.spec.tree_spec import TreeSpec


@dataclass(frozen=True, eq=False)
class Link:
    """One `children` entry: how rows of `table` are nested in rows of `parent`."""

    parent: str
    member: str
    table: str
    many: bool
    path: str | None
    join_key: dict[str, str]
    """Maps each column in the child to the column in the parent."""
    is_group: bool = False

    @cached_property
    def is_to_self(self) -> bool:
        """Whether the child's element is the parent's own, as with `.[type='A']`."""
        return any(step.is_self for path in parse_paths(self.path or ".") for step in path)

    @cached_property
    def is_wildcard(self) -> bool:
        return ends_in_wildcard(self.path)


@dataclass(eq=False)
class Table:
    name: str
    node: str
    elements: list[str]
    path: str
    """A shortest path from the document's root to its element, for messages."""
    fields: dict[str, FieldSpec]
    """The fields that are read from documents, each with its path filled in."""
    is_open: bool
    primary_key: list[str]
    computed: dict[str, FieldSpec] = field(default_factory=dict)
    up: list[Link] = field(default_factory=list)
    down: list[Link] = field(default_factory=list)
    is_root: bool = False
    was: list[str] = field(default_factory=list)
    """Its earlier names, the first first."""

    @property
    def parents(self) -> list[str]:
        return list(dict.fromkeys(link.parent for link in self.up))

    @property
    def declared(self) -> dict[str, FieldSpec]:
        return self.fields | self.computed

    @cached_property
    def computed_types(self) -> dict[str, TypeName]:
        """The type of each computed column, as far as the table's own fields tell."""
        with suppress(FormulaError):
            return result_types(self.fields, self.computed) if self.computed else {}
        return {name: spec.type for name, spec in self.computed.items()}

    @cached_property
    def redacted(self) -> dict[str, str]:
        """Maps each redacted field to `drop` or `hash`."""
        return {name: spec.redact for name, spec in self.fields.items() if spec.redact}

    @cached_property
    def name_fields(self) -> list[str]:
        """The fields that hold the name of the row's own element."""
        return [name for name, spec in self.fields.items() if spec.path == OWN_NAME]

    @cached_property
    def uri_fields(self) -> list[str]:
        return [name for name, spec in self.fields.items() if spec.path == OWN_URI]

    @cached_property
    def is_group(self) -> bool:
        return any(link.is_group for link in self.up)

    @cached_property
    def is_wrapper(self) -> bool:
        """Whether a row stands around its element, to take its siblings or to give it to a child.

        Its routes then start one step further out, and it has no tags of its own.
        """
        return self.is_group or any(link.is_to_self for link in self.down)

    @property
    def bookkeeping(self) -> list[str]:
        """The columns with a leading underscore that flattening gives this table."""
        absent = set()
        if not self.up:
            absent |= {columns.PARENT_ID, columns.SLOT}
        if len(self.parents) < 2:
            absent.add(columns.PARENT_TABLE)
        if len(self.up) == len(self.parents):
            absent.add(columns.MEMBER)
        return [name for name in columns.DTYPES if name not in absent]

    def path_of(self, column: str) -> str:
        return continued(self.path, self.fields[column].path or ".")


class Schema:
    """The tables of the nodes that can be reached from the root, nearest first."""

    def __init__(self, spec: "TreeSpec") -> None:
        self.spec = spec
        self.tables: dict[str, Table] = {}
        self.links: list[Link] = []
        self.root = self._add(spec.meta.root_element, "", None)
        self.root.is_root = True
        queue = [self.root]
        for parent in queue:
            for member, child in spec.nodes[parent.node].children.items():
                name = spec.nodes[child.node].table
                if name not in self.tables:
                    queue.append(self._add(child.node, parent.path, child.path))
                many = child.cardinality == "many"
                link = Link(
                    parent.name, member, name, many, child.path, child.join_key, child.group
                )
                self.links.append(link)
                parent.down.append(link)
                self.tables[name].up.append(link)

    def _add(self, name: str, parent_path: str, path: str | None) -> Table:
        node = self.spec.nodes[name]
        elements = node.element or [name]
        fields = {
            column: spec.as_stored(spec.path or quote_step(spec.first_name(column)))
            for column, spec in (node.fields or {}).items()
            if not spec.compute
        }
        full_path = continued(parent_path, path) if path else f"{parent_path}/{elements[0]}"
        table = self.tables[node.table] = Table(
            node.table, name, elements, full_path, fields, node.fields is None, node.primary_key
        )
        table.was = node.was
        table.computed = {n: spec for n, spec in (node.fields or {}).items() if spec.compute}
        return table

    @cached_property
    def below(self) -> dict[str, list[str]]:
        """The descendant tables of each table. A recursive table is among its own."""
        found = {}
        for name, table in self.tables.items():
            reached, links = [], list(table.down)
            for link in links:
                if link.table not in reached:
                    reached.append(link.table)
                    links += self.tables[link.table].down
            found[name] = reached
        return found

    @cached_property
    def path_bits(self) -> dict[tuple[str, str], int]:
        """A bit for each field and child, by table and name, to record which have matched."""
        names = (
            (table.name, name)
            for table in self.tables.values()
            for name in (*table.fields, *(link.member for link in table.down))
        )
        return {name: 1 << at for at, name in enumerate(names)}

    def above(self, table: Table) -> list[Table]:
        """Returns the table's ancestors. A recursive table is among its own."""
        return [other for other in self.tables.values() if table.name in self.below[other.name]]

    @cached_property
    def levels(self) -> list[list[Table]]:
        """The tables in levels, parents first. Tables that nest in one another share a level."""

        def rank(table: Table) -> tuple[int, list[str]]:
            lineage = {each.name for each in (table, *self.above(table))}
            return len(lineage), sorted(lineage)

        return [list(level) for _, level in groupby(sorted(self.tables.values(), key=rank), rank)]

    def table_of(self, rule: DedupConfig) -> Table:
        return self.tables[rule.table or self.root.name]

    @cached_property
    def dedup_rules(self) -> dict[str, DedupConfig]:
        """By the table of its records. A valid spec has at most one for each."""
        return {self.table_of(rule).name: rule for rule in self.spec.batching.rules}

    def history_tables(self, rule: DedupConfig) -> list[str]:
        top = self.table_of(rule).name
        return list(dict.fromkeys([top, *self.below[top]])) if rule.history else []

    @property
    def merged_tables(self) -> set[str]:
        """The tables whose rows a cascade compares across the copies of a record."""
        rules = (r for r in self.spec.batching.rules if r.cascade and r.children == "merge")
        return {name for rule in rules for name in self.below[self.table_of(rule).name]}

    @property
    def adopting_tables(self) -> set[str]:
        """The tables whose rows can end up in the tree of another file than their own."""
        rules = (rule for rule in self.spec.batching.rules if rule.children == "merge")
        return {name for rule in rules for name in self.below[self.table_of(rule).name]}

    @property
    def histories(self) -> dict[str, str]:
        """Maps each history table to the table whose versions it holds."""
        kept = (name for rule in self.spec.batching.rules for name in self.history_tables(rule))
        return {name + columns.HISTORY_SUFFIX: name for name in kept}

    @property
    def published_tables(self) -> list[str]:
        """Every table of a snapshot, apart from the reports."""
        return [*self.tables, *self.histories, *self.spec.code_lists]

    @cached_property
    def breach_table(self) -> str | None:
        """The report that lists what breaks a rule, unless that fails its file."""
        names = {"quarantine": columns.QUARANTINE, "warn": columns.BROKEN_RULES}
        return names.get(self.spec.meta.broken_rules)

    @property
    def reports(self) -> list[str]:
        return [columns.REJECTS, columns.UNMAPPED, *filter(None, [self.breach_table])]

    @cached_property
    def has_redacted_fields(self) -> bool:
        return any(table.redacted for table in self.tables.values())

    @cached_property
    def references(self) -> dict[tuple[str, str], tuple[str, str]]:
        """Maps each table and column that points somewhere to the table and column there."""

        def split(text: str) -> tuple[str, str]:
            table, _, column = text.rpartition(".")
            return table, column

        lists = self.spec.code_lists.items()
        coded = {split(each): (name, codes.key) for name, codes in lists for each in codes.columns}
        return coded | {
            (table.name, name): split(spec.references)
            for table in self.tables.values()
            for name, spec in table.declared.items()
            if spec.references
        }

    def field_behind(self, table: Table, name: str) -> FieldSpec:
        """Returns the field that a column is, or is copied from, with its column's type."""
        queue = [(table, name)]
        for here, column in queue:
            if column in here.fields:
                return here.fields[column]
            if column in here.computed:
                return here.computed[column].model_copy(
                    update={"type": here.computed_types[column]}
                )
            if source := self.spec.batching.source_columns.get(column):
                is_number = source.from_ == "file_stat"
                number: TypeName = "int" if source.path == "size" else "float"
                return FieldSpec(type=number if is_number else "string")
            above = [
                (self.tables[link.parent], link.join_key.get(column, column))
                for link in here.up
                if column in link.join_key or column in self.spec.meta.propagate_keys
            ]
            queue += [each for each in above if each not in queue]
        return FieldSpec()

    @property
    def key_columns(self) -> dict[str, list[str]]:
        """The columns of each table that joining and dedup require."""
        batching = self.spec.batching
        keys = {
            name: [of for link in table.down for of in link.join_key.values()]
            for name, table in self.tables.items()
        }
        for name in self.tables if batching.concat == "horizontal" else self.merged_tables:
            keys[name] += self.tables[name].primary_key
        for rule in batching.rules:
            keys[self.table_of(rule).name] += [*rule.key, *rule.order_by]
            for name, override in rule.tables.items():
                keys[name] += override.key
            if rule.deletes:
                keys[rule.deletes.table] += [*rule.deletes.key, *rule.deletes.order_by]
        return {name: list(dict.fromkeys(names)) for name, names in keys.items()}

    def source_columns(self, table: Table) -> list[str]:
        batching = self.spec.batching
        wanted = batching.inject_into
        named = [wanted] if isinstance(wanted, str) else wanted
        gets = wanted == "all" or (table.is_root if wanted == "root_only" else table.name in named)
        return list(batching.source_columns) if gets else []

    def copied_columns(self, table: Table) -> list[str]:
        """Returns the columns that a table may copy from its ancestors."""
        joined = [name for link in table.up for name in link.join_key]
        propagated = [
            name
            for name in self.spec.meta.propagate_keys
            if any(self._may_supply(other, name) for other in self.above(table))
        ]
        own = {*table.declared, *self.source_columns(table)}
        return [name for name in dict.fromkeys([*joined, *propagated]) if name not in own]

    @cached_property
    def copied_keys(self) -> dict[Link, dict[str, str]]:
        """For each link, the columns that the child takes, and the parent's name for each."""
        propagated = {name: name for name in self.spec.meta.propagate_keys}
        found = {}
        for link in self.links:
            offered = propagated | link.join_key
            taken = self.copied_columns(self.tables[link.table])
            found[link] = {name: of for name, of in offered.items() if name in taken}
        return found

    def _may_supply(self, table: Table, name: str) -> bool:
        joined = (column for link in table.up for column in link.join_key)
        known = {*table.declared, *self.source_columns(table), *joined}
        return name in known or self.has_unknown_columns(table)

    def known_columns(self, table: Table) -> list[str]:
        return [*table.declared, *self.copied_columns(table), *self.source_columns(table)]

    def has_unknown_columns(self, table: Table) -> bool:
        """Whether documents or hooks can give it columns that the spec does not list."""
        return table.is_open or self.spec.meta.hooks is not None
