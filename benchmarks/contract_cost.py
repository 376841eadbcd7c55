"""What 20 field rules, and redaction, add to a first run over tender pages.

    TREESPEC_CORPUS=... python -m benchmarks.contract_cost [--megabytes N] [--rounds N]

The rules are four of each kind, on the columns with the most values, and all rows pass them. Each
spec is run as a whole command with one thread, in turns, and its least CPU time counts.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from benchmarks.commands import TREESPEC, cost_of, expect
from benchmarks.tenders import Tenders
from treespec_core import open_store

MOST_ADDED = 0.1
OF_EACH_KIND = 4

Spec = dict[str, Any]
Columns = list[tuple[str, pl.Series]]


def _is_text(values: pl.Series) -> bool:
    return values.dtype == pl.String


def _is_ordered(values: pl.Series) -> bool:
    return values.dtype.is_numeric() or values.dtype == pl.Date


RULES: dict[str, tuple[Callable[[pl.Series], bool], Callable[[pl.Series], object]]] = {
    "required": (lambda v: _is_text(v) and not v.has_nulls() and "" not in v, lambda v: True),
    "one_of": (lambda v: _is_text(v) and v.n_unique() < 200, lambda v: [*v.drop_nulls().unique()]),
    "pattern": (_is_text, lambda v: r"(?s)(\S.*)?"),
    "min": (_is_ordered, lambda v: str(v.min())),
    "max": (_is_ordered, lambda v: str(v.max())),
}


def field_of(spec: Spec, table: str, column: str) -> dict[str, Any]:
    [fields] = (node["fields"] for node in spec["nodes"].values() if node["table"] == table)
    if not isinstance(fields[column], dict):
        fields[column] = {"path": fields[column]}
    found: dict[str, Any] = fields[column]
    return found


def fullest_columns(spec: Spec, out: Path) -> Columns:
    """`out` was made without dedup, so it has every value that a rule will see."""
    tables = open_store(out).tables()
    found = [
        (node["table"], values)
        for node in spec["nodes"].values()
        for values in tables[node["table"]].select(*node["fields"]).collect()
    ]
    return sorted(found, key=lambda each: -each[1].count())


def with_rules(spec: Spec, columns: Columns, mode: str) -> Spec:
    spec = deepcopy(spec)
    spec["meta"]["broken_rules"] = mode
    for key, (suits, setting) in RULES.items():
        chosen = [(table, values) for table, values in columns if suits(values)][:OF_EACH_KIND]
        expect(f"columns for {key}", len(chosen), OF_EACH_KIND)
        for table, values in chosen:
            field_of(spec, table, values.name)[key] = setting(values)
    return spec


def with_hashes(spec: Spec, columns: Columns) -> Spec:
    spec = deepcopy(spec)
    spec["meta"]["redact_key"] = "a key for the benchmark"
    for table, values in [each for each in columns if _is_text(each[1])][:3]:
        field_of(spec, table, values.name)["redact"] = "hash"
    return spec


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=300)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        tenders = Tenders(Path(os.environ["TREESPEC_CORPUS"]), folder := Path(name))
        pages, out = tenders.in_pages("pages", options.megabytes * 1e6), folder / "out"

        def seconds(spec: Spec, source: Path) -> float:
            shutil.rmtree(out, ignore_errors=True)
            (path := folder / "spec.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
            run = "run", path, "--source", source, "--out", out, "--workers", 1
            return cost_of(*TREESPEC, *run).cpu

        plain = yaml.safe_load(tenders.spec.read_text())
        seconds(plain | {"batching": {}}, folder / "sample")
        columns = fullest_columns(plain, out)
        specs = {
            "no rules": plain,
            "20 rules": with_rules(plain, columns, "fail"),
            "20 rules, under quarantine": with_rules(plain, columns, "quarantine"),
            "the 3 fullest texts hashed": with_hashes(plain, columns),
        }
        times: dict[str, list[float]] = {label: [] for label in specs}
        for label, spec in [*specs.items()] * options.rounds:
            times[label].append(seconds(spec, pages.folder))
            expect("tenders", open_store(out).catalog["tenders"].rows, pages.live_tenders)
    added = {label: min(each) / min(times["no rules"]) - 1 for label, each in times.items()}
    for label, share in added.items():
        print(f"{label}: {min(times[label]):.2f} s, {share:+.1%}")
    return any(share > MOST_ADDED for label, share in added.items() if "20 rules" in label)


if __name__ == "__main__":
    sys.exit(main())
