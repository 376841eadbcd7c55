"""The prepared job: what every operation needs of a spec and a store, worked out once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

from xxhash import xxh3_64_hexdigest

from treespec_core.errors import TreespecError
from treespec_core.flatten.dtd import external_subset
from treespec_core.flatten.flattener import Flattener
from treespec_core.flatten.pieces import Place
from treespec_core.flatten.staging import Sink
from treespec_core.pipeline import PipelineBuilder, PipelineError, PipelineSpec, bind_params
from treespec_core.progress import Progress, no_progress
from treespec_core.sources.storage import is_url, refuse_credentials
from treespec_core.spec.document_schemas import load_document_schema
from treespec_core.spec.extensions import Extensions, with_class_fields
from treespec_core.spec.imports import import_object, source_texts
from treespec_core.spec.redactions import key_fingerprint
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import SpecLike, TreeSpec, as_spec
from treespec_core.spec.variables import fill_variables
from treespec_core.spec.zones import zone_fingerprint
from treespec_core.store.receipts import hash_of
from treespec_core.store.snapshots import Snapshot
from treespec_core.store.store import Folder, Store

READER_VERSION = 2
"""Raised when the same file and spec give other rows, so that stores flatten their files again."""

Source = str | PathLike[str] | Sequence[str | PathLike[str]]


@dataclass(frozen=True)
class PreparedJob:
    spec: TreeSpec
    plan_hash: str
    store: Store
    params: Mapping[str, Any] | None = None
    workers: int | None = 1
    progress: Progress = no_progress
    has_steps: bool = True
    """False for upkeep, which runs none of the steps and so leaves them with no result."""

    @classmethod
    def of(
        cls,
        spec: SpecLike,
        out: Folder,
        source: Source | None = None,
        params: Mapping[str, Any] | None = None,
        workers: int | None = 1,
        progress: Progress = no_progress,
    ) -> Self:
        """Reads the spec and the user's code, but no source file, and makes no store."""
        spec = prepare(spec, source)
        return cls(spec, plan_hash(spec), Store(out), params, workers, progress)

    @classmethod
    def for_upkeep(cls, store: Store, snapshot: Snapshot) -> Self:
        """Returns a job with the spec that the tables were made with."""
        return cls(snapshot.spec, snapshot.manifest.plan_hash, store, has_steps=False)

    def with_spec(self, spec: TreeSpec) -> Self:
        return replace(self, spec=spec, plan_hash=plan_hash(spec))

    def for_workers(self) -> Self:
        """Returns the job without the parts that may not be picklable."""
        return replace(self, params=None, progress=no_progress)

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.spec)

    @cached_property
    def patterns(self) -> list[str]:
        return patterns_of(self.spec)

    @cached_property
    def pipeline(self) -> PipelineSpec | None:
        """The pipeline that the spec names, checked against the spec's tables."""
        if (path := self.spec.pipeline) is None:
            for name in self.params or ():
                raise PipelineError(f"parameter {name!r} is given, but the spec has no pipeline")
            return None
        found = import_object(path, self.spec.folder)
        if not isinstance(found, PipelineSpec):
            hint = "; end it with .build()" if isinstance(found, PipelineBuilder) else ""
            kind = type(found).__name__
            raise PipelineError(f"pipeline: {path} is a {kind}, not a PipelineSpec{hint}")
        found.check_tables(self.schema.published_tables)
        return found

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """A value for each of the pipeline's parameters. Raises if one is missing or wrong."""
        return bind_params(self.pipeline.params, self.params) if self.pipeline else {}

    @property
    def runnable_steps(self) -> list[str]:
        """The steps that a version waits for: all, unless a parameter has no value."""
        if not (self.has_steps and (pipeline := self.pipeline)):
            return []
        has_values = len(bind_params(pipeline.params, self.params, partly=True)) == len(
            pipeline.params
        )
        return sorted(pipeline.steps) if has_values else []

    def flattener(self, sink: Sink, place: Place | None = None) -> Flattener:
        """Raises unless the user's code is still the code that went into the plan's hash."""
        extensions = Extensions.of(self.spec)
        meta = self.spec.meta
        has_outside_files = meta.hooks or meta.parser or meta.classes or meta.dtd or meta.validate_
        if has_outside_files and plan_hash(self.spec) != self.plan_hash:
            raise TreespecError(
                "the spec's own code, DTD or schema changed during the run; run again"
            )
        return Flattener(
            self.schema, extensions, sink, may_use_threads=self.workers != 1, place=place
        )


def prepare(spec: SpecLike, source: Source | None = None) -> TreeSpec:
    """Returns the spec with `source` in place of its own, and with its classes' fields."""
    spec = as_spec(spec)
    if source is not None:
        batching = spec.batching.model_copy(update={"source": absolute_patterns(source)})
        spec = spec.model_copy(update={"batching": batching})
    extensions = Extensions.of(spec)
    return spec if extensions.parser else with_class_fields(spec, extensions.classes)


def as_patterns(source: Source) -> list[str]:
    return list(map(str, [source] if isinstance(source, str | PathLike) else source))


def absolute_patterns(source: Source) -> list[str]:
    """Returns the globs and URLs of a source, with paths starting at the working folder."""
    patterns = [fill_variables(each, "source") for each in as_patterns(source)]
    return [each if is_url(each) else str(Path(each).expanduser().absolute()) for each in patterns]


def patterns_of(spec: TreeSpec) -> list[str]:
    if not (source := spec.batching.source):
        raise TreespecError(
            "there is nothing to read: give --source, or batching.source in the spec"
        )
    patterns = [fill_variables(each, "batching.source") for each in as_patterns(source)]
    for pattern in patterns:
        refuse_credentials(pattern)
    return patterns


def reading_of(spec: TreeSpec) -> list[object]:
    """Returns the parts of a spec that flattening depends on. The rest only affects combining."""
    for_combining: Any = {
        name: {
            "primary_key": True,
            "description": True,
            "was": True,
            "fields": {
                column: bool(field.compute)
                or {"description", "references", *["was"] * bool(field.path)}
                for column, field in (node.fields or {}).items()
            },
            "children": {"__all__": {"join_key", "table"}},
        }
        for name, node in spec.nodes.items()
    }
    sources = spec.batching.source_columns.items()
    return [
        *filter(None, [spec.batching.format]),
        spec.model_dump(
            mode="json",
            include={"meta", "nodes"},
            exclude={"meta": {"name", "propagate_keys", "redact_key"}, "nodes": for_combining},
            exclude_defaults=True,
        ),
        {name: column.path for name, column in sources if column.from_ == "attribute"},
    ]


def plan_hash(spec: TreeSpec) -> str:
    """Hashes all that flattening depends on, in the spec and outside it."""
    meta = spec.meta
    modules = filter(None, (meta.hooks, meta.parser, meta.classes))
    outside = [text for path in modules for text in source_texts(path, spec.folder)]
    outside += [external_subset(spec.dtd_path, False).encode()] if spec.dtd_path else []
    schemas = (load_document_schema(path, False) for path in spec.schema_paths)
    outside += [text for schema in schemas for text in schema.texts.values()]
    digests = list(map(xxh3_64_hexdigest, outside))
    digests += filter(None, [key_fingerprint(Schema(spec)) if meta.redact_key else ""])
    return hash_of(READER_VERSION, zone_fingerprint(meta.timezone), reading_of(spec), digests)
