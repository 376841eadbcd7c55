"""Whatever the spec, a hashed column holds only hashes, and what is left still rebuilds."""

import re
from random import Random

import polars as pl
import pytest

from tests.contract.orders import KEY
from tests.flatten.random_cases import random_json, random_spec, random_xml
from tests.workbench import canonical
from treespec_core import TreeSpec
from treespec_core.flatten.flattener import Flattener
from treespec_core.operations.built_documents import staged_documents
from treespec_core.operations.in_memory import MemoryRows
from treespec_core.sources.storage import local_file
from treespec_core.spec.extensions import Extensions
from treespec_core.spec.schema import Schema

REMOVED = ["a/b", "c", "b[@k='1']", "a[2]/@k", "b/*", "a[last()]", "@n"]


def with_redactions(spec, random):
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


@pytest.mark.parametrize("seed", range(30))
def test_random_specs_and_documents(tmp_path, seed):
    random = Random(seed)
    spec, is_json = with_redactions(random_spec(random), random), seed % 3 == 0
    (path := tmp_path / "a").write_bytes(
        random_json(random, False) if is_json else random_xml(random)
    )
    file = local_file(path, "a.json" if is_json else "a.xml")
    result, rows, tables = flattened(spec, file, 2**16)
    if result.failure:
        assert result.failure.matches_nothing, result.failure
        return
    *_, in_chunks = flattened(spec, file, random.choice([1, 9, 40]))
    for table in Schema(spec).tables.values():
        for name, action in table.redacted.items():
            cells, again = (cells_of(each, table.name, name) for each in (tables, in_chunks))
            allowed = r"[0-9a-f]{64}|\s*" if action == "hash" else "(?!)"
            assert [each for each in cells if not re.fullmatch(allowed, each)] == []
            assert cells == again
    [built] = staged_documents(spec, [result], rows.scan)
    assert built.error is None
    canonical(b"".join(built.chunks))
