"""Runs the command line, and kills it just before its nth change to the store.

python -m tests.store.dying N STORE ARGUMENT...
"""

import itertools
import os
import signal
import sys

from treespec_core.cli import main

CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.symlink", "fcntl.flock", "open"}

if __name__ == "__main__":
    fatal, store = int(sys.argv.pop(1)), sys.argv.pop(1)
    counter = itertools.count(1)

    def watch(event, arguments):
        is_read = event == "open" and arguments[1] == "r"
        if event in CHANGES and not is_read and store in str(arguments) and next(counter) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    try:
        main()
    finally:
        print(next(counter) - 1, file=sys.stderr)
