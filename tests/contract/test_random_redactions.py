"""Whatever the spec, a hashed column holds only hashes, and what is left still rebuilds."""

import re
from random import Random

import polars as pl
import pytest

from tests.contract.orders import KEY
from tests.flatten.random_cases import random_json, random_spec, random_xml
from tests.workbench import canonical
from treespec_core import SpecError, TreeSpec
from treespec_core.flatten.flattener import Flattener
from treespec_core.operations.built_documents import staged_documents
from treespec_core.operations.in_memory import MemoryRows
from treespec_core.sources.storage import local_file
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.schema import Schema

REMOVED = ["a/b", "c", "b[@k='1']", "a[2]/@k", "b/*", "a[last()]", "@n"]


def with_redactions(spec, random):
    while True:
        try:
            return redacted_once(spec, random)
        except SpecError as error:
            if "which redaction changes" not in str(error):
                raise


def redacted_once(spec, random):
    data = spec.to_dict()
    fields = (f for node in data["nodes"].values() for f in node.get("fields", {}).values())
    for field in fields:
        if (
            "()" not in field.get("path", "")[-2:]
            and "default" not in field
            and random.random() < 0.4
        ):
            field["redact"] = random.choice(["hash", "hash", "drop"])
    data["meta"] |= {"redact_key": KEY, "redact": random.sample(REMOVED, random.randint(0, 1))}
    return TreeSpec.from_dict(data | {"meta": data["meta"] | {"unmapped": "keep"}})


def flattened(spec, file, chunk_size):
    rows, tables = MemoryRows(), {}

    def keep(table, frame):
        rows.add(table, frame)
        tables[table] = frame

    flattener = Flattener(Schema(spec), Extensions.of(spec), keep, chunk_size=chunk_size)
    return *flattener.flatten([file]), rows, tables


def cells_of(tables, table, column):
    rows = tables.get(table, pl.DataFrame())
    return rows[column].drop_nulls().to_list() if column in rows else []


@pytest.mark.parametrize("chunk_size", [1, 9, 2**16])
@pytest.mark.parametrize("aside", ["<!-- a note -->", "<secret><x>1</x></secret>"])
def test_an_open_node_takes_the_text_of_what_ends_as_a_leaf(tmp_path, aside, chunk_size):
    children = {"more": {"node": "r", "path": "b/more", "cardinality": "many"}}
    meta = {"name": "t", "root_element": "r", "redact": ["b/secret"] * ("secret" in aside)}
    spec = TreeSpec.from_dict({"meta": meta, "nodes": {"r": {"table": "r", "children": children}}})
    (path := tmp_path / "a.xml").write_text(f"<r><b>one{aside * 9} two</b></r>")
    *_, tables = flattened(spec, local_file(path, "a.xml"), chunk_size)
    assert (cells_of(tables, "r", ". b"), list(tables)) == (["one two"], ["r"])


@pytest.mark.parametrize("chunk_size", [1, 9, 2**16])
def test_what_is_removed_does_not_count_as_a_match(tmp_path, chunk_size):
    meta = {"name": "t", "root_element": "r", "redact": ["b"]}
    spec = TreeSpec.from_dict({"meta": meta, "nodes": {"r": {"table": "r", "fields": {"b": "b"}}}})
    (path := tmp_path / "a.xml").write_text(f"<r><other/><b>{'secret' * 9}</b></r>")
    result, *_ = flattened(spec, local_file(path, "a.xml"), chunk_size)
    assert result.failure.matches_nothing


@pytest.mark.parametrize("seed", range(30))
def test_random_specs_and_documents(tmp_path, seed):
    random = Random(seed)
    spec, is_json = with_redactions(random_spec(random), random), seed % 3 == 0
    (path := tmp_path / "a").write_bytes(
        random_json(random, False) if is_json else random_xml(random)
    )
    file = local_file(path, "a.json" if is_json else "a.xml")
    result, rows, tables = flattened(spec, file, 2**16)
    again, _, in_chunks = flattened(spec, file, random.choice([1, 9, 40]))
    assert result.failure == again.failure
    if result.failure:
        assert result.failure.matches_nothing, result.failure
        return
    assert tables.keys() == in_chunks.keys()
    assert [name for name in tables if not tables[name].equals(in_chunks[name])] == []
    for table in Schema(spec).tables.values():
        for name, action in table.redacted.items():
            cells = cells_of(tables, table.name, name)
            allowed = r"[0-9a-f]{64}|\s*" if action == "hash" else "(?!)"
            assert [each for each in cells if not re.fullmatch(allowed, each)] == []
    [built] = staged_documents(spec, [result], rows.scan)
    assert built.error is None
    canonical(b"".join(built.chunks))
