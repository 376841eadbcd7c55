"""Hooks: users' functions that adjust a node's rows after flattening and before rebuilding."""

import pickle
from collections.abc import Callable
from typing import Any, Literal

from treespec_core.errors import TreespecError

Row = dict[str, Any]
Hook = Callable[[Row], Row | None]
Direction = Literal["on_flatten", "on_build"]


class HookRegistry:
    """Holds hooks by node. A hook gets one row's columns, and changes them or returns a new row."""

    def __init__(self) -> None:
        self._hooks: dict[tuple[str, Direction], list[Hook]] = {}

    def register(
        self, node: str, *, on_flatten: Hook | None = None, on_build: Hook | None = None
    ) -> None:
        """Adds hooks. Those for flattening run in order, and those for building in reverse."""
        if on_flatten:
            self._hooks.setdefault((node, "on_flatten"), []).append(on_flatten)
        if on_build:
            self._hooks.setdefault((node, "on_build"), []).insert(0, on_build)

    def validate_parallel(self) -> None:
        """Raises a ValueError that names the hooks that cannot be sent to a worker process."""
        named = {
            f"{_name(hook)} ({direction} of {node})": hook
            for (node, direction), hooks in self._hooks.items()
            for hook in hooks
        }
        check_picklable("hooks", named)


def check_picklable(kind: str, named: dict[str, Any]) -> None:
    if stuck := [name for name, each in named.items() if not _can_pickle(each)]:
        raise TreespecError(
            f"these {kind} cannot be pickled for worker processes: {', '.join(stuck)}; "
            "define each at the top level of a module, or use one worker"
        )


def hooked_nodes(registry: HookRegistry) -> set[str]:
    return {node for node, _ in registry._hooks}


def has_hooks(registry: HookRegistry, node: str, direction: Direction) -> bool:
    return (node, direction) in registry._hooks


def run_hooks(registry: HookRegistry, node: str, direction: Direction, row: Row) -> Row:
    for hook in registry._hooks.get((node, direction), ()):
        try:
            result = hook(row)
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            raise TreespecError(f"the hook {_name(hook)} of {node} raised {cause}") from error
        if not isinstance(result, dict | None):
            raise TreespecError(f"the hook {_name(hook)} of {node} must return a dict or None")
        row = row if result is None else result
    return row


def _name(hook: Hook) -> str:
    return getattr(hook, "__qualname__", repr(hook))


def _can_pickle(value: Any) -> bool:
    try:
        pickle.dumps(value)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    return True
