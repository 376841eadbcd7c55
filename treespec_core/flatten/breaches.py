"""Testing staged rows against the rules of their fields, and collecting what breaks them."""

from collections.abc import Iterator
from itertools import groupby

import polars as pl

from treespec_core.flatten.header_places import HeaderPlaces
from treespec_core.flatten.results import Failure, FirstReading
from treespec_core.flatten.rows import CELL_LINE
from treespec_core.spec.columns import BREACH_SCHEMA, FILE, ID, LINE
from treespec_core.spec.redactions import redactions, redactions_of
from treespec_core.spec.rules import HEADER, VALIDATE, FieldRule, field_rules, rule_id
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.value_types import is_typed, value_type

_RULE_LINE, _SECRET, _EXPECTED = "_rule line:", "_secret:", "_expected:"
_LONGEST_SHOWN = 80
_ADVICE = "mend the file or the rule, or set meta.broken_rules"
_HEADER_ADVICE = "put its columns in the usual order, or give such files their own spec and store"


class Breaches:
    def __init__(self, schema: Schema) -> None:
        self._schema, self._rules = schema, field_rules(schema)
        by_table = groupby(self._rules, lambda rule: rule.table)
        self._rules_of = {table: list(rules) for table, rules in by_table}
        self._exempt: dict[FieldRule, list[str]] = {}
        self._headers = {r: HeaderPlaces(r.setting) for r in self._rules if r.name == HEADER}
        self.found: list[pl.DataFrame] = []
        is_needed = any(rule.field.redact == "hash" for rule in self._rules)
        self.unhashed: dict[str, str] | None = {} if is_needed else None
        """The value behind each hash, since a rule is about the value."""

    def set_aside(self, raw: pl.DataFrame, table: Table) -> pl.DataFrame:
        """Takes out dropped values. What only rules need is put under names that `test` removes."""
        ruled = {rule.column: rule for rule in self._rules_of.get(table.name, ())}
        if not (ruled or table.redacted):
            return raw
        cells = raw.to_dict()
        for name in (name for name in ruled if name in cells):
            field, line = ruled[name].field, cells.pop(CELL_LINE + name)
            cells[_RULE_LINE + name] = line
            if is_typed(table.fields[name]):
                cells[CELL_LINE + name] = line
            if field.redact:
                kind, texts = value_type(field, ruled[name].timezone), cells[name]
                if field.redact == "hash" and self.unhashed:
                    texts = pl.Series([self.unhashed.get(t, t) for t in texts], dtype=pl.String)
                cells[_SECRET + name] = texts.to_frame("t").select(kind.parse(pl.col("t")))[:, 0]
        for name in (name for name, action in table.redacted.items() if action == "drop"):
            cells.pop(name, None)
            cells.pop(CELL_LINE + name, None)
        return pl.DataFrame(cells)

    def test(self, frame: pl.DataFrame, table: Table) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
        """Returns the rows without what was set aside, and their breaches."""
        if not (rules := self._rules_of.get(table.name)):
            return frame, []
        present = set(frame.columns)
        rules = [r for r in rules if r.name in ("required", HEADER) or _column(r) in present]
        rows = frame.with_columns(
            **{
                _column(rule): pl.lit(None, value_type(rule.field).staged_dtype)
                for rule in rules
                if _column(rule) not in present
            },
            **{
                _EXPECTED + rule.column: self._headers[rule].expected(frame)
                for rule in rules
                if rule.name == HEADER
            },
        )
        tests = (self._test(rule).alias(rule.id) for rule in rules)
        outcomes = rows.lazy().select(tests).collect(engine="in-memory")
        found = [
            self._described(rows.filter(is_broken), rule)
            for rule, is_broken in zip(rules, outcomes, strict=True)
            if is_broken.any()
        ]
        return frame.drop(name for name in present if name.startswith((_RULE_LINE, _SECRET))), found

    def _test(self, rule: FieldRule) -> pl.Expr:
        if rule.name == HEADER:
            return rule.misses_name(pl.col(rule.column), pl.col(_EXPECTED + rule.column))
        exempt = self._exempt.get(rule)
        is_broken = rule.is_broken_by(pl.col(_column(rule)))
        return is_broken & ~pl.col(FILE).is_in(exempt) if exempt else is_broken

    def _described(self, rows: pl.DataFrame, rule: FieldRule) -> pl.DataFrame:
        text = pl.lit(None, pl.String) if rule.field.redact else pl.col(rule.column).cast(pl.String)
        subject = (pl.lit("'") + text.str.head(_LONGEST_SHOWN) + pl.lit("'")).fill_null("the value")
        cause = subject + pl.lit(f" breaks the rule {rule}")
        if rule.name == "required":
            kind = f" of the type {rule.field.type}" * is_typed(rule.field)
            cause = pl.lit(f"the rule required is broken: there is no value{kind}")
        elif rule.name == HEADER:
            wording = "the header has '{}' in place of '{}', and rows are read by place"
            found = text.fill_null("").str.head(_LONGEST_SHOWN)
            cause = pl.format(wording, found, pl.col(_EXPECTED + rule.column))
        own_line = [name for name in [_RULE_LINE + rule.column] if name in rows]
        return rows.select(
            file=FILE,
            line=pl.coalesce(*own_line, LINE),
            path=pl.lit(self._schema.tables[rule.table].path_of(rule.column)),
            rule=pl.lit(rule.name),
            cause=cause,
            text=text,
            table=pl.lit(rule.table),
            column=pl.lit(rule.column),
            # A header is about all the rows, so quarantine has no one record to hold back.
            _id=pl.lit(None, pl.Int64) if rule.name == HEADER else ID,
        )

    def carried_over(self, key: str, origin: FirstReading) -> pl.DataFrame:
        """Exempts a rebuilt file from the rules on what it has lost. Returns their old breaches."""
        lost, before = redactions(origin.schema), {r.id: r for r in field_rules(origin.schema)}
        kept = {VALIDATE} if self._schema.spec.meta.validate_ and is_lossy(origin) else set()
        for rule in (rule for rule in self._rules if rule.field.redact):
            if redactions_of(self._schema.tables[rule.table], rule.column) & lost:
                self._exempt.setdefault(rule, []).append(key)
                if rule.id in before and before[rule.id].setting == rule.setting:
                    kept.add(rule.id)
        old = origin.breaches.select(BREACH_SCHEMA.names())
        ids = pl.Series(
            [rule_id(*each) for each in old["table", "column", "rule"].rows()], dtype=pl.String
        )
        return old.filter(ids.is_in(kept))


def is_lossy(origin: FirstReading) -> bool:
    """Whether the rebuilt document lacks something that a schema may ask for."""
    return origin.is_thinned or bool(redactions(origin.schema))


def _column(rule: FieldRule) -> str:
    return _SECRET + rule.column if rule.field.redact else rule.column


def failures(breaches: pl.DataFrame, advice: str = _ADVICE) -> Iterator[tuple[str, Failure]]:
    """Yields for each file a failure that tells its first breach."""
    by_file = breaches.sort("line", ID, maintain_order=True).group_by("file", maintain_order=True)
    rules = pl.struct("table", "column", "rule").unique().alias("rules")
    summary = by_file.agg(pl.col("line", "path", "cause").first(), pl.len(), rules)
    for key, line, path, cause, count, broken in summary.rows():
        more = f" (and {count - 1:,} more)" if count > 1 else ""
        ids = tuple(sorted({rule_id(*each.values()) for each in broken}))
        remedy = _HEADER_ADVICE if any(each["rule"] == HEADER for each in broken) else advice
        yield key, Failure(f"{path}: {cause}{more}; {remedy}", line, rules=ids)
