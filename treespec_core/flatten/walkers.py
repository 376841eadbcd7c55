"""Choosing the walker for a plan."""

import logging
from collections.abc import Callable
from functools import cache

from treespec_core.flatten.python_walker import PythonWalker
from treespec_core.flatten.rows import Walker
from treespec_core.spec.plan import Plan


def new_walker(plan: Plan) -> Walker:
    return _fastest()[0](plan)


@cache
def warn_if_slow() -> None:
    """Warns once if the compiled walker is missing. Workers do not call this."""
    if cause := _fastest()[1]:
        logging.getLogger(__name__).warning(
            "using the Python walker, which gives the same tables but is much slower: the compiled "
            "one cannot be loaded (%s); install a C compiler, then install treespec again",
            cause,
        )


@cache
def _fastest() -> tuple[Callable[[Plan], Walker], str | None]:
    """Returns the walker's class and, if it is not the compiled one, the reason."""
    try:
        from treespec_core.flatten.compiled.walker import CompiledWalker
    except (ImportError, TypeError, ValueError) as error:
        # Cython raises the last two if lxml's C API is not the one that it was built against.
        return PythonWalker, str(error)
    return CompiledWalker, None
