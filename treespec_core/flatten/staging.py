"""Turning the rows of several source files into staged frames, and recording each file's result."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import compress
from typing import Any

import polars as pl
from polars.exceptions import PanicException

from treespec_core.errors import SourceError, SpecError
from treespec_core.flatten.breaches import Breaches, failures
from treespec_core.flatten.casting import cast, unescape_json
from treespec_core.flatten.fill_levels import FillCounts
from treespec_core.flatten.object_rows import StagedRows, stage_hooked
from treespec_core.flatten.quarantine import Quarantine
from treespec_core.flatten.results import ColumnTypes, Failure, Flattened
from treespec_core.flatten.rows import Unmapped
from treespec_core.flatten.several_paths import with_one_column_each
from treespec_core.flatten.stacking import labels, stacked
from treespec_core.spec.columns import (
    BROKEN_RULES,
    FILE,
    ID,
    QUARANTINE,
    REJECTS,
    REPORT_SCHEMAS,
    UNMAPPED,
    file_column,
)
from treespec_core.spec.discovered import is_discovered
from treespec_core.spec.hooks import HookRegistry, has_hooks
from treespec_core.spec.models import FieldSpec
from treespec_core.spec.plan import PROBE_PREFIX
from treespec_core.spec.schema import Schema, Table
from treespec_core.spec.value_types import DECIMAL_DIGITS, DECIMAL_PLACES, Digits

Sink = Callable[[str, pl.DataFrame], None]
"""Takes a table's name and more of its rows, in file order."""


