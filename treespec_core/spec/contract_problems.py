"""Finding the mistakes in a spec's rules, references, checks and redactions."""

from collections.abc import Iterator

import polars as pl

from treespec_core.errors import suggest
from treespec_core.spec.paths import OWN_NAME, OWN_URI, all_steps, is_misread
from treespec_core.spec.redacted_selectors import redacted_selectors
from treespec_core.spec.redactions import paths_to_remove
from treespec_core.spec.rules import FieldRule, field_rules
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.sql_checks import problem_of_check

Location = tuple[str | int, ...]
Problems = Iterator[tuple[Location, str]]


def contract_problems(schema: Schema) -> Problems:
    yield from _rules(schema)
    yield from list(_redactions(schema)) or redacted_selectors(schema)
    for table in schema.tables.values():
        for name, field in table.declared.items():
            if field.references and (problem := _reference(schema, table, name, field.references)):
                yield _place(table, name, "references"), problem
    for name, sql in schema.spec.checks.items():
        if problem := problem_of_check(schema, sql):
            yield ("checks", name), problem


def _place(table: Table, column: str, key: str) -> Location:
    return "nodes", table.node, "fields", column, key


def _rules(schema: Schema) -> Problems:
    usable: dict[tuple[str, str], list[FieldRule]] = {}
    for rule in field_rules(schema):
        at, earlier = (
            _place(schema.tables[rule.table], rule.column, rule.name),
            usable.setdefault((rule.table, rule.column), []),
        )
        try:
            rule.check()
        except ValueError as error:
            yield at, str(error)
            continue
        for low in (each for each in earlier if (each.name, rule.name) == ("min", "max")):
            if pl.select(pl.lit(low.values) > pl.lit(rule.values)).item():
                yield at, f"{rule.setting} is below the min, {low.setting}, so no value could pass"
        earlier.append(rule)


def _redactions(schema: Schema) -> Problems:
    meta = schema.spec.meta
    places: list[Location] = [("meta", "redact")] * bool(meta.redact)
    for table in schema.tables.values():
        for name, action in table.redacted.items():
            places.append(at := _place(table, name, "redact"))
            if table.fields[name].path in (OWN_NAME, OWN_URI):
                yield at, "a name cannot be redacted, since the document needs it"
            if action == "hash" and not meta.redact_key:
                yield at, "a hash needs a secret key; add redact_key: ${REDACT_KEY} to meta"
            if action == "drop" and name in schema.key_columns[table.name]:
                yield at, f"{name} is a key, and would always be null; use redact: hash"
    if meta.parser and places:
        yield places[0], "your parser reads the files, so it has to redact them too"
    prefixes = {"xml", "xsi", *meta.namespaces}
    for text in meta.redact:
        for path in paths_to_remove(schema.root, text):
            if not path or path[0].is_self:
                yield ("meta", "redact"), f"{text!r} is the whole document; name a path in it"
            for step in all_steps(path):
                if step.prefix and step.prefix not in prefixes:
                    yield ("meta", "redact"), f"unknown prefix {step.prefix!r} in {text!r}"
                elif is_misread(step):
                    yield ("meta", "redact"), f"{step.name!r} is no step of a path; quote it"


def _reference(schema: Schema, table: Table, column: str, written: str) -> str | None:
    name, _, key = written.rpartition(".")
    if code_list := schema.spec.code_lists.get(name):
        return None if key == code_list.key else f"the key of {name} is {code_list.key!r}"
    if not (target := schema.tables.get(name)):
        choices = [*schema.tables, *schema.spec.code_lists]
        return f"write {written!r} as table.column{suggest(name or key, choices)}"
    if key not in (known := schema.known_columns(target)):
        is_possible = schema.has_unknown_columns(target)
        return None if is_possible else f"{name} has no column {key!r}{suggest(key, known)}"
    ours, theirs = schema.field_behind(table, column), schema.field_behind(target, key)
    if "drop" in (ours.redact, theirs.redact):
        return "a dropped value links nothing; use redact: hash on both sides"
    if ours.compute or theirs.compute:
        return None
    if ours.redact != theirs.redact:
        return f"only one of {column} and {written} is hashed, so none would match; hash both"
    if ours.type != theirs.type:
        return f"{column} is {ours.type} and {written} is {theirs.type}; give them one type"
    return None
