"""What a store costs as it grows. The method: docs/performance.md."""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from statistics import median
from unittest.mock import patch

import yaml
from s3fs import S3FileSystem

import treespec_core
from benchmarks.commands import TREESPEC, cost_of, expect
from benchmarks.release import RELEASE, released_treespec
from benchmarks.tenders import Pages, Tenders
from tests.servers.s3 import ACCESS_KEY, REGION, SECRET_KEY, Bucket, proxy_for, s3_server

DAYS = 365
SCAN = """
import sys, time, treespec_core
open_store, start = treespec_core.open_store, time.process_time()
open_store(sys.argv[1]).table("tenders").collect()
open(sys.argv[2], "w").write(str(time.process_time() - start))
"""

Figures = Iterator[tuple[str, str]]


class StoreBench:
    def __init__(self, corpus: Path, scratch: Path, size: float, rounds: int) -> None:
        self._scratch, self._size, self._rounds = scratch, size, rounds
        self._tenders, self._numbers = Tenders(corpus, scratch), count(1)

    def first_run(self) -> Figures:
        def first(treespec: tuple[str, ...]) -> tuple[float, ...]:
            shutil.rmtree(out := self._scratch / "first", ignore_errors=True)
            spec, source = self._tenders.spec, self._pages.folder
            arguments = "run", spec, "--source", source, "--out", out, "--workers", 1
            return (cost_of(*treespec, *arguments).cpu,)

        commands = TREESPEC, released_treespec(self._scratch / "release")
        [now], [then] = self._in_turns(*(partial(first, each) for each in commands))
        yield f"The first run, against commit {RELEASE}", f"{now / then:.2f} times"

    def one_page(self) -> Figures:
        for export, name in ((False, "off"), (True, "on")):
            pages, spec = self._linked(self._pages, name), self._spec(export=export)
            first = self._run(spec, pages)
            (new, _), (idle, _) = self._in_turns(
                partial(self._one_more, spec, pages), partial(self._run, spec, pages)
            )
            yield f"One new page, export {name}, against nothing new", f"{new / idle:.2f} times"
            yield f"One new page, export {name}, of the first run", f"{new / first[0]:.1%}"

    def growth(self) -> Figures:
        spec, large = self._spec(export=False), self._tenders.in_pages("large", self._size * 10)
        both = large, self._linked(self._pages, "small")
        for pages in both:
            self._run(spec, pages)
        costs = self._in_turns(*(partial(self._one_more, spec, pages) for pages in both))
        sizes = f"{self._size / 1e8:g} GB against {self._size / 1e9:g} GB"
        for what, more, less in zip(("CPU time", "bytes written"), *costs, strict=True):
            yield f"One new page, export off, {sizes}: {what}", f"{more / less:.2f} times"
        for folder in (large.folder, _store_of(large)):
            shutil.rmtree(folder)

    def year(self) -> Figures:
        spec, daily = self._spec(export=False, keep=0), self._tenders.in_pages("daily", 0)
        for _ in range(DAYS):
            self._add_page(daily)
            treespec_core.run(spec, _store_of(daily), source=daily.folder)
        both = daily, self._linked(daily, "at once")
        self._run(spec, both[1])
        disks = [(sum(_files(_store_of(pages)).values()),) for pages in both]
        scans = self._in_turns(*(partial(self._scan, pages) for pages in both))
        runs = self._in_turns(*(partial(self._one_more, spec, pages) for pages in both))
        for what, (old, new) in {"one more run": runs, "a scan": scans, "size": disks}.items():
            yield f"After {DAYS} runs, against one: {what}", f"{old[0] / new[0]:.2f} times"

    def s3(self) -> Figures:
        files = round(self._size / 10_000)
        with s3_server() as server, proxy_for(server) as proxy:
            bucket, url = Bucket(server), f"http://127.0.0.1:{server.port}"
            objects = {f"{bucket.url}/in/{n}.xml": b"<r><id>%d</id></r>" % n for n in range(files)}
            with patch.dict(os.environ, _aws(url)):
                S3FileSystem().pipe(objects, batch_size=8)
            nodes = {"r": {"table": "r", "fields": {"id": "id"}}}
            spec = self._scratch / "s3.yaml"
            spec.write_text(
                yaml.safe_dump({"meta": {"name": "r", "root_element": "r"}, "nodes": nodes})
            )
            places = "--source", f"{bucket.url}/in", "--out", f"{bucket.url}/out"
            for endpoint in (url, proxy.url):
                with patch.dict(os.environ, _aws(endpoint)):
                    cost_of(*TREESPEC, "run", spec, *places)
        listing = sum("prefix=in" in path for _, path in proxy.requests)
        requests = f"{listing} to list them, and {len(proxy.requests) - listing} more"
        yield f"Requests with nothing new, for {files:,} files and their store on S3", requests

    @cached_property
    def _pages(self) -> Pages:
        return self._tenders.in_pages("pages", self._size)

    def _spec(self, **store: object) -> Path:
        path = self._scratch / f"{next(self._numbers)}.yaml"
        path.write_text(self._tenders.spec.read_text() + yaml.safe_dump({"store": store}))
        return path

    def _linked(self, pages: Pages, name: str) -> Pages:
        folder = shutil.copytree(pages.folder, self._scratch / name, copy_function=os.symlink)
        return Pages(folder, updated=dict(pages.updated), deleted=dict(pages.deleted))

    def _in_turns(self, *jobs: Callable[[], tuple[float, ...]]) -> list[tuple[float, ...]]:
        rounds = [[job() for job in jobs] for _ in range(self._rounds)]
        by_job = zip(*rounds, strict=True)
        return [tuple(map(median, zip(*costs, strict=True))) for costs in by_job]

    def _add_page(self, pages: Pages, day: int | None = None) -> None:
        number = next(self._numbers)
        page = self._tenders.later_page(number, number if day is None else day)
        (pages.folder / f"later {number:06}.atom").write_bytes(pages.note(page))

    def _one_more(self, spec: Path, pages: Pages) -> tuple[float, int]:
        self._add_page(pages, day=-1)
        return self._run(spec, pages)

    def _run(self, spec: Path, pages: Pages) -> tuple[float, int]:
        """Returns the CPU time, and the bytes of the files that it added to the store."""
        before = _files(out := _store_of(pages))
        cost = cost_of(
            *TREESPEC, "run", spec, "--source", pages.folder, "--out", out, "--workers", 1
        )
        rows = treespec_core.open_store(out).catalog["tenders"].rows
        expect("tenders after dedup", rows, pages.live_tenders)
        written = sum(size for inode, size in _files(out).items() if inode not in before)
        print(f"{out.name}: {cost.cpu:.2f} s CPU, {written:,} bytes", file=sys.stderr)
        return cost.cpu, written

    def _scan(self, pages: Pages) -> tuple[float]:
        cost_of(sys.executable, "-c", SCAN, _store_of(pages), seconds := self._scratch / "seconds")
        return (float(seconds.read_text()),)


def _store_of(pages: Pages) -> Path:
    return pages.folder.with_suffix(".store")


def _files(store: Path) -> dict[tuple[int, int], int]:
    """Returns the size of each file, counting those with several names once."""
    found = (path.stat() for path in store.rglob("*") if path.is_file())
    return {(each.st_ino, each.st_mtime_ns): each.st_size for each in found}


def _aws(endpoint: str) -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def main() -> None:
    rows = ["first_run", "one_page", "growth", "year", *["s3"] * bool(shutil.which("weed"))]
    parser = argparse.ArgumentParser("python -m benchmarks.store", description=__doc__)
    add = parser.add_argument
    add("--size", type=float, default=1000, metavar="MB", help="of the tender pages")
    add("--only", nargs="+", choices=rows, default=rows)
    add("--rounds", type=int, default=5, help="how often each command runs; the median counts")
    options, corpus = parser.parse_args(), Path(os.environ["TREESPEC_CORPUS"]).resolve()
    with tempfile.TemporaryDirectory(prefix="treespec-bench-") as scratch:
        bench = StoreBench(corpus, Path(scratch), options.size * 1e6, options.rounds)
        for row in options.only:
            for label, figure in getattr(bench, row)():
                print(f"| {label} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
