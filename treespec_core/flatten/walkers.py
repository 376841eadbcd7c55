"""Choosing the walker for a plan."""

import logging
from collections.abc import Callable
from functools import cache

from treespec_core.flatten.python_walker import PythonWalker
from treespec_core.flatten.rows import Walker
from treespec_core.spec.plan import Plan

new_walker: Callable[[Plan], Walker]
try:
    from treespec_core.flatten.compiled.walker import CompiledWalker

    new_walker, _why_slow = CompiledWalker, None
except (ImportError, TypeError, ValueError) as error:
    # Cython raises the last two if lxml's C API is not the one that it was built against.
    new_walker, _why_slow = PythonWalker, str(error)


@cache
def warn_if_slow() -> None:
    """Warns once if the compiled walker is missing. Workers do not call this."""
    if _why_slow:
        logging.getLogger(__name__).warning(
            "using the Python walker, which gives the same tables but is much slower: the compiled "
            "one cannot be loaded (%s); install a C compiler, then install treespec again",
            _why_slow,
        )
