"""Expanding globs, folders and URLs into a sorted list of source files."""

import re
import weakref
from collections.abc import Callable, Collection, Iterable, MutableMapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from pathlib import Path

from treespec_core.errors import PassingError, SourceError, TreespecError
from treespec_core.sources.archives import Members, close_archives, open_archive
from treespec_core.sources.local_files import list_local, refuse_unstorable
from treespec_core.sources.opening import Opener
from treespec_core.sources.remote import list_remote
from treespec_core.sources.source_file import SourceFile, is_archive, suffix_of
from treespec_core.sources.storage import cause_of, local_path
from treespec_core.sources.unpacking import COMPRESSIONS, too_expanded, unpacking_limit

DEEPEST_ARCHIVE = 4

_CLUTTER_SUFFIXES = {
    *(".txt", ".md", ".pdf", ".doc", ".docx", ".rtf", ".csv", ".xls", ".xlsx", ".log", ".db"),
    *(".png", ".jpg", ".jpeg", ".gif", ".htm", ".html", ".css", ".js", ".ini", ".yaml", ".yml"),
    *(".dtd", ".xsd", ".xsl", ".xslt", ".md5", ".sha1", ".sha256", ".sig", ".part", ".tmp"),
}
_CLUTTER_NAMES = {"readme", "license", "licence", "mimetype"}
# The names `.` and `..`, which some zips have in their paths, hide nothing.
_HIDDEN = re.compile(r"(^|[/\\])(\.(?!\.?[/\\])|__MACOSX[/\\])")

ArchiveIndex = MutableMapping[str, Members]
"""The name and size of each member, under the archive's location and stamp."""


@dataclass
class Listing:
    files: list[SourceFile] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """The files in a folder or archive whose names show that they are not documents."""
    missing_folders: list[str] = field(default_factory=list)
    missing_paths: list[str] = field(default_factory=list)
    """The paths with no wildcard that do not exist. Each may be a file or a folder."""
    archives: ArchiveIndex = field(default_factory=dict)
    """The members of the archives that were found. A later search can reuse this index."""


def find_sources(
    patterns: Iterable[str],
    folder: Path,
    *,
    outside: Path | None = None,
    archives: ArchiveIndex | None = None,
    known_keys: Collection[str] = (),
    only: Collection[str] | None = None,
) -> Listing:
    """Lists each file once. Relative patterns start at `folder`, and `outside` is not entered.

    A file that is reached only through links keeps its key if that is among `known_keys`. With
    `only`, files that have other keys may be left out.
    """

    @cache
    def known_paths() -> set[str]:
        return {key[: end.start()] for key in known_keys for end in re.finditer("/|$", key)}

    if outside:
        refuse_unstorable(outside)
        refuse_unstorable(folder)
    patterns, names = list(patterns), None
    # Of two patterns, the first gives a file its key. A backslash may stand for a byte of a name.
    if only is not None and len(patterns) == 1 and not any("\\" in key for key in only):
        names = {name for key in only for name in key.split("/")}
    listing = Listing()
    index = {} if archives is None else archives
    by_real_path: dict[str, SourceFile] = {}
    for pattern in patterns:
        if local_path(pattern) is None:
            matches = list_remote(pattern)
        else:
            matches = list_local(pattern, folder, outside, lambda key: key in known_paths(), names)
        listing.missing_folders += matches.missing_folders
        listing.missing_paths += matches.missing_paths
        for real_path, file in matches.files:
            if not (matches.is_whole_folder and _skip(file.key, file.key, listing)):
                by_real_path.setdefault(real_path, file)
    for file in by_real_path.values():
        if is_archive(file.key) and not file.problem:
            listing.files += _Unpacker(file, index, listing, unpacking_limit(file.size)).files()
        else:
            listing.files.append(file)
    if listing.archives:
        weakref.finalize(listing, close_archives)
    listing.skipped.sort()
    listing.files.sort(key=lambda file: file.key)
    for first, second in pairwise(listing.files):
        if first.key == second.key:
            raise same_key_error(first, second)
    return listing


def same_key_error(first: SourceFile, second: SourceFile, more: str = "") -> TreespecError:
    return TreespecError(
        f"{first.path} and {second.path} would both have the key {first.key!r}; "
        f"use one glob that starts in a folder above both, or rename one{more}"
    )


def is_hidden(path: str) -> bool:
    return bool(_HIDDEN.search(path))


@dataclass
class _Unpacker:
    """Lists what one archive holds, through the archives within it, under one limit."""

    top: SourceFile
    index: ArchiveIndex
    listing: Listing
    room: int

    def files(self) -> list[SourceFile]:
        files = self._within(self.top, 1)
        compressed = [f for f in files if suffix_of(f.key) in COMPRESSIONS and not f.problem]
        if compressed and self.room >= 0:
            self.room += sum(each.size for each in compressed)
            try:
                sizes = self._indexed(" unpacked", lambda: _unpacked_sizes(compressed, self.room))
            except PassingError as error:
                return [replace(self.top, problem=error.cause)]
            self.room -= sum(size for _, size in sizes)
        return files if self.room >= 0 else [replace(self.top, problem=too_expanded().cause)]

    def _within(self, archive: SourceFile, depth: int) -> list[SourceFile]:
        if depth > DEEPEST_ARCHIVE:
            cause = f"archives are more than {DEEPEST_ARCHIVE} deep here; unpack it first"
            return [replace(archive, problem=cause)]
        above = f"{archive.member}/" if archive.member else ""
        try:
            members = self._indexed(above and f" {above}", lambda: _members(archive))
        except SourceError as error:
            return [replace(archive, problem=error.cause)]
        except Exception as error:
            return [replace(archive, problem=f"cannot open the archive: {cause_of(error)}")]
        files = []
        for name, size in members:
            if self.room >= 0 and not _skip(name, key := f"{archive.key}/{name}", self.listing):
                file = replace(archive, key=key, member=above + name, size=size)
                self.room -= size
                files += self._within(file, depth + 1) if is_archive(name) else [file]
        return files

    def _indexed(self, part: str, find: Callable[[], Members]) -> Members:
        if (name := f"{self.top.location} {self.top.stamp}{part}") not in self.index:
            self.index[name] = find()
        self.listing.archives[name] = self.index[name]
        return self.index[name]


def _members(archive: SourceFile) -> Members:
    top = open_archive(archive.location, archive.stamp)
    return (top.inner(archive.member) if archive.member else top).members


def _unpacked_sizes(members: list[SourceFile], room: int) -> Members:
    """Measures compressed members by unpacking them, and stops once `room` is used up."""
    sizes = []
    with Opener() as opener:
        for member in members:
            content = None
            try:
                with opener.open(member) as content:
                    while content.size <= room and content.read(2**20):
                        pass
            except PassingError:
                raise
            except SourceError:
                pass  # A damaged member fails alone when it is flattened.
            sizes.append((member.key, size := content.size if content else 0))
            if (room := room - size) < 0:
                break
    return sizes


def _skip(path: str, key: str, listing: Listing) -> bool:
    if is_hidden(path):
        return True
    name = path.rpartition("/")[2].lower()
    if is_clutter := suffix_of(name) in _CLUTTER_SUFFIXES or name in _CLUTTER_NAMES:
        listing.skipped.append(key)
    return is_clutter
