"""Any amount of Open Contracting releases as JSON Lines, and what they are known to hold."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path

import yaml

from benchmarks.commands import TREESPEC, cost_of

COUNTED_MEMBERS = ("ocid", "legalName", "quantity", "documentType")
"""Values from many tables. A peer must have written every one of them."""
FILE_BYTES = 3e6


@dataclass
class Releases:
    """Files in a folder, and an account of them that owes nothing to the tools that read them."""

    folder: Path
    size: int = 0
    values: Counter[str] = field(default_factory=Counter)
    ids: set[str] = field(default_factory=set)


class Contracting:
    def __init__(self, corpus: Path, scratch: Path) -> None:
        self._scratch = scratch
        packages = (json.loads(path.read_bytes()) for path in sorted(corpus.glob("ocds/*.json")))
        self._originals = [release for each in packages for release in each["releases"]]

    def in_files(self, name: str, size: float, file_bytes: float = FILE_BYTES) -> Releases:
        """Nine ids in ten are fresh. The tenth is that of the release before."""
        releases, numbers = Releases(self._scratch / name), count()
        releases.folder.mkdir()
        for part in count():
            if releases.size >= size:
                break
            with (releases.folder / f"{part:06}.jsonl").open("wb") as file:
                while file.tell() < file_bytes and releases.size < size:
                    file.write(self._line(next(numbers), releases))
        return releases

    def _line(self, number: int, releases: Releases) -> bytes:
        key = number - (number % 10 == 9)
        release = self._originals[number % len(self._originals)]
        release = release | {"ocid": f"ocds-213czf-{key // 6}", "id": f"release-{key}"}
        line = json.dumps(release, separators=(",", ":"), ensure_ascii=False).encode() + b"\n"
        releases.size += len(line)
        releases.ids.add(release["id"])
        releases.values.update({n: line.count(f'"{n}":'.encode()) for n in COUNTED_MEMBERS})
        return line

    @cached_property
    def spec(self) -> Path:
        """Inferred, with dedup added. A value that it did not map would fail the run."""
        return self.spec_from(TREESPEC, "contracting")

    def spec_from(self, treespec: tuple[object, ...], name: str) -> Path:
        sample, path = self.in_files(f"{name}-sample", 1e6), self._scratch / f"{name}.yaml"
        cost_of(*treespec, "infer", sample.folder, "-o", path)
        spec = yaml.safe_load(path.read_text())
        spec["nodes"][spec["meta"]["root_element"]]["table"] = "releases"
        spec["meta"]["unmapped"] = "error"
        spec["batching"]["dedup"] = {
            "table": "releases",
            "key": ["id"],
            "strategy": "last_wins",
            "order_by": ["date"],
            "cascade": True,
            "children": "replace",
        }
        path.write_text(yaml.safe_dump(spec, sort_keys=False))
        return path
