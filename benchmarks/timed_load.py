"""Loads one version of a store, and prints what that cost once the libraries were imported.

python -m benchmarks.timed_load STORE VERSION URL MODULE
"""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

from treespec_core import open_store
from treespec_core.load import load

store, version, url, module = sys.argv[1:]
import_module(f"treespec_core.load.{module}")
if url.startswith("iceberg"):
    import_module("pyiceberg.catalog.sql")
    import_module("sqlalchemy.dialects.sqlite")
wall, cpu = time.perf_counter(), time.process_time()
report = load(open_store(store, int(version)), url)
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
# Not ru_maxrss, which starts at the parent's.
peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000
written = sum(report[f"rows_{kind}"] for kind in ("inserted", "updated", "deleted"))
print(json.dumps({"wall": wall, "cpu": cpu, "megabytes": peak, "written": written}))
