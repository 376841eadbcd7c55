"""The spec: its models, its checks, and the plan that it compiles to."""

import time

IMPORTED_AT = time.time()
"""When Treespec was imported. A user's module edited since may be stale in `sys.modules`."""
