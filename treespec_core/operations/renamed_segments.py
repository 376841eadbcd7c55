"""Carries files over to a spec that only renames tables and columns, without parsing them."""

import json
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from treespec_core.errors import DamageError, SpecError
from treespec_core.flatten.results import Flattened
from treespec_core.operations.job import PreparedJob, plan_hash, reading_of
from treespec_core.operations.new_segments import commit_segment
from treespec_core.operations.survey import Survey
from treespec_core.operations.workers import in_batches
from treespec_core.spec import layout
from treespec_core.spec.columns import LAYOUT, PARENT_TABLE, SPELLINGS, held_rows_of
from treespec_core.spec.models import NodeSpec
from treespec_core.spec.renames import Renames
from treespec_core.spec.schema import Schema
from treespec_core.store.receipts import Receipt
from treespec_core.store.segments import SegmentWriter
from treespec_core.store.transaction import Transaction

_OPENING = "\x02"
"""Stands for the first MARK of a mark for a moment. XML cannot contain it either."""


def rename_segments(survey: Survey, keys: Collection[str]) -> list[Receipt]:
    """Returns new receipts for those of the files whose rows need nothing but the new names."""
    job, states = survey.job, survey.ledger.states
    if not (renames := Renames(job.schema)):
        return []
    good = [receipt for key in sorted(keys) if key in states and (receipt := states[key].good)]
    earlier = {each.plan_hash for each in good} - {job.plan_hash}
    plans = {plan for plan in earlier if _reads_alike(job, renames, plan)}
    if not plans:
        return []
    job.store.start_reading(job.plan_hash, job.spec, survey.ledger)
    done: list[Receipt] = []
    due = [each for each in good if each.plan_hash in plans]
    for batch in in_batches(due, lambda receipt: receipt.result.content_size, 1):
        # The files of a damaged segment are left to be read again.
        with suppress(DamageError):
            done += job.store.change(partial(_rewrite, job, renames, batch))
    return done


def check_first_names(before: Schema, now: Schema) -> None:
    """Keys come from the first names of tables and columns, so those must not be forgotten."""
    for what, old, new in _histories(before, now):
        if old[0] != new[0] and old[-1] != new[-1]:
            names = ", ".join(old)
            raise SpecError(f"{what} was renamed before; to keep its keys, write was: [{names}]")
        if old[0] != new[0]:
            message = "%s was first named %s, and is now said to have been %s, so `_key` may change"
            logging.getLogger(__name__).warning(message, what, old[0], new[0])


