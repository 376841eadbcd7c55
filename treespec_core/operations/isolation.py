"""Keeping an error in one document from ending the work on the others."""

from collections.abc import Callable, Iterator

from treespec_core.errors import TreespecError
from treespec_core.operations.built_documents import Built


def each_alone(build: Callable[[list[str]], Iterator[Built]], keys: list[str]) -> Iterator[Built]:
    """Builds the keys together. After an error it halves the rest, down to the file at fault."""
    waiting = dict.fromkeys(keys)
    try:
        for built in build(keys):
            del waiting[built.key]
            yield built
    except (TreespecError, OSError):
        raise  # These concern the store or the spec. A document's own come as `Built.error`.
    except Exception as error:
        if half := len(rest := list(waiting)) // 2:
            yield from each_alone(build, rest[:half])
            yield from each_alone(build, rest[half:])
        else:
            yield from (Built(key, error=describe(error)) for key in rest)


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, TreespecError) else f"{type(error).__name__}: {error}"
