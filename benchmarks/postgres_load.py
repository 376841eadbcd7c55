"""A first `treespec load` into PostgreSQL, against a bare COPY with the same keys and indexes.

    python -m benchmarks.postgres_load [--orders N N ...] [--rounds N]

The bare COPY is psql reading pg_dump's dump of the loaded database in one transaction: the same
tables, filled from text that is already written, and then the same keys and indexes. Both are
timed as whole commands, in turns, on one throw-away server that waits for the disk.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.servers.postgres import postgres_server

MAX_TIME_RATIO = 2
MAX_MEMORY_GROWTH = 1.25
ORDERS_A_FILE = 50_000
LINES_AN_ORDER = 3
TREESPEC = Path(sys.executable).with_name("treespec")

SPEC = """
meta: {name: orders, root_element: Feed}
nodes:
  Feed:
    table: feeds
    fields: {}
    children: {orders: {node: Order, cardinality: many}}
  Order:
    table: orders
    primary_key: [id]
    fields:
      id: "@id"
      title: title
      placed: {type: datetime}
      total: {type: decimal}
    children: {lines: {node: Line, cardinality: many, join_key: {order_id: id}}}
  Line:
    table: lines
    fields: {item: item, count: {type: int}, price: {type: decimal}}
batching: {source: "*.xml"}
"""


def order(n):
    lines = "".join(
        f"<line><item>no {n * k % 9973}</item><count>{k}</count><price>{n % 997}.25</price></line>"
        for k in range(1, LINES_AN_ORDER + 1)
    )
    return (
        f'<order id="urn:order:{n * 7919 % 1_000_000_007}">'
        f"<title>Supply of goods and services under contract number {n}</title>"
        f"<placed>2024-03-{n % 28 + 1:02}T10:{n % 60:02}:00+01:00</placed>"
        f"<total>{n}.75</total>{lines}</order>\n"
    )


def make_store(folder, orders):
    (folder / "spec.yaml").write_text(SPEC)
    for start in range(0, orders, ORDERS_A_FILE):
        with (folder / f"{start:09}.xml").open("w") as file:
            file.write("<feed>")
            file.writelines(map(order, range(start, min(start + ORDERS_A_FILE, orders))))
            file.write("</feed>")
    measure(TREESPEC, "run", folder / "spec.yaml", "--out", folder / "store")
    return folder / "store"


def measure(*command):
    """A command's seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def compare(server, folder, orders, rounds):
    """The median ratio of a first load's time to a bare COPY's, and the load's peak memory."""
    store, dump = make_store(folder, orders), folder / "dump.sql"
    loads, copies = [], []
    for _ in range(rounds):
        url = server.new_database()
        loads.append(measure(TREESPEC, "load", store, url))
        if not dump.exists():
            measure("pg_dump", "--file", dump, url)
        restore = ["--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file", dump]
        copies.append(measure("psql", *restore, server.new_database())[0])
    again, _ = measure(TREESPEC, "load", store, url)
    seconds, megabytes = zip(*loads, strict=True)
    ratio = median(load / copy for load, copy in zip(seconds, copies, strict=True))
    print(
        f"{orders * (1 + LINES_AN_ORDER):>10,} rows: first load {median(seconds):.1f} s,"
        f" bare COPY {median(copies):.1f} s, ratio {ratio:.2f}, peak {max(megabytes):.0f} MB;"
        f" later load {again:.1f} s"
    )
    return ratio, max(megabytes)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--orders", type=int, nargs="+", default=[250_000, 1_000_000])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    results = []
    with postgres_server(durable=True) as server:
        for orders in sorted(options.orders):
            with tempfile.TemporaryDirectory() as folder:
                results.append(compare(server, Path(folder), orders, options.rounds))
    ratios, peaks = zip(*results, strict=True)
    growth = peaks[-1] / peaks[0]
    print(f"time: at worst {max(ratios):.2f} times a bare COPY (target {MAX_TIME_RATIO})")
    print(f"memory: {growth:.2f} times that of the smallest store (target {MAX_MEMORY_GROWTH})")
    return int(max(ratios) > MAX_TIME_RATIO or growth > MAX_MEMORY_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