def _histories(before: Schema, now: Schema) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yields each table and column that both have, with all its names by each."""
    renames = Renames(now)
    for old in before.tables.values():
        if not (new := now.tables.get(renames.table(old.name))):
            continue
        if new.name != old.name and new.name in before.tables:
            raise SpecError(_taken(f"the table {old.name}", new.name))
        yield f"the table {new.name}", [*old.was, old.name], [*new.was, new.name]
        for was, field in old.fields.items():
            if (name := renames.column(new.name, was)) != was and name in old.declared:
                raise SpecError(_taken(f"{old.name}.{was}", name))
            if name in new.fields:
                yield f"{new.name}.{name}", [*field.was, was], [*new.fields[name].was, name]


def _taken(what: str, name: str) -> str:
    return f"{what} cannot become {name}, which the store has too; remove that in one run first"


def _reads_alike(job: PreparedJob, renames: Renames, plan: str) -> bool:
    """Whether the job's spec differs from an earlier plan's only in names. Code may use those."""
    spec, old = job.spec, job.store.plan(plan)
    if spec.meta.hooks or spec.meta.parser or spec.meta.classes:
        return False
    meta = spec.meta.model_copy(update={"root_element": old.meta.root_element})
    if plan_hash(spec.model_copy(update={"meta": meta, "nodes": old.nodes})) != plan:
        return False
    return json.dumps(_reading(Schema(old), renames)) == json.dumps(_reading(job.schema, renames))


def _reading(schema: Schema, renames: Renames) -> list[object]:
    """Returns what flattening depends on, under the present names and with no names of nodes."""
    spec, nodes = schema.spec, {}
    for table in schema.tables.values():
        name, node = renames.table(table.name), spec.nodes[table.node]
        is_by_name = table.is_root or not all(link.path for link in table.up)
        fields = {
            renames.column(name, column): each.model_copy(
                update={"was": (each.was or [column])[:1]}
            )
            for column, each in (node.fields or {}).items()
        }
        children = {
            link.member: node.children[link.member].model_copy(
                update={"node": renames.table(link.table)}
            )
            for link in table.down
        }
        nodes[name] = NodeSpec.model_construct(
            table=name,
            element=table.elements if is_by_name else [],
            fields=None if table.is_open else fields,
            children=children,
        )
    meta = spec.meta.model_copy(update={"root_element": renames.table(schema.root.name)})
    by_field = [each.path in schema.root.fields for each in spec.batching.source_columns.values()]
    return [reading_of(spec.model_copy(update={"meta": meta, "nodes": nodes})), sum(by_field)]


def _rewrite(
    job: PreparedJob, renames: Renames, batch: Sequence[Receipt], work: Transaction
) -> list[Receipt]:
    ledger, writer = job.store.ledger(work.state), SegmentWriter(work)
    batch = [each for each in batch if ledger.states[each.key].good == each]
    rows, staged = ledger.rows(batch), _staged_tables(renames)
    is_one_segment = len({each.segment for each in batch}) == 1
    for table in sorted({table for each in batch for table in each.result.rows}):
        name = staged.get(table, table)
        for piece in rows.pieces(table) if is_one_segment else [rows.read(table)]:
            is_own = name in job.schema.tables
            writer.add(name, _cells(piece, name, renames) if is_own else _report(piece, renames))
    receipts = [
        replace(
            each,
            result=_result(each.result, renames),
            plan_hash=job.plan_hash,
            revision=each.revision + 1,
        )
        for each in batch
    ]
    commit_segment(job, work, writer, receipts)
    return receipts


def _staged_tables(renames: Renames) -> dict[str, str]:
    held = {held_rows_of(old): held_rows_of(new) for old, new in renames.tables.items()}
    return renames.tables | held


def _result(result: Flattened, renames: Renames) -> Flattened:
    def by_table(values: Mapping[str, Any]) -> dict[str, Any]:
        return {staged.get(table, table): each for table, each in values.items()}

    staged = _staged_tables(renames)
    digits = {
        table: {renames.column(table, column): each for column, each in columns.items()}
        for table, columns in by_table(result.digits).items()
    }
    return replace(
        result,
        rows=by_table(result.rows),
        extra_columns=by_table(result.extra_columns),
        digits=digits,
        filled=by_table(result.filled),
        overwritten=result.overwritten and _result(result.overwritten, renames),
    )


def _cells(rows: pl.DataFrame, table: str, renames: Renames) -> pl.DataFrame:
    columns = renames.columns.get(table, {})
    changed = {PARENT_TABLE: pl.col(PARENT_TABLE).replace(renames.tables)} if renames.tables else {}
    if columns:
        changed |= {
            LAYOUT: _marks(pl.col(LAYOUT), columns),
            SPELLINGS: _members(SPELLINGS, columns),
        }
    cells = rows.with_columns(each for name, each in changed.items() if name in rows)
    return cells.rename(columns, strict=False)


def _report(rows: pl.DataFrame, renames: Renames) -> pl.DataFrame:
    if "table" not in rows:
        return rows
    if renames.tables:
        names = (name for name in ("table", "record_table") if name in rows)
        rows = rows.with_columns(pl.col(name).replace(renames.tables) for name in names)
    for table, columns in renames.columns.items():
        changed = {"column": ("table", pl.col("column").replace(columns))}
        changed |= {"record": ("record_table", _members("record", columns))}
        rows = rows.with_columns(
            pl.when(pl.col(of) == table).then(new).otherwise(name).alias(name)
            for name, (of, new) in changed.items()
            if name in rows
        )
    return rows


def _marks(layouts: pl.Expr, columns: Mapping[str, str]) -> pl.Expr:
    mark, plain = layout.MARK, layout.TEXT + layout.ATTRIBUTE + layout.MARKUP
    digested = layout.INLINE + layout.OVERLAP + layout.DEFAULT
    kind = f"[{plain}]|[{digested}].{{{layout.DIGEST_LENGTH}}}"
    layouts = layouts.str.replace_all(f"{mark}([^{mark}]*{mark})", _OPENING + "${1}")
    for old, new in columns.items():
        renamed = f"{mark}${{1}}{new.replace('$', '$$')}{mark}"
        layouts = layouts.str.replace_all(
            f"{_OPENING}({kind}){pl.escape_regex(old)}{mark}", renamed
        )
    return layouts.str.replace_all(_OPENING, mark, literal=True)


def _members(objects: str, columns: Mapping[str, str]) -> pl.Expr:
    """Renames the members of flat JSON objects."""
    quoted = partial(json.dumps, ensure_ascii=False)
    pairs = {
        f"{before}{quoted(old)}:": f"{before}{quoted(new)}:"
        for old, new in columns.items()
        for before in ("{", ",", ", ")
    }
    return pl.col(objects).str.replace_many(pairs)
