"""From a spec as the user gave it to the one that operations work with."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from treespec_core.errors import TreespecError
from treespec_core.flatten.dtd import external_subset
from treespec_core.sources.storage import is_url, refuse_credentials
from treespec_core.spec.extensions import Extensions, with_class_fields
from treespec_core.spec.imports import source_texts
from treespec_core.spec.tree_spec import SpecLike, TreeSpec, as_spec
from treespec_core.spec.zones import zone_fingerprint

READER_VERSION = 2
"""Raised when the same file and spec give other rows, so that stores flatten their files again."""

Source = str | PathLike[str] | Sequence[str | PathLike[str]]


def prepare(spec: SpecLike, source: Source | None = None) -> TreeSpec:
    """`source` starts at the working folder and replaces the spec's own."""
    spec = as_spec(spec)
    if source is not None:
        batching = spec.batching.model_copy(update={"source": absolute_patterns(source)})
        spec = spec.model_copy(update={"batching": batching})
    extensions = Extensions.of(spec)
    return spec if extensions.parser else with_class_fields(spec, extensions.classes)


def absolute_patterns(source: Source) -> list[str]:
    patterns = map(str, [source] if isinstance(source, str | PathLike) else source)
    return [each if is_url(each) else str(Path(each).expanduser().absolute()) for each in patterns]


def patterns_of(spec: TreeSpec) -> list[str]:
    if not (source := spec.batching.source):
        raise TreespecError(
            "there is nothing to read: give --source, or batching.source in the spec"
        )
    patterns = [source] if isinstance(source, str) else source
    for pattern in patterns:
        refuse_credentials(pattern)
    return patterns


def plan_hash(spec: TreeSpec) -> str:
    """Of all that flattening depends on. Keys, joins and dedup rules only affect combining."""
    meta = spec.meta
    for_combining: Any = {"primary_key": True, "children": {"__all__": {"join_key", "table"}}}
    sources = spec.batching.source_columns.items()
    modules = filter(None, (meta.hooks, meta.parser, meta.classes))
    outside = [text for path in modules for text in source_texts(path, spec.folder)]
    outside += [external_subset(spec.dtd_path, False).encode()] if spec.dtd_path else []
    return hash_of(
        READER_VERSION,
        zone_fingerprint(meta.timezone),
        spec.model_dump(
            mode="json",
            include={"meta", "nodes"},
            exclude={"meta": {"name", "propagate_keys"}, "nodes": {"__all__": for_combining}},
            exclude_defaults=True,
        ),
        {name: column.path for name, column in sources if column.from_ == "attribute"},
        list(map(xxh3_64_hexdigest, outside)),
    )


def extensions_for(spec: TreeSpec, plan: str) -> Extensions:
    """The user's code, which must be the code that went into the plan's hash."""
    extensions = Extensions.of(spec)
    if plan_hash(spec) != plan:
        raise TreespecError("the spec's own code or its DTD changed during the run; run again")
    return extensions


def hash_of(*values: Any) -> str:
    return xxh3_64_hexdigest(json.dumps(values).encode())
