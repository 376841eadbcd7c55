"""Any amount of tender pages, made from the corpus's, and what they are known to hold."""

import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import count
from pathlib import Path
from zlib import crc32

import yaml
from lxml import etree

from benchmarks.commands import TREESPEC, cost_of

_ID = re.compile(rb'(<entry>\s*<id>|deleted-entry ref=")([^<"]+)')
_FIRST_RECORD = re.compile(rb"<entry>|<\w+:deleted-entry")
_ENTRY = re.compile(rb"<entry>\s*<id>([^<]+)<.*?<updated>([^<]+)<", re.DOTALL)
_DELETION = re.compile(rb'deleted-entry ref="([^"]+)" when="([^"]+)"')
_END = b"</feed>"

COUNTED = ("ContractFolderID", "ItemClassificationCode", "ResultCode", "IssueDate")
"""Values from four tables, at four depths. A peer must have written every one of them."""


@dataclass
class Pages:
    """Files in a folder, and an account of them that owes nothing to the tools that read them."""

    folder: Path
    size: int = 0
    values: Counter[str] = field(default_factory=Counter)
    updated: dict[bytes, datetime] = field(default_factory=dict)
    deleted: dict[bytes, datetime] = field(default_factory=dict)

    def note(self, page: bytes) -> bytes:
        self.size += len(page)
        self.values.update({name: page.count(f"</cbc:{name}>".encode()) for name in COUNTED})
        for pattern, latest in ((_ENTRY, self.updated), (_DELETION, self.deleted)):
            for key, text in pattern.findall(page):
                time = datetime.fromisoformat(text.decode())
                latest[key] = max(time, latest.get(key, time))
        return page

    @property
    def live_tenders(self) -> int:
        return sum(
            key not in self.deleted or time > self.deleted[key]
            for key, time in self.updated.items()
        )


class Tenders:
    def __init__(self, corpus: Path, scratch: Path) -> None:
        self._scratch = scratch
        self._originals = [path.read_bytes() for path in sorted(corpus.glob("placsp/*.atom"))]
        for path in sorted(corpus.glob("placsp/*.zip")):
            with zipfile.ZipFile(path) as archive:
                self._originals += map(archive.read, archive.namelist())

    def _copies(self) -> Iterator[bytes]:
        return (_renamed(page, copy) for copy in count() for page in self._originals)

    def in_pages(self, name: str, size: float) -> Pages:
        """A smaller size gives the first files of a larger one."""
        pages, copies = self._new(name), enumerate(self._copies())
        while pages.size < size:
            number, page = next(copies)
            (pages.folder / f"{number:06}.atom").write_bytes(pages.note(page))
        return pages

    def in_one_file(self, name: str, size: float) -> Pages:
        pages, copies = self._new(name), self._copies()
        with (pages.folder / "all.atom").open("wb") as file:
            while pages.size < size:
                page = next(copies)
                start = next(_FIRST_RECORD.finditer(page)).start() if pages.size else 0
                file.write(pages.note(page[start : page.rindex(_END)]))
            file.write(_END)
        return pages

    def later_page(self, copy: int = 1, original: int = -1) -> bytes:
        return _renamed(self._originals[original % len(self._originals)], -copy)

    def _new(self, name: str) -> Pages:
        (self._scratch / name).mkdir()
        return Pages(self._scratch / name)

    @cached_property
    def spec(self) -> Path:
        """Inferred, with dedup added. A value that it did not map would fail the run."""
        sample = self.in_pages("sample", sum(map(len, self._originals)))
        path = self._scratch / "tenders.yaml"
        cost_of(*TREESPEC, "infer", sample.folder, "-o", path)
        spec = yaml.safe_load(path.read_text())
        nodes = {node["element"]: node for node in spec["nodes"].values()}
        nodes["entry"]["table"], nodes["deleted-entry"]["table"] = "tenders", "deletions"
        spec["meta"]["unmapped"] = "error"
        spec["batching"]["dedup"] = {
            "table": "tenders",
            "key": ["id"],
            "strategy": "last_wins",
            "order_by": ["updated"],
            "cascade": True,
            "children": "replace",
            "deletes": {"table": "deletions", "key": ["ref"], "order_by": ["when"]},
        }
        path.write_text(yaml.safe_dump(spec, sort_keys=False))
        return path

    @cached_property
    def outline(self) -> Path:
        """What the peers need to map every value."""
        values: set[str] = set()
        repeated: set[str] = set()

        def visit(element: etree._Element, path: str) -> None:
            values.update(f"{path}/@{name}" for name in element.attrib)
            if (element.text or "").strip():
                values.add(path)
            paths = [f"{path}/{_written_name(child)}" for child in element]
            repeated.update(each for each, times in Counter(paths).items() if times > 1)
            for child, below in zip(element, paths, strict=True):
                visit(child, below)

        for page in self._originals:
            visit(etree.fromstring(page), "/feed")
        path = self._scratch / "outline.json"
        path.write_text(json.dumps({"values": sorted(values), "repeated": sorted(repeated)}))
        return path


def _renamed(page: bytes, copy: int) -> bytes:
    """Nine ids in ten are fresh in each copy. The tenth recurs in all of them."""
    return _ID.sub(lambda id: id[0] + (b"-%d" % copy if crc32(id[2]) % 10 else b""), page)


def _written_name(element: etree._Element) -> str:
    name = etree.QName(element).localname
    return f"{element.prefix}:{name}" if element.prefix else name
