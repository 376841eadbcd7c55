"""The spec: its models, its checks, and the plan that it compiles to."""

import time

IMPORTED_AT = time.time()
"""A user's module that has changed since then may differ from the one in `sys.modules`."""
