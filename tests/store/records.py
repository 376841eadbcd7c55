"""Records with a row below each, and ways to look at a store of them."""

import gzip
import io

import polars as pl

from tests.workbench import files_in, many, records_spec
from treespec_core import TreeSpec, open_store

RULE = {"table": "o", "key": "id", "strategy": "last_wins", "cascade": True}
LINES = {"children": {"n": many("n")}, "nodes": {"n": {"table": "n", "fields": {"text": "."}}}}
SPEC = records_spec({"id": "@id", "v": "@v"}, batching={"dedup": RULE}, **LINES)


def record(id, v):
    return f'<r><o id="{id}" v="{v}"><n>{id}{v}</n></o></r>'


def with_sections(spec=SPEC, folder=".", **sections):
    return TreeSpec.from_dict(spec.to_dict() | sections, folder)


def contents(out, version=None):
    tables = open_store(out, version).tables()
    return {name: frame.collect().rows() for name, frame in tables.items()}


def exported(out):
    tables = {path.stem: pl.read_parquet(path) for path in (out / "tables").iterdir()}
    return {name: rows.rows() for name, rows in tables.items() if name[0] != "_" or rows.height}


def applied(tables, changes):
    """Returns, by table and key, the rows that come of applying the changes to the tables."""
    result = {name: {row["_key"]: row for row in rows.to_dicts()} for name, rows in tables.items()}
    for name, rows in changes.items():
        table = result.setdefault(name, {})
        for row in rows.collect().to_dicts():
            change, key = row.pop("_change"), row["_key"]
            assert (key in table) == (change != "insert")
            if change == "delete":
                del table[key]
            else:
                table[key] = row
    filled = {
        name: {key: {c: v for c, v in row.items() if v is not None} for key, row in rows.items()}
        for name, rows in result.items()
    }
    return {name: rows for name, rows in filled.items() if rows}


def holding(text, files):
    """Returns the names of the files that have the text, once they are unpacked."""
    files = files if isinstance(files, dict) else files_in(files)
    return [name for name, data in files.items() if text.encode() in _unpacked(data)]


def _unpacked(data):
    if data.startswith(b"\x1f\x8b"):
        return gzip.decompress(data)
    if data.startswith(b"PAR1"):
        return data + repr(pl.read_parquet(io.BytesIO(data)).rows()).encode()
    return data
