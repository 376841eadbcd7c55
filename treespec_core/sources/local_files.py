"""Listing local files.

Python's glob passes over a folder that it cannot list, and follows links round a loop.
"""

import glob
import heapq
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from treespec_core.errors import TreespecError
from treespec_core.sources.patterns import Glob, GlobState
from treespec_core.sources.source_file import Matches, SourceFile
from treespec_core.sources.storage import local_info, local_path, source_file

_RENAME = "its name is not UTF-8, or not in the encoding of the locale; rename it"


class _LinkedPath(NamedTuple):
    """One path to a file or folder. Of several paths to one file, the least gives the key."""

    is_linked: bool
    is_new: bool
    links: int
    names: tuple[str, ...]
    real_path: str


def list_local(
    pattern: str,
    folder: Path,
    outside: Path | None,
    is_known: Callable[[str], bool],
    names: Collection[str] | None = None,
) -> Matches:
    """Lists a pattern completely, or raises. `is_known` takes the key of a file or a folder.

    With `names`, files that are called otherwise may be left out.
    """
    path = local_path(pattern) or ""
    scheme = pattern.removesuffix(path)
    try:
        return _list(path, scheme, folder, outside, is_known, names)
    except OSError as error:
        raise TreespecError(
            f"cannot list {error.filename}: {error.strerror}; make it readable, or name a source "
            "that leaves it out"
        ) from None
    except UnicodeError:
        raise TreespecError(f"cannot list {pattern}: {_RENAME}") from None


def _list(
    path: str,
    scheme: str,
    folder: Path,
    outside: Path | None,
    is_known: Callable[[str], bool],
    names: Collection[str] | None,
) -> Matches:
    base, parts = folder, list(Path(path).expanduser().parts)
    while parts and (not glob.has_magic(parts[0]) or _is_meant_literally(base, parts[0])):
        base /= parts.pop(0)
    base = Path(os.path.normpath(base.absolute()))
    refuse_unstorable(base)
    is_one_file = not parts and not base.is_dir()
    top = base.parent if is_one_file else base
    if not top.is_dir():
        return Matches(missing_folders=[f"{scheme}{top}"])
    real_top = os.path.realpath(top)
    store = os.path.realpath(outside) if outside and outside.is_dir() else None
    if real_top == store:
        raise TreespecError(f"{outside} holds source files; give the store its own folder")
    if is_one_file:
        if info := local_info(str(base)):
            file = source_file(base.name, f"{scheme}{base}", info)
            return Matches([(os.path.realpath(base), file)])
        return Matches(missing_paths=[f"{scheme}{base}"])
    excluded = f"{store}/" if store and not real_top.startswith(f"{store}/") else None
    search = partial(_Search, str(top), Glob(parts), excluded, is_known)
    start = _LinkedPath(False, False, 0, (), real_top)
    routes = list(search(names).routes(start))
    if names is not None and any(route.is_linked for route in routes):
        # Which key a linked file has depends on the others.
        routes = list(search(None).routes(start))
    matches = Matches(is_whole_folder=not parts)
    for route in sorted(routes):
        key = "/".join(route.names)
        if found := _file(key, f"{top}/{key}", scheme):
            matches.files.append((route.real_path, found))
    return matches


@dataclass
class _Search:
    top: str
    pattern: Glob
    excluded: str | None
    is_known: Callable[[str], bool]
    names: Collection[str] | None
    listed: set[tuple[str, GlobState]] = field(default_factory=set)

    def routes(self, start: _LinkedPath) -> Iterator[_LinkedPath]:
        """Yields the files that match, and the broken links that might have led to some."""
        waiting = [(start, self.pattern.start)]
        while waiting:
            folder, progress = heapq.heappop(waiting)
            for entry in self._entries(folder, progress):
                is_plain_file = entry.is_file(follow_symlinks=False)
                if is_plain_file and self.names is not None and entry.name not in self.names:
                    continue
                is_taken = self.pattern.takes(progress, entry.name)
                inside = None if is_plain_file else self.pattern.enter(progress, entry.name)
                if not (is_taken or inside):
                    continue
                route = self._step(folder, entry)
                if self.excluded and f"{route.real_path}/".startswith(self.excluded):
                    continue
                if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110
                    yield route
                elif not entry.is_dir():
                    yield from [route] if is_taken else []
                elif inside:
                    heapq.heappush(waiting, (route, inside))

    def _entries(self, folder: _LinkedPath, progress: GlobState) -> list[os.DirEntry[str]]:
        if (folder.real_path, progress) in self.listed:
            return []
        self.listed.add((folder.real_path, progress))
        try:
            return list(os.scandir("/".join([self.top, *folder.names])))
        except FileNotFoundError:
            return []
        except PermissionError:
            # The top of most Linux file systems has this, for root alone.
            if folder.names[-1:] == ("lost+found",):
                return []
            raise

    def _step(self, folder: _LinkedPath, entry: os.DirEntry[str]) -> _LinkedPath:
        names, links = (*folder.names, entry.name), folder.links
        real_path = f"{folder.real_path.rstrip('/')}/{entry.name}"
        if entry.is_symlink():
            links, real_path = links + _chain_length(Path(entry)), os.path.realpath(entry)
        is_new = links > 0 and not self.is_known("/".join(names))
        return _LinkedPath(links > 0, is_new, links, names, real_path)


def _chain_length(link: Path) -> int:
    length = 1
    while os.path.exists(link) and (link := link.parent / link.readlink()).is_symlink():  # noqa: PTH110
        length += 1
    return length


def _file(key: str, path: str, scheme: str) -> SourceFile | None:
    """Describes a file. Returns None if it is not a regular file, or is gone since the listing."""
    unread = SourceFile(_readable(key), f"{scheme}{_readable(path)}", "", 0)
    try:
        if info := local_info(path):
            if unread.key != key:
                return replace(unread, problem=_RENAME)
            return source_file(key, unread.location, info)
        if Path(path).is_symlink() and not Path(path).exists():
            return replace(unread, problem="the link leads nowhere; mend it or remove it")
    except OSError as error:
        return replace(unread, problem=f"cannot read the file: {error.strerror}")
    return None


def refuse_unstorable(path: Path) -> None:
    """Raises for a path that cannot be written into a store's JSON."""
    if (readable := _readable(str(path))) != str(path):
        raise TreespecError(f"{readable}: {_RENAME}")


def _readable(name: str) -> str:
    """Returns text that can be stored and shown, with an escape for each byte that is not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _is_meant_literally(base: Path, part: str) -> bool:
    """Whether brackets are part of a name. A folder that has gone must not turn into a pattern."""
    if "*" in part or "?" in part:
        return False
    pattern = Glob([part])
    return (base / part).exists() or not (
        base.is_dir() and any(pattern.matches(each.name) for each in base.iterdir())
    )
