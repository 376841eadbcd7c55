"""Reads the code lists that a spec names."""

import csv
import io
from dataclasses import astuple

import polars as pl

from treespec_core.errors import SourceError, SpecError, TreespecError, suggest
from treespec_core.operations.in_memory import combined_in_memory, no_files
from treespec_core.operations.job import plan_hash, prepare
from treespec_core.sources.finding import find_sources
from treespec_core.sources.opening import Opener
from treespec_core.sources.source_file import SourceFile
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.models import CodeList
from treespec_core.spec.schema import Schema
from treespec_core.spec.tree_spec import TreeSpec


def code_list_versions(spec: TreeSpec) -> list[object]:
    """Returns a value that changes when a list or its spec does, without reading the lists."""
    return [
        [
            [astuple(file) for file in _files(spec, name)],
            code_list.spec and _version(prepare(spec.folder / code_list.spec)),
        ]
        for name, code_list in spec.code_lists.items()
    ]


def _version(reader: TreeSpec) -> list[object]:
    return [reader.to_dict(), plan_hash(reader)]


def read_code_list(spec: TreeSpec, name: str) -> pl.DataFrame:
    code_list = spec.code_lists[name]
    try:
        if code_list.spec:
            return _through_spec(spec, code_list, prepare(spec.folder / code_list.spec))
        return pl.concat([_csv(file, code_list) for file in _files(spec, name)], how="diagonal")
    except TreespecError as error:
        raise SpecError(f"code_lists.{name}: {error}") from None


def _files(spec: TreeSpec, name: str) -> list[SourceFile]:
    source = spec.code_lists[name].source
    if not (files := find_sources([source], spec.folder).files):
        raise SpecError(f"code_lists.{name}: {no_files([source])}")
    return files


def _through_spec(spec: TreeSpec, code_list: CodeList, reader: TreeSpec) -> pl.DataFrame:
    combined = combined_in_memory(
        Schema(reader), Extensions.of(reader), [code_list.source], spec.folder
    )
    columns = {
        table: [column.name for column in info.columns]
        for table, info in combined.catalog.items()
        if info.kind == "node"
    }
    with_key = [table for table, names in columns.items() if code_list.key in names]
    table = code_list.table or (with_key[0] if len(with_key) == 1 else "")
    if table not in columns:
        raise SpecError(
            f"say which `table` of {code_list.spec} is the list{suggest(table, columns)}"
        )
    return combined.tables[table].select(columns[table]).collect()


def _csv(file: SourceFile, code_list: CodeList) -> pl.DataFrame:
    """Reads a CSV file as text throughout, so that a code keeps its leading zeros."""
    with Opener() as opener, opener.open(file) as content:
        try:
            text = content.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise SourceError(
                "the text is not UTF-8; save it as CSV UTF-8", file=file.key
            ) from None
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=code_list.separator)
    lines = ((reader.line_num, [value.strip() or None for value in row]) for row in reader)
    rows = [(line, row) for line, row in lines if any(row)]
    header = [name or "" for name in rows[0][1]] if rows else []
    if code_list.key not in header:
        raise SourceError(
            f"the first row must name the columns, {code_list.key!r} among them, but is {header}; "
            "check `key` and `separator`",
            file=file.key,
        )
    named = {name: index for index, name in enumerate(header) if name}
    if len(named) < sum(map(bool, header)):
        raise SourceError("two columns have one name; rename one", rows[0][0], file.key)
    for line, row in rows[1:]:
        if any(value for index, value in enumerate(row) if index not in named.values()):
            raise SourceError(
                "a value is in a column with no name; quote or remove it", line, file.key
            )
    columns = {
        n: [row[i] if i < len(row) else None for _, row in rows[1:]] for n, i in named.items()
    }
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
