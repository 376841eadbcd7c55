"""The plan that a spec compiles to: a state machine over element names.

A state is the set of routes that an element lies on. States and the moves between them are
worked out when first met and then remembered, so a walker pays one look-up for each element.
"""

from treespec_core.spec.plan.compiling import Plan
from treespec_core.spec.plan.states import PLUMBING, XSI_NIL, Move, State
from treespec_core.spec.plan.targets import (
    PROBE_PREFIX,
    Column,
    Opening,
    Position,
    TablePlan,
    path_columns,
)

__all__ = [
    "PLUMBING",
    "PROBE_PREFIX",
    "XSI_NIL",
    "Column",
    "Move",
    "Opening",
    "Plan",
    "Position",
    "State",
    "TablePlan",
    "path_columns",
]
