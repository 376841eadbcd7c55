"""The commands that are measured. Each checks its rows, after the clock has stopped."""

import re
import shutil
import sys
from collections import Counter
from functools import cached_property
from pathlib import Path

import pyarrow.parquet as parquet

from benchmarks.commands import TREESPEC, Cost, cost_of, expect
from benchmarks.invoices import INVOICE_BYTES, write_invoices
from benchmarks.tenders import COUNTED, Pages, Tenders

ORDER = [
    *("lxml", "xml2arrow", "run", "rebuild", "no_new_file", "one_new_file", "two_workers"),
    *("run_tenth", "dlt", "run_fifth", "flatterer"),
    *("single_invoices", "bundled_invoices", "small_file", "large_file"),
]
"""The three after `run` use the store that it leaves."""
ONLY_ONCE = {"rebuild", "small_file", "large_file"}


class Jobs:
    """The files are made when a job first needs them."""

    def __init__(self, corpus: Path, scratch: Path, size: float, peers: Path) -> None:
        self._corpus, self._scratch, self._size, self._peers = corpus, scratch, size, peers
        self._tenders = Tenders(corpus, scratch)
        self._store = scratch / "store"
        self.invoice_count = round(size / 5 / INVOICE_BYTES)

    @cached_property
    def pages(self) -> Pages:
        return self._tenders.in_pages("pages", self._size)

    @cached_property
    def fifth(self) -> Pages:
        return self._tenders.in_pages("fifth", self._size / 5)

    @cached_property
    def tenth(self) -> Pages:
        return self._tenders.in_pages("tenth", self._size / 10)

    @cached_property
    def _invoices(self) -> Path:
        write_invoices(self._corpus, self._scratch / "invoices", self.invoice_count)
        return self._scratch / "invoices"

    def run(self) -> Cost:
        return self._run(self.pages, _emptied(self._store))

    def two_workers(self) -> Cost:
        return self._run(self.pages, self._out(), workers=2)

    def run_fifth(self) -> Cost:
        return self._run(self.fifth, self._out())

    def run_tenth(self) -> Cost:
        return self._run(self.tenth, self._out())

    def small_file(self) -> Cost:
        return self._run_one_file(self._size / 5)

    def large_file(self) -> Cost:
        return self._run_one_file(self._size * 2)

    def no_new_file(self) -> Cost:
        return self._run(self.pages, self._store)

    def one_new_file(self) -> Cost:
        known, page = self.pages, self._tenders.later_page()
        more = Pages(known.folder, updated=dict(known.updated), deleted=dict(known.deleted))
        path = more.folder / "later.atom"
        path.write_bytes(more.note(page))
        try:
            return self._run(more, self._store)
        finally:
            path.unlink()

    def rebuild(self) -> Cost:
        out = self._out()
        cost = cost_of(*TREESPEC, "rebuild", self._store, "--to", out, "--workers", 1)
        entries = sum(path.read_bytes().count(b"</entry>") for path in out.glob("*.atom"))
        expect("rebuilt tenders", entries, self.pages.live_tenders)
        return cost

    def single_invoices(self) -> Cost:
        return self._run_invoices("single")

    def bundled_invoices(self) -> Cost:
        return self._run_invoices("bundled")

    def lxml(self) -> Cost:
        return self._peer(sys.executable, "bare_lxml", self.pages, self._out())

    def xml2arrow(self) -> Cost:
        return self._checked_peer("with_xml2arrow", self.pages)

    def dlt(self) -> Cost:
        return self._checked_peer("with_dlt", self.fifth)

    def flatterer(self) -> Cost:
        return self._checked_peer("with_flatterer", self.fifth)

    def _out(self) -> Path:
        return _emptied(self._scratch / "out")

    def _run(self, pages: Pages, out: Path, workers: int = 1) -> Cost:
        cost = _treespec_run(self._tenders.spec, pages.folder, out, workers)
        expect("tenders after dedup", _rows(out, "tenders"), pages.live_tenders)
        return cost

    def _run_one_file(self, size: float) -> Cost:
        _emptied(self._scratch / "one")
        return self._run(self._tenders.in_one_file("one", size), self._out())

    def _run_invoices(self, name: str) -> Cost:
        out = self._out()
        cost = _treespec_run(self._invoices / f"{name}.yaml", self._invoices / name, out, 1)
        expect("invoices", _rows(out, "invoices"), self.invoice_count)
        return cost

    def _peer(self, python: Path | str, module: str, pages: Pages, out: Path) -> Cost:
        module = f"benchmarks.peers.{module}"
        return cost_of(python, "-m", module, pages.folder, out, self._tenders.outline)

    def _checked_peer(self, module: str, pages: Pages) -> Cost:
        out = self._out()
        cost = self._peer(self._peers, module, pages, out)
        expect(f"values from {module}", _values_in(out / "tables"), pages.values)
        return cost


def _treespec_run(spec: Path, source: Path, out: Path, workers: int) -> Cost:
    return cost_of(*TREESPEC, "run", spec, "--source", source, "--out", out, "--workers", workers)


def _emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def _rows(store: Path, table: str) -> int:
    return int(parquet.read_metadata(store / "tables" / f"{table}.parquet").num_rows)


def _values_in(folder: Path) -> Counter[str]:
    """How many rows have each of the counted values, however a peer spells its columns."""
    values: Counter[str] = Counter()
    for path in folder.rglob("*.parquet"):
        for column in parquet.read_schema(path).names:
            letters = re.sub("[^a-z]", "", column.lower()).removesuffix("text")
            for name in (name for name in COUNTED if letters.endswith(name.lower())):
                cells = parquet.read_table(path, columns=[column])[0]
                values[name] += len(cells) - cells.null_count
    return values
