"""Choosing the walker for a plan."""

from treespec_core.flatten.python_walker import PythonWalker
from treespec_core.flatten.rows import Walker
from treespec_core.spec.plan import Plan


def new_walker(plan: Plan) -> Walker:
    return PythonWalker(plan)
