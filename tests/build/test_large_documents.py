"""A document that is written while its rows are read is the one that is written at once."""

import json
import os
import re
from random import Random

import pytest

from tests.flatten.random_cases import random_json, random_spec, random_xml
from tests.workbench import Workbench, canonical, many, records_spec, spec_of
from treespec_core import verify
from treespec_core.operations import built_documents

SEEDS = range(int(os.environ.get("TREESPEC_FUZZ_SEEDS", 2)) * 2)


@pytest.fixture
def in_windows_of(monkeypatch):
    def choose(size):
        monkeypatch.setattr(built_documents, "LARGE_BYTES", 0)
        monkeypatch.setattr(built_documents, "WINDOW_BYTES", size)

    return choose


@pytest.mark.parametrize("seed", SEEDS)
def test_random_documents(bench, in_windows_of, seed):
    random = Random(seed)
    files = {
        "a.xml": re.sub(b"<!ATTLIST.*?>", b"", random_xml(random)),
        "b.json": random_json(random, False),
        "c.jsonl": random_json(random, True),
    }
    bench.run(random_spec(random), files)
    whole = bench.rebuilt(original=True)
    in_windows_of(random.choice([150, 700]))
    assert bench.rebuilt(original=True) == whole
    assert not bench.build_failures


def orders(version, count):
    return [
        {"id": n % 7, "lines": [{"id": version + m, "tags": ["x", "y"][:m]} for m in range(n % 3)]}
        for n in range(version, version + count)
    ]


def as_xml(name, value):
    if isinstance(value, list):
        return "".join(as_xml(name, item) for item in value)
    members = "".join(map(as_xml, value, value.values())) if isinstance(value, dict) else value
    return f"\n<{name}>{members}</{name}>"


@pytest.mark.parametrize("suffix", ["xml", "json"])
@pytest.mark.parametrize("rule", [{"cascade": True}, {"cascade": True, "children": "replace"}, {}])
def test_trees_whose_rows_dedup_removed_or_moved(tmp_path, in_windows_of, suffix, rule):
    nodes = {
        "r": {"fields": {}, "children": {"o": many("o", "body/o")}},
        "o": {"fields": {"id": "id"}, "children": {"lines": many("lines")}},
        "lines": {"fields": {"id": "id"}, "children": {"tags": many("tags")}},
        "tags": {"fields": {"tag": "."}},
    }
    dedup = {"table": "o", "key": ["id"], "strategy": "last_wins", **rule}
    spec = spec_of(
        {n: {"table": n, **node} for n, node in nodes.items()}, batching={"dedup": dedup}
    )
    write = json.dumps if suffix == "json" else lambda value: as_xml("r", value)
    files = {
        f"{n}.{suffix}": write({"from": n, "body": {"o": orders(n, count), "end": [1]}})
        for n, count in ((0, 9), (10, 8), (20, 4))
    }
    bench = Workbench(tmp_path)
    bench.run(spec, files)
    whole = bench.rebuilt()
    in_windows_of(60)
    assert bench.rebuilt() == whole
    assert bench.run(spec, trees=True).trees_built == 3
    assert (bench.out / "trees" / f"20.{suffix}").read_text() == whole[f"20.{suffix}"]


def test_verify_finds_a_change_and_a_vanished_file_follows_a_new_spec(bench, in_windows_of):
    in_windows_of(500)
    records = "".join(f"\n<o><n>{n}</n></o>" for n in range(100))
    text = f'<!DOCTYPE r [<!ATTLIST o kind CDATA "plain">]>\n\n<r>{records}</r>'
    bench.run(records_spec({"n": "n"}), {"a.xml": text, "b.xml": "<r><o/></r>"})
    assert verify(bench.out).same == 2
    with_defaults = f"<r>{records}</r>".replace("<o>", '<o kind="plain">')
    assert canonical(bench.rebuilt()["a.xml"]) == canonical(with_defaults)
    bench.write(text.replace(">77<", ">78<"))
    assert verify(bench.out).different["a.xml"].line == 81
    (bench.inbox / "a.xml").unlink()
    bench.run(records_spec({"number": "n"}))
    assert bench.rows("o", "number", "_line")[:100] == [(str(n), n + 4) for n in range(100)]
