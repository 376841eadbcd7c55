"""The targets, each worked out from the costs of a few jobs."""

import subprocess
import sys
from collections.abc import Callable
from typing import Literal, NamedTuple

from benchmarks.commands import TREESPEC, Cost

Costs = dict[str, Cost]


class Outcome(NamedTuple):
    figure: str
    is_met: bool


class Target(NamedTuple):
    name: str
    measure: str
    goal: str
    jobs: tuple[str, ...]
    judge: Callable[[Costs], Outcome]


def _ratio(
    name: str,
    measure: str,
    jobs: tuple[str, str],
    bound: Literal["at most", "at least"],
    limit: float,
    of: str = "cpu",
    form: Callable[[float], str] = "{:.3g} times".format,
) -> Target:
    def judge(costs: Costs) -> Outcome:
        ratio = getattr(costs[jobs[0]], of) / getattr(costs[jobs[1]], of)
        return Outcome(form(ratio), ratio <= limit if bound == "at most" else ratio >= limit)

    return Target(name, measure, f"{bound} {form(limit)}", jobs, judge)


def _peak(costs: Costs) -> Outcome:
    megabytes = costs["large_file"].megabytes
    return Outcome(f"{megabytes:.0f} MB", megabytes < 1000)


def _help_imports(_: Costs) -> Outcome:
    command = [sys.executable, "-X", "importtime", *TREESPEC[1:], "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    heavy = sorted(modules & {"polars", "dagster"})
    return Outcome(" and ".join(heavy) or "neither", not heavy)


def targets(megabytes: float, invoices: int) -> list[Target]:
    fifth, tenth, double = (f"{megabytes * share:,.0f} MB" for share in (0.2, 0.1, 2))
    share = "{:.1%}".format
    # fmt: off
    return [
        _ratio("lxml", "Time, against a bare lxml parse", ("run", "lxml"), "at most", 2),
        _ratio("dlt", f"Speed, against xmltodict with dlt (first {fifth})",
               ("dlt", "run_fifth"), "at least", 8),
        _ratio("flatterer", f"Speed, against xmltodict with flatterer (first {fifth})",
               ("flatterer", "run_fifth"), "at least", 3),
        _ratio("xml2arrow", "Speed, against xml2arrow with Polars",
               ("xml2arrow", "run"), "at least", 0.5),
        _ratio("workers", "Speed of two workers, against one (wall time)",
               ("run", "two_workers"), "at least", 1.7, of="wall"),
        _ratio("invoices", f"Time for {invoices:,} invoice files, against the same in 20 files",
               ("single_invoices", "bundled_invoices"), "at most", 2),
        _ratio("scale", f"Time, against that for the first {tenth}",
               ("run", "run_tenth"), "at most", 11),
        _ratio("memory", f"Peak memory for one file of {double}, against one of {fifth}",
               ("large_file", "small_file"), "at most", 1.5, of="megabytes"),
        Target("memory", f"Peak memory for one file of {double}", "under 1,000 MB",
               ("large_file",), _peak),
        _ratio("update", "Time with one new file, of the first run's",
               ("one_new_file", "run"), "at most", 0.2, form=share),
        _ratio("update", "Time with no new file, of the first run's",
               ("no_new_file", "run"), "at most", 0.05, form=share),
        _ratio("rebuild", "Time to `rebuild` everything, against the run",
               ("rebuild", "run"), "at most", 4),
        Target("help", "Which of Polars and Dagster `treespec --help` imports", "neither",
               (), _help_imports),
    ]
    # fmt: on
