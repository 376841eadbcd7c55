"""Measures Treespec beside its peers. The method: docs/performance.md."""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.commands import PROJECT, BenchmarkError, Cost
from benchmarks.jobs import ONLY_ONCE, ORDER, Jobs
from benchmarks.measures import Costs, measures
from benchmarks.page import table, write_page

FULL_MEGABYTES = 1000
PAGE = PROJECT / "docs" / "performance.md"


def main() -> int:
    options = _options()
    if not os.environ.get("TREESPEC_CORPUS"):
        print("Skipped: TREESPEC_CORPUS does not name a folder of public sample files.")
        return 0
    corpus = Path(os.environ["TREESPEC_CORPUS"]).resolve()
    with tempfile.TemporaryDirectory(prefix="treespec-bench-") as scratch:
        jobs = Jobs(corpus, Path(scratch), options.size * 1e6, options.peers.absolute())
        chosen = [
            measure
            for measure in measures(options.size, jobs.invoice_count)
            if not options.only or measure.name in options.only
        ]
        names = [name for name in ORDER if any(name in measure.jobs for measure in chosen)]
        costs = _measure(jobs, names, options.rounds)
        print(results := table(chosen, costs))
        if len(costs) < len(names):
            return 1
        if not options.only and (options.page or options.size == FULL_MEGABYTES):
            setting = f"{jobs.pages.size / 1e6:,.0f} MB of each format. Rounds: {options.rounds}"
            write_page(options.page or PAGE, results, _speeds(jobs, costs), setting)
    return 0


def _options() -> argparse.Namespace:
    rows = list(dict.fromkeys(measure.name for measure in measures(0, 0)))
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "--size",
        type=float,
        default=FULL_MEGABYTES,
        metavar="MB",
        help="of the tender pages and of the JSON",
    )
    add("--only", nargs="+", choices=rows, metavar="ROW", help=f"any of: {', '.join(rows)}")
    add("--rounds", type=int, default=3, help="how often each command runs; the median counts")
    add("--peers", type=Path, default=sys.executable, help="a Python with requirements.txt in it")
    add("--page", type=Path, help="the page to fill in; a full run fills in docs/performance.md")
    return parser.parse_args()


def _measure(jobs: Jobs, names: list[str], rounds: int) -> Costs:
    """The jobs take turns, so that a slow spell of the machine falls on all of them."""
    costs: dict[str, list[Cost]] = {name: [] for name in names}
    for turn in range(rounds):
        for name in [name for name in costs if not (turn and name in ONLY_ONCE)]:
            try:
                cost = getattr(jobs, name)()
            except BenchmarkError as error:
                print(f"{name}: {error}", file=sys.stderr)
                del costs[name]
                continue
            costs[name].append(cost)
            figures = f"{cost.cpu:7.2f} s CPU {cost.wall:7.2f} s wall {cost.megabytes:6.0f} MB"
            print(f"round {turn + 1}  {name:17}{figures}", file=sys.stderr)
    return {name: Cost(*map(median, zip(*each, strict=True))) for name, each in costs.items()}


def _speeds(jobs: Jobs, costs: Costs) -> dict[str, float]:
    bars = {
        "lxml, parsing XML only": ("lxml", jobs.pages.size),
        "xml2arrow with Polars, XML": ("xml2arrow", jobs.pages.size),
        "Treespec with dedup, XML": ("run", jobs.pages.size),
        "xmltodict with flatterer, XML": ("flatterer", jobs.fifth.size),
        "xmltodict with dlt, XML": ("dlt", jobs.fifth.size),
        "Treespec with dedup, JSON": ("json_run", jobs.releases.size),
        "flatterer, JSON": ("json_flatterer", jobs.releases.size),
        "DuckDB, JSON": ("json_duckdb", jobs.releases.size),
        "dlt, JSON": ("json_dlt", jobs.fifth_of_releases.size),
    }
    return {label: size / 1e6 / costs[job].cpu for label, (job, size) in bars.items()}


if __name__ == "__main__":
    sys.exit(main())
