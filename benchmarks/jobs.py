"""The commands that are measured. Each checks its rows, after the clock has stopped."""

import math
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import pyarrow.parquet as parquet

from benchmarks.commands import TREESPEC, Cost, cost_of, expect
from benchmarks.contracting import COUNTED_MEMBERS, Contracting, Releases
from benchmarks.invoices import INVOICE_BYTES, write_invoices
from benchmarks.release import released_treespec
from benchmarks.tenders import COUNTED, Pages, Tenders

ORDER = [
    *("lxml", "xml2arrow", "run", "rebuild", "no_new_file", "one_new_file", "two_workers"),
    *("no_spec", "inferred_spec", "run_tenth", "dlt", "run_fifth", "flatterer"),
    *("json_flatterer", "json_run", "json_duckdb", "json_release", "json_dlt", "json_fifth"),
    *("lines_one_worker", "lines_two_workers", "single_invoices", "bundled_invoices"),
    *("small_file", "verify_small_file", "large_file", "verify_large_file"),
]
"""The three after `run`, `inferred_spec` and each `verify` use the store that was left before."""
ONLY_ONCE = {"rebuild", "json_release", "json_dlt", *ORDER[ORDER.index("small_file") :]}


class Jobs:
    """The files are made when a job first needs them."""

    def __init__(self, corpus: Path, scratch: Path, size: float, peers: Path) -> None:
        self._corpus, self._scratch, self._size, self._peers = corpus, scratch, size, peers
        self._tenders = Tenders(corpus, scratch)
        self._contracting = Contracting(corpus, scratch)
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
    def releases(self) -> Releases:
        return self._contracting.in_files("releases", self._size)

    @cached_property
    def fifth_of_releases(self) -> Releases:
        return self._contracting.in_files("fifth-of-releases", self._size / 5)

    @cached_property
    def _one_file_of_releases(self) -> Releases:
        return self._contracting.in_files("lines", self._size, file_bytes=math.inf)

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

    def verify_small_file(self) -> Cost:
        return cost_of(*TREESPEC, "verify", self._scratch / "out", "--workers", 1)

    verify_large_file = verify_small_file

    def no_spec(self) -> Cost:
        out = _emptied(self._scratch / "inferred")
        cost = cost_of(
            *TREESPEC, "run", "--source", self.pages.folder, "--out", out, "--workers", 1
        )
        expect("values with no spec", _values_in(out / "tables"), self.pages.values)
        return cost

    def inferred_spec(self) -> Cost:
        spec, out = self._scratch / "inferred" / "spec.yaml", self._out()
        cost = _treespec_run(spec, self.pages.folder, out, 1)
        expect("values with that spec", _values_in(out / "tables"), self.pages.values)
        return cost

    def json_run(self) -> Cost:
        return self._run_json(self.releases)

    def json_fifth(self) -> Cost:
        return self._run_json(self.fifth_of_releases)

    def lines_one_worker(self) -> Cost:
        return self._run_json(self._one_file_of_releases)

    def lines_two_workers(self) -> Cost:
        return self._run_json(self._one_file_of_releases, workers=2)

    def json_release(self) -> Cost:
        treespec, out = released_treespec(self._scratch / "release"), self._out()
        spec = self._contracting.spec_from(treespec, "released")
        cost = _treespec_run(spec, self.releases.folder, out, 1, treespec)
        expect("releases after dedup", _rows(out, "releases"), len(self.releases.ids))
        return cost

    def json_flatterer(self) -> Cost:
        return self._json_peer("with_flatterer", self.releases)

    def json_duckdb(self) -> Cost:
        return self._json_peer("with_duckdb", self.releases)

    def json_dlt(self) -> Cost:
        return self._json_peer("with_dlt", self.fifth_of_releases)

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

    def _run_json(self, releases: Releases, workers: int = 1) -> Cost:
        cost = _treespec_run(self._contracting.spec, releases.folder, out := self._out(), workers)
        expect("releases after dedup", _rows(out, "releases"), len(releases.ids))
        return cost

    def _json_peer(self, module: str, releases: Releases) -> Cost:
        out = self._out()
        cost = cost_of(self._peers, "-m", f"benchmarks.peers.{module}", releases.folder, out)
        expect(
            f"values from {module}", _values_in(out / "tables", COUNTED_MEMBERS), releases.values
        )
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


def _treespec_run(
    spec: Path, source: Path, out: Path, workers: int, treespec: tuple[str, ...] = TREESPEC
) -> Cost:
    arguments = ("run", spec, "--source", source, "--out", out, "--workers", workers)
    return cost_of(*treespec, *arguments, is_on_one_thread=workers == 1)


def _emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def _rows(store: Path, table: str) -> int:
    return int(parquet.read_metadata(store / "tables" / f"{table}.parquet").num_rows)


def _values_in(folder: Path, counted: Iterable[str] = COUNTED) -> Counter[str]:
    """How many rows have each of the counted values, however a peer spells its columns."""
    values: Counter[str] = Counter()
    for path in folder.rglob("*.parquet"):
        for column in parquet.read_schema(path).names:
            letters = re.sub("[^a-z]", "", column.lower()).removesuffix("text")
            for name in (name for name in counted if letters.endswith(name.lower())):
                cells = parquet.read_table(path, columns=[column])[0]
                values[name] += len(cells) - cells.null_count
    return values
