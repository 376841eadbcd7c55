"""`treespec fetch` against one curl after another, and a large tar against its files unpacked.

    python -m benchmarks.fetching [--archives N] [--members N] [--rounds N]

The server is on loopback, and waits 100 ms before each answer. Both sides are timed as whole
commands, in turns. Treespec also reads the index page, checks each archive and waits for the disk.
"""

import argparse
import gzip
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import yaml

from tests.fetching.feeds import Site, page
from tests.fetching.web import serving
from tests.sources.test_archives import tarred
from tests.sources.test_finding import zipped

MAX_TIME_RATIO = 1 / 3
WAIT_SECONDS = 0.1
TREESPEC = [sys.executable, "-m", "treespec_core"]


def measure(*commands):
    """Returns the seconds on the clock, and of CPU time, of commands run one after another."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    for command in commands:
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2])


def against_curl(folder, count):
    chance = random.Random(1)
    archive = zipped({"page.atom": page(*(chance.getrandbits(64) for _ in range(10_000)))})
    names = [f"{n:04}.zip" for n in range(count)]
    index = "".join(f'<a href="{name}">{name}</a>' for name in names)
    with serving() as web:
        for path, body in {"": index, **dict.fromkeys(names, archive)}.items():
            web.files[f"/{path}"] = lambda _, body=body: time.sleep(WAIT_SECONDS) or body
        site = Site(web, folder)
        ours, _ = measure([*TREESPEC, "fetch", site.spec_file("/", links="*.zip")])
        curl, _ = measure(*(["curl", "-fsSo", folder / n, f"{web.url}/{n}"] for n in names))
    assert [(site.into / name).read_bytes() for name in site.names()] == [archive] * count
    size = f"{count} archives of {len(archive) // 1000} kB"
    print(f"{size}: {ours:.1f} s, and {curl:.1f} s with curl")
    return ours / curl


def tar_against_files(folder, count):
    members = {f"{n:06}.xml": page(n) for n in random.Random(1).sample(range(count), count)}
    (folder / "all.tar.gz").write_bytes(gzip.compress(tarred(members)))
    (folder / "files").mkdir()
    for name, text in members.items():
        (folder / "files" / name).write_text(text)
    spec = Site(None, folder).data("http://127.0.0.1/") | {"fetch": None}
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec))
    run = [*TREESPEC, "run", folder / "spec.yaml", "--workers", "1"]
    (_, tar), (_, files) = (
        measure([*run, "--source", folder / source, "--out", folder / f"{source}.out"])
        for source in ("all.tar.gz", "files")
    )
    print(f"{count:,} files in a .tar.gz: {tar:.1f} s of CPU time, and {files:.1f} s unpacked")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--archives", type=int, default=200)
    parser.add_argument("--members", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    options, ratios = parser.parse_args(), []
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            ratios.append(against_curl(Path(folder), options.archives))
    print(f"median ratio {median(ratios):.2f}; the goal is at most {MAX_TIME_RATIO:.2f}")
    with tempfile.TemporaryDirectory() as folder:
        tar_against_files(Path(folder), options.members)
    sys.exit(median(ratios) > MAX_TIME_RATIO)


if __name__ == "__main__":
    main()
