"""The memos and counters that steps change as they run.

Were they taken for code, no step that has one could be cached. So a container that a step changes
keeps its earlier fingerprint for that step, until something other than a step changes it.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from types import CellType

from treespec_core.pipeline.fingerprints import Digests, digests_of_parts, fingerprint
from treespec_core.pipeline.steps import StepDefinition

_CONTAINERS = (list, dict, set, deque, CellType)

_as_found: defaultdict[str, Digests] = defaultdict(dict)
"""By step, the containers that it has changed, as they were before."""

_as_left: Digests = {}
"""The same containers, as they were when a step last ended."""


@contextmanager
def working_state(step: StepDefinition) -> Iterator[Digests]:
    """Surrounds an attempt at any step, and gives the digests that its containers keep."""
    _forget_what_others_changed()
    known = _as_found[step.name]
    before = digests_of_parts(step.fn, known) if step.cache_ttl else {}
    try:
        yield known
    finally:
        # Innermost first: what merely holds a changed list has not itself changed.
        while before and (key := _first_change(before, digests_of_parts(step.fn, known))):
            if not isinstance(before[key][0], _CONTAINERS):
                break
            known[key] = _as_left[key] = before[key]
        _as_left.update(_as_they_are())


def _forget_what_others_changed() -> None:
    for key, (_, digest) in _as_they_are().items():
        if digest != _as_left[key][1]:
            for known in list(_as_found.values()):
                known.pop(key, None)


def _as_they_are() -> Digests:
    return {key: (value, fingerprint(value)) for key, (value, _) in list(_as_left.items())}


def _first_change(before: Digests, after: Digests) -> int | None:
    return next((key for key in before if key in after and before[key][1] != after[key][1]), None)