class Staging:
    """Casts the rows of many files at once, since one row costs about as much as 10,000."""

    def __init__(self, schema: Schema, hooks: HookRegistry, sink: Sink) -> None:
        self._schema, self._hooks, self._sink = schema, hooks, sink
        self.results: dict[str, Flattened] = {}
        self._waiting: dict[str, list[pl.DataFrame]] = {}
        self._unmapped: list[tuple[str, int | None, str, int]] = []
        self.breaches, self.fill = Breaches(schema), FillCounts()
        self._quarantine = Quarantine(schema) if schema.breach_table == QUARANTINE else None

    @contextmanager
    def failing_alone(self, key: str) -> Iterator[None]:
        """Records an exception as this file's failure, unless it would fail every file."""
        try:
            yield
        except (Exception, PanicException) as error:
            is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            if is_full or isinstance(error, SpecError):
                raise
            self._fail(key, error)

    def _fail(self, key: str, error: BaseException) -> None:
        self.results[key].failure = self.results[key].failure or Failure.of(error)

    def add_unmapped(self, key: str, unmapped: Unmapped) -> None:
        self._unmapped += [(key, line, path, count) for path, (line, count) in unmapped.items()]

    def add_raw(self, table: Table, raw: pl.DataFrame, is_json: bool) -> None:
        with suppress(Exception, PanicException):
            self._add_raw(table, raw, is_json)
            return
        # Retry the files one at a time, to find the one that failed.
        for (key,), rows in raw.group_by(FILE, maintain_order=True):
            with self.failing_alone(key):
                self._add_raw(table, rows, is_json)

    def _add_raw(self, table: Table, raw: pl.DataFrame, is_json: bool) -> None:
        if table.name in self._schema.below[table.name]:
            raw = raw.sort(FILE, ID)
        raw = with_one_column_each(raw, table)
        raw = self.breaches.set_aside(unescape_json(raw) if is_json else raw, table)
        frame, rejects = cast(raw, table, self._schema)
        frame = self._take_probes(frame)
        if not has_hooks(self._hooks, table.node, "on_flatten"):
            self.add(table, StagedRows(frame, rejects=[rejects]))
            return
        self._add_rejects(rejects)
        for (key,), rows in frame.group_by(FILE, maintain_order=True):
            with self.failing_alone(key):
                self.add(table, stage_hooked(rows, table, self._schema, self._hooks))

    def add(self, table: Table, staged: StagedRows) -> None:
        frame, breaches = self.breaches.test(staged.frame, table)
        frame = pl.DataFrame([each for each in frame if each.null_count() < len(each)])
        if staged.extra_types:
            self.results[frame[FILE][0]].note_columns(table.name, staged.extra_types)
        else:
            self._note_discovered(table, frame)
        types = {name: field.type for name, field in table.fields.items()} | staged.extra_types
        # A hook's whole numbers may have to share their column with another file's fractions.
        sized = [
            n
            for n in frame.columns
            if types.get(n) == "decimal" or staged.extra_types.get(n) == "int"
        ]
        self._note_digits(table, frame, sized)
        # This comes last, so that a retry after an error above adds no row twice.
        for rejects in staged.rejects:
            self._add_rejects(rejects)
        for each in breaches:
            self.add_breaches(each)
        self._waiting.setdefault(table.name, []).append(frame)

    def add_breaches(self, breaches: pl.DataFrame) -> None:
        """Takes rows of BREACH_SCHEMA, no later than the rows that they are about."""
        if breaches.height:
            self.breaches.found.append(breaches)
            if self._quarantine:
                self._quarantine.want(breaches[ID].drop_nulls())

    def flush(self, *, is_last: bool = False) -> None:
        """Sends the sink the rows of the files that have not failed so far."""
        if self._quarantine:
            own = (name for name in self._waiting if name in self._schema.tables)
            self._quarantine.see({n: pl.concat(self._waiting[n], how="diagonal") for n in own})
        if is_last and self.breaches.found:
            self._settle(pl.concat(self.breaches.found).sort("file", ID, "line", "column", "rule"))
        if self._unmapped:
            frame = pl.DataFrame(self._unmapped, REPORT_SCHEMAS[UNMAPPED], orient="row")
            self._waiting[UNMAPPED] = [frame]
        failed = [key for key, result in self.results.items() if result.failure]
        for table, frames in self._waiting.items():
            frame, file = pl.concat(frames, how="diagonal"), file_column(table)
            if failed:
                frame = frame.filter(~pl.col(file).is_in(failed))
            if table == REJECTS:
                frame = frame.sort(file, ID, "column")
            if frame.height:
                self._count(table, frame)
                self._sink(table, frame)
        if is_last:
            self.fill.note_in(self.results)
        self._waiting, self._unmapped = {}, []

    def _count(self, table: str, frame: pl.DataFrame) -> None:
        runs = [(run["value"], run["len"]) for run in frame[file_column(table)].rle().to_list()]
        for key, count in runs:
            rows = self.results[key].rows
            rows[table] = rows.get(table, 0) + count
        if table in self._schema.tables:
            self.fill.add(self._schema.tables[table], frame, runs)

    def _settle(self, breaches: pl.DataFrame) -> None:
        """Does what `meta.broken_rules` says. What is in no row cannot be held back by itself."""
        report = self._schema.breach_table
        is_fatal = pl.col(ID).is_null() if report == QUARANTINE else pl.lit(report is None)
        for key, failure in failures(breaches.filter(is_fatal)):
            self.results[key].failure = self.results[key].failure or failure
        failed = [key for key, result in self.results.items() if result.failure]
        if (breaches := breaches.filter(~pl.col("file").is_in(failed))).height:
            found = (
                self._quarantine.tables(breaches) if self._quarantine else {BROKEN_RULES: breaches}
            )
            self._waiting |= {name: [rows] for name, rows in found.items()}

    def _add_rejects(self, rejects: pl.DataFrame) -> None:
        if rejects.is_empty():
            return
        self._waiting.setdefault(REJECTS, []).append(rejects)
        if self._schema.spec.meta.bad_values == "error":
            for reject in rejects.sort("line").unique("file", keep="first").to_dicts():
                field = self._schema.tables[reject["table"]].fields[reject["column"]]
                self._fail(reject["file"], _misfit(reject, field))

    def _take_probes(self, frame: pl.DataFrame) -> pl.DataFrame:
        probes = [name for name in frame.columns if name.startswith(PROBE_PREFIX)]
        for name in probes:
            for key, value in frame.select(FILE, name).drop_nulls().iter_rows():
                self.results[key].attributes.setdefault(name.removeprefix(PROBE_PREFIX), value)
        return frame.drop(probes) if probes else frame

    def _note_discovered(self, table: Table, frame: pl.DataFrame) -> None:
        if names := list(filter(is_discovered, frame.columns)):
            for key, *counts in frame.group_by(FILE).agg(pl.col(names).count()).iter_rows():
                types: ColumnTypes = dict.fromkeys(compress(names, counts), "string")
                self.results[key].note_columns(table.name, types)

    def _note_digits(self, table: Table, frame: pl.DataFrame, names: list[str]) -> None:
        if not names:
            return
        cells = {
            FILE: stacked([frame[FILE]] * len(names)),
            "column": labels(names, frame.height),
            "text": stacked(frame[name] for name in names),
        }
        sizes = pl.LazyFrame(cells).drop_nulls().select(FILE, "column", *Digits.of(pl.col("text")))
        most = sizes.group_by(FILE, "column", maintain_order=True).max().collect(engine="in-memory")
        for key, name, *digits in most.iter_rows():
            self.results[key].note_digits(table.name, name, Digits(*digits))


def _misfit(reject: dict[str, Any], field: FieldSpec) -> SourceError:
    wanted, options = str(field.type), "type or format"
    if field.type == "decimal":
        places = DECIMAL_PLACES if field.scale is None else field.scale
        wanted += f" (up to {DECIMAL_DIGITS - places} digits before the point and {places} after)"
        options = "type, format or scale"
    return SourceError(
        f"{reject['text'][:80]!r} at {reject['path']} does not fit the type {wanted}; "
        f"mend it, change the field's {options}, or set meta.bad_values to reject",
        reject["line"],
    )
