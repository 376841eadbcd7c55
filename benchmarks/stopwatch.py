"""Runs a command and prints its CPU seconds, wall seconds and peak MB.

A process of its own, and a small one, since a child's peak memory starts at its parent's.
"""

import resource
import subprocess
import sys
import time

start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
wall = time.perf_counter() - start
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
unit = 1 if sys.platform == "darwin" else 1024
print(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss * unit / 1e6)
sys.exit(status)
