"""The results as a table and a chart, and their place in the manual."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from benchmarks.measures import Costs, Measure

_RESULTS = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)
_LABELS_WIDTH, _LONGEST_BAR, _ROW_HEIGHT = 290, 380, 30


def table(measures: list[Measure], costs: Costs) -> str:
    lines = ["| Measure | Result |", "|---|---|"]
    for each in measures:
        is_measured = all(job in costs for job in each.jobs)
        lines.append(f"| {each.label} | {each.figure(costs) if is_measured else 'failed'} |")
    return "\n".join(lines)


def write_page(page: Path, results: str, speeds: dict[str, float], setting: str) -> None:
    """`speeds` has each tool's MB for a second of CPU time."""
    chart = page.with_suffix(".svg")
    chart.write_text(_chart(speeds))
    libraries = ", ".join(f"{name} {version(name)}" for name in ("lxml", "polars"))
    parts = [
        f"![MB of source for each second of CPU time, by tool]({chart.name})",
        results,
        f"Measured on {setting}.\nMachine: {os.cpu_count()} cores of {_processor()}, "
        f"{platform.system()}, Python {platform.python_version()}, {libraries}.\n",
    ]
    page.write_text(_RESULTS.sub(lambda _: "\n\n".join(parts), page.read_text()))


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    return name[1] if name else platform.machine()


def _chart(speeds: dict[str, float]) -> str:
    width, height = _LABELS_WIDTH + _LONGEST_BAR + 60, _ROW_HEIGHT * (len(speeds) + 2)
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="14" fill="#222">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        '<text x="12" y="26" font-weight="bold">'
        "MB of source for each second of CPU time (more is faster)</text>",
    ]
    for row, (label, speed) in enumerate(sorted(speeds.items(), key=lambda each: -each[1])):
        top, length = 45 + row * _ROW_HEIGHT, round(_LONGEST_BAR * speed / max(speeds.values()))
        colour = "#1f6fb2" if label.startswith("Treespec") else "#a9b1b9"
        shapes += [
            f'<text x="{_LABELS_WIDTH - 10}" y="{top + 15}" text-anchor="end">{label}</text>',
            f'<rect x="{_LABELS_WIDTH}" y="{top}" width="{length}" height="20" fill="{colour}"/>',
            f'<text x="{_LABELS_WIDTH + length + 8}" y="{top + 15}">{speed:.3g}</text>',
        ]
    return "\n".join([*shapes, "</svg>\n"])
