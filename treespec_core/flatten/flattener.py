"""Flattening a batch of source files."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait

import polars as pl

from treespec_core.errors import ExcerptError, SourceError
from treespec_core.flatten.breaches import is_lossy
from treespec_core.flatten.compiled.native import Tape, Walker
from treespec_core.flatten.object_rows import stage_objects
from treespec_core.flatten.object_walker import ObjectRow, walk_objects
from treespec_core.flatten.pieces import Place
from treespec_core.flatten.python_values import as_text
from treespec_core.flatten.recognition import Recognizer
from treespec_core.flatten.redacting import Redaction, without_excerpt
from treespec_core.flatten.results import FirstReading, Flattened, StoredVersion
from treespec_core.flatten.staging import Sink, Staging
from treespec_core.flatten.streaming import CHUNK_SIZE, Document, Visitor
from treespec_core.flatten.validating import Validation
from treespec_core.sources.opening import Opener
from treespec_core.sources.source_columns import tree_attributes
from treespec_core.sources.source_file import SourceFile, file_format, format_of, usual_shape
from treespec_core.spec.columns import ID, PARENT_ID
from treespec_core.spec.extensions import Extensions, Parser
from treespec_core.spec.plan import Plan
from treespec_core.spec.routes import Format
from treespec_core.spec.schema import Schema

FLUSH_BYTES = 64 * 2**20

_LOST_BREACHES = (
    "it broke rules that its redacted document cannot be tested for, and its rows have changed; "
    "bring its source back"
)


class Flattener:
    """Sends rows to a sink in file order. A file that fails late may have sent some already."""

    def __init__(
        self,
        schema: Schema,
        extensions: Extensions,
        sink: Sink,
        *,
        chunk_size: int = CHUNK_SIZE,
        on_objects: Callable[[str, list[ObjectRow]], None] | None = None,
        may_use_threads: bool = False,
        place: Place | None = None,
    ) -> None:
        """With a `place`, it is to flatten one piece of JSON Lines."""
        self._may_use_threads, self._place = may_use_threads, place
        self._flushing: list[Future[None]] = []
        self._schema, self._extensions = schema, extensions
        self._chunk_size, self._on_objects = chunk_size, on_objects
        self._staging = Staging(schema, extensions.hooks, sink)
        self.fill = self._staging.fill
        self._walkers: dict[Format, tuple[Plan, Walker]] = {}
        self._tape, self._fallback = Tape(), schema.spec.batching.format
        self._format: Format = "xml"
        self._bytes_held = self._rows_before = 0
        self._redaction = Redaction(schema, self._staging.breaches.unhashed)
        self._validation = Validation(schema) if schema.spec.meta.validate_ else None

    def flatten(
        self,
        files: Iterable[SourceFile],
        stored: Mapping[str, StoredVersion] | None = None,
        origins: Mapping[str, FirstReading] | None = None,
    ) -> list[Flattened]:
        """Flattens the files, which must be sorted by key, and returns a result for each.

        With the versions that are `stored`, other content also fails if it looks like an error.
        Rebuilt documents need their `origins`.
        """
        self._stored, self._origins = stored, origins or {}
        with Opener() as opener, ThreadPoolExecutor(1) as thread:
            for file in files:
                result = self._staging.results[file.key] = Flattened(file)
                start = time.perf_counter()
                for is_within_file in self._read(result, opener):
                    self._flush(thread if is_within_file else None)
                self._await_flush()
                result.seconds = round(time.perf_counter() - start, 4)
                if self._bytes_held >= FLUSH_BYTES:
                    self._flush(None)
        self._flush(None, is_last=True)
        return [
            Flattened(result.file, failure=result.failure) if result.failure else result
            for result in self._staging.results.values()
        ]

    def _read(self, result: Flattened, opener: Opener) -> Iterator[bool]:
        """Reads one file. It yields for each flush, so that a write error is not blamed on it.

        What it yields says whether the flush is in the middle of the file.
        """
        if (format := format_of(result.key, self._fallback)) != self._format:
            yield False
            self._format = format
        with self._staging.failing_alone(result.key):
            try:
                self._test_document(result, opener)
                if parser := self._extensions.parser:
                    self._parse(result, opener, parser)
                else:
                    yield from self._walk(result, opener)
            except ExcerptError as error:
                raise without_excerpt(error) if self._redaction.is_on else error from None

    def _test_document(self, result: Flattened, opener: Opener) -> None:
        """Finds the breaches that the file's rows will not show."""
        key, origin = result.key, self._origins.get(result.key)
        if origin:
            carried = self._staging.breaches.carried_over(key, origin)
            if carried.height and not origin.has_same_ids:
                raise SourceError(_LOST_BREACHES)
            self._staging.add_breaches(carried)
        if not self._validation or (origin and is_lossy(origin)):
            return

        def walking() -> tuple[Visitor, Walker]:
            (walker := Walker(Plan(self._schema, self._format))).start_file(key)
            return self._redaction.before(walker, self._format, origin), walker

        with opener.open(result.file) as content:
            data = content.read()
        needs_rows = self._schema.breach_table and not self._extensions.parser
        format = file_format(key, self._fallback)
        self._staging.add_breaches(
            self._validation.breaches(key, data, format, walking if needs_rows else None)
        )

    def _walk(self, result: Flattened, opener: Opener) -> Iterator[bool]:
        if self._format not in self._walkers:
            plan = Plan(self._schema, self._format)
            self._walkers[self._format] = plan, Walker(plan)
        plan, walker = self._walkers[self._format]
        walker.start_file(result.key)
        origin = self._origins.get(result.key)
        dtd, format = self._schema.spec.dtd_path, file_format(result.key, self._fallback)
        with opener.open(result.file, may_use_thread=self._may_use_threads) as content:
            first_line = self._place.first_line if self._place else 1
            document = Document(
                format, content, dtd, self._chunk_size, marks_defaults=True, first_line=first_line
            )
            recognizer, flushed = Recognizer(plan, walker), 0
            visitor = self._redaction.before(recognizer, self._format, origin)
            try:
                for _ in document.stream(visitor, self._tape):
                    # Counted from this file's start, so that its rows do not depend on its batch.
                    if content.size - flushed >= FLUSH_BYTES and not self._place:
                        flushed = content.size
                        yield True
            finally:
                wait(self._flushing)
            recognizer.check()
            result.content_hash = content.hash()
            result.shape = "json-lines" if self._place else document.shape
        if self._stored is not None:
            stored = self._stored.get(result.key)
            if not stored or stored.content_hash != result.content_hash:
                recognizer.check_new(stored, result.shape, format == "jsonl")
        result.content_size, result.matched = content.size, f"{walker.matched:x}"
        self._bytes_held += content.size - flushed
        self._rows_before = self._place.rows_before(walker.row_count) if self._place else 0
        self._redaction.note(result, origin)
        self._staging.add_unmapped(result.key, walker.unmapped)

    def _parse(self, result: Flattened, opener: Opener, parser: Parser) -> None:
        spec = self._schema.spec
        with opener.local_path(result.file) as (path, result.content_hash):
            try:
                tree = parser(path, self._extensions.classes.get(spec.meta.root_element))
            except SourceError:
                raise
            except (Exception, SystemExit) as error:
                cause = f"the parser raised {type(error).__name__}: {error}"
                raise SourceError(cause, getattr(error, "lineno", None)) from error
        result.shape = usual_shape(result.key, self._fallback)
        for name, value in tree_attributes(tree, spec.batching.source_columns).items():
            result.attributes[name] = value if isinstance(value, int | float) else as_text(value)
        rows = walk_objects([tree], self._schema, self._extensions.hooks)
        for name, staged in stage_objects(rows, result.key, self._schema).items():
            self._staging.add(self._schema.tables[name], staged)
        if self._on_objects:
            self._on_objects(result.key, rows)
        result.content_size = result.file.size
        self._bytes_held += result.file.size

    def _flush(self, thread: Executor | None, *, is_last: bool = False) -> None:
        """Casts and writes the rows so far, in the thread if it may, while reading goes on."""
        self._await_flush()
        rows = self._walkers[self._format][1].drain() if self._format in self._walkers else {}
        if self._rows_before:
            ids = pl.col(ID, PARENT_ID) + self._rows_before
            rows = {name: raw.with_columns(ids) for name, raw in rows.items()}
        self._bytes_held = 0
        # A user's hook may need the thread that imported it, as a SQLite connection does.
        if thread and self._may_use_threads and not self._schema.spec.meta.hooks:
            self._flushing.append(thread.submit(self._stage_raw, rows, is_last))
        else:
            self._stage_raw(rows, is_last)

    def _await_flush(self) -> None:
        if self._flushing:
            self._flushing.pop().result()

    def _stage_raw(self, rows: dict[str, pl.DataFrame], is_last: bool) -> None:
        for name, raw in rows.items():
            self._staging.add_raw(self._schema.tables[name], raw, self._format == "json")
        self._staging.flush(is_last=is_last)
