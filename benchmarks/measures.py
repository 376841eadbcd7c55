"""The figures that are reported, each worked out from the costs of a few jobs."""

import subprocess
import sys
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.commands import TREESPEC, Cost

Costs = dict[str, Cost]


class Measure(NamedTuple):
    name: str
    label: str
    jobs: tuple[str, ...]
    figure: Callable[[Costs], str]


def _ratio(
    name: str, label: str, over: str, under: str, of: str = "cpu", form: str = "{:.3g} times"
) -> Measure:
    def figure(costs: Costs) -> str:
        return form.format(getattr(costs[over], of) / getattr(costs[under], of))

    return Measure(name, label, (over, under), figure)


def _help_imports(_: Costs) -> str:
    command = [sys.executable, "-X", "importtime", *TREESPEC[1:], "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    return " and ".join(sorted(modules & {"polars", "dagster"})) or "neither"


def _verify_memory(costs: Costs) -> str:
    large, small = (costs[f"verify_{each}_file"].megabytes for each in ("large", "small"))
    return f"{large / small:.3g} times: {large:.0f} MB"


def measures(megabytes: float, invoices: int) -> list[Measure]:
    fifth, tenth, double = (f"{megabytes * share:,.0f} MB" for share in (0.2, 0.1, 2))
    # fmt: off
    return [
        _ratio("lxml", "XML: time, against a bare lxml parse", "run", "lxml"),
        _ratio("xml2arrow", "XML: speed, against xml2arrow with Polars", "xml2arrow", "run"),
        _ratio("dlt", f"XML: speed, against xmltodict with dlt ({fifth})", "dlt", "run_fifth"),
        _ratio("flatterer", f"XML: speed, against xmltodict with flatterer ({fifth})",
               "flatterer", "run_fifth"),
        _ratio("release", "JSON: speed, against Treespec 0.1.0", "json_release", "json_run"),
        _ratio("json", "JSON: speed, against flatterer", "json_flatterer", "json_run"),
        _ratio("json", "JSON: speed, against DuckDB", "json_duckdb", "json_run"),
        _ratio("json", f"JSON: speed, against dlt ({fifth})", "json_dlt", "json_fifth"),
        _ratio("inference", "Time with no spec, against that with the inferred spec",
               "no_spec", "inferred_spec"),
        _ratio("workers", "Speed of two workers, against one: XML pages (wall time)",
               "run", "two_workers", of="wall"),
        _ratio("lines", "Speed of two workers, against one: one JSON Lines file (wall time)",
               "lines_one_worker", "lines_two_workers", of="wall"),
        _ratio("invoices", f"Time for {invoices:,} invoice files, against the same in 20 files",
               "single_invoices", "bundled_invoices"),
        _ratio("scale", f"Time, against that for the first {tenth}", "run", "run_tenth"),
        _ratio("memory", f"Peak memory for one file of {double}, against one of {fifth}",
               "large_file", "small_file", of="megabytes"),
        Measure("memory", f"Peak memory for one file of {double}", ("large_file",),
                lambda costs: f"{costs['large_file'].megabytes:.0f} MB"),
        Measure("memory", f"Peak memory of `verify` for that file, against one of {fifth}",
                ("small_file", "verify_small_file", "large_file", "verify_large_file"),
                _verify_memory),
        _ratio("update", "Time with one new file, of the first run's",
               "one_new_file", "run", form="{:.1%}"),
        _ratio("update", "Time with no new file, of the first run's",
               "no_new_file", "run", form="{:.1%}"),
        _ratio("rebuild", "Time to `rebuild` everything, against the run", "rebuild", "run"),
        Measure("help", "Which of Polars and Dagster `treespec --help` imports", (), _help_imports),
    ]
    # fmt: on
