"""Builds and saves many documents, so that an error in one does not end the others."""

import errno
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from treespec_core.errors import TreespecError
from treespec_core.operations.built_documents import Built
from treespec_core.operations.workers import WORKER_DIED, share_out
from treespec_core.progress import Progress
from treespec_core.sources.source_file import DocumentShape
from treespec_core.store.tree_folder import TreeInfo

Wanted = list[tuple[str, TreeInfo]]
Build = Callable[[Mapping[str, DocumentShape]], Iterator[Built]]
Save = Callable[[str, TreeInfo, Iterable[bytes]], int]
"""Takes a key, its tree and the chunks of its document, and returns their size."""

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@dataclass
class BuildReport:
    built: dict[str, int] = field(default_factory=dict)
    """Key to the bytes written."""
    removed: list[str] = field(default_factory=list)
    """Keys that have no tree, since all their rows lost or they are no longer in the store."""
    failed: dict[str, str] = field(default_factory=dict)
    locations: dict[str, str] = field(default_factory=dict)
    """Where each document is, if that is in a store."""
    fingerprints: dict[str, str] = field(default_factory=dict)


def build_and_save(
    build: Build, save: Save, wanted: Wanted, workers: int | None, progress: Progress
) -> BuildReport:
    report = BuildReport()
    for part in share_out(
        partial(_build_batch, build, save),
        wanted,
        lambda item: item[1].source_size,
        workers,
        lambda item: BuildReport(failed={item[0]: WORKER_DIED}),
        partial(progress, "build"),
    ):
        report.built |= part.built
        report.failed |= part.failed
    return report


def _build_batch(build: Build, save: Save, wanted: Wanted) -> BuildReport:
    trees, report = dict(wanted), BuildReport()
    for built in each_alone(lambda keys: build({key: trees[key].shape for key in keys}), [*trees]):
        try:
            if built.error:
                raise TreespecError(built.error)
            report.built[built.key] = save(built.key, trees[built.key], built.chunks)
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _NO_ROOM:
                raise
            report.failed[built.key] = describe(error)
    return report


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
