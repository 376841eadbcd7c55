"""Expanding globs, folders and URLs into a sorted list of source files."""

import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, MutableMapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from pathlib import Path

from treespec_core.errors import PassingError, SourceError, TreespecError
from treespec_core.sources.local_files import list_local, refuse_unstorable
from treespec_core.sources.opening import Opener, too_expanded, unpacking_limit
from treespec_core.sources.remote import list_remote
from treespec_core.sources.source_file import SourceFile, suffix_of
from treespec_core.sources.storage import cause_of, local_path, open_bytes
from treespec_core.sources.unpacking import COMPRESSIONS

_CLUTTER_SUFFIXES = {
    *(".txt", ".md", ".pdf", ".doc", ".docx", ".rtf", ".csv", ".xls", ".xlsx", ".log", ".db"),
    *(".png", ".jpg", ".jpeg", ".gif", ".htm", ".html", ".css", ".js", ".ini", ".yaml", ".yml"),
    *(".dtd", ".xsd", ".xsl", ".xslt", ".md5", ".sha1", ".sha256", ".sig", ".part", ".tmp"),
}
_CLUTTER_NAMES = {"readme", "license", "licence", "mimetype"}
# The names `.` and `..`, which some zips have in their paths, hide nothing.
_HIDDEN = re.compile(r"(^|[/\\])(\.(?!\.?[/\\])|__MACOSX[/\\])")

ArchiveIndex = MutableMapping[str, list[tuple[str, int]]]
"""The name and size of each member, under the zip's location and stamp."""


@dataclass
class Listing:
    files: list[SourceFile] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """The files in a folder or zip whose names show that they are not documents."""
    missing_folders: list[str] = field(default_factory=list)
    missing_paths: list[str] = field(default_factory=list)
    """The paths with no wildcard that do not exist. Each may be a file or a folder."""
    archives: ArchiveIndex = field(default_factory=dict)
    """The members of the zips that were found. A later search can reuse this index."""


def find_sources(
    patterns: Iterable[str],
    folder: Path,
    *,
    outside: Path | None = None,
    archives: ArchiveIndex | None = None,
    known_keys: Collection[str] = (),
) -> Listing:
    """Lists each file once. Relative patterns start at `folder`, and `outside` is not entered.

    A file that is reached only through links keeps its key if that is among `known_keys`.
    """

    @cache
    def known_paths() -> set[str]:
        return {key[: end.start()] for key in known_keys for end in re.finditer("/|$", key)}

    if outside:
        refuse_unstorable(outside)
        refuse_unstorable(folder)
    listing = Listing()
    index = {} if archives is None else archives
    by_real_path: dict[str, SourceFile] = {}
    for pattern in patterns:
        if local_path(pattern) is None:
            matches = list_remote(pattern)
        else:
            matches = list_local(pattern, folder, outside, lambda key: key in known_paths())
        listing.missing_folders += matches.missing_folders
        listing.missing_paths += matches.missing_paths
        for real_path, file in matches.files:
            if not (matches.is_whole_folder and _skip(file.key, file.key, listing)):
                by_real_path.setdefault(real_path, file)
    for file in by_real_path.values():
        is_zip = suffix_of(file.key) == ".zip" and not file.problem
        listing.files += _members(file, index, listing) if is_zip else [file]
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


def _members(archive: SourceFile, index: ArchiveIndex, listing: Listing) -> list[SourceFile]:
    version = f"{archive.location} {archive.stamp}"
    if version not in index:
        try:
            with open_bytes(archive.location) as stream, zipfile.ZipFile(stream) as opened:
                infos = [info for info in opened.infolist() if not info.is_dir()]
        except zipfile.BadZipFile as error:
            return [replace(archive, problem=f"cannot open the zip ({error}); fetch it again")]
        except Exception as error:
            return [replace(archive, problem=f"cannot open the zip: {cause_of(error)}")]
        if repeated := [name for name, n in Counter(i.filename for i in infos).items() if n > 1]:
            return [replace(archive, problem=f"the zip has {repeated[0]} twice; unpack it first")]
        index[version] = [(info.filename, info.file_size) for info in infos]
    listing.archives[version] = index[version]
    members = [
        replace(archive, key=key, member=name, size=size)
        for name, size in index[version]
        if not _skip(name, key := f"{archive.key}/{name}", listing)
    ]
    compressed = [each for each in members if suffix_of(each.key) in COMPRESSIONS]
    room = unpacking_limit(archive.size) - sum(each.size for each in members)
    if compressed and room >= 0:
        room += sum(each.size for each in compressed)
        if (measured := f"{version} unpacked") not in index:
            try:
                index[measured] = _unpacked_sizes(compressed, room)
            except PassingError as error:
                return [replace(archive, problem=error.cause)]
        listing.archives[measured] = index[measured]
        room -= sum(size for _, size in index[measured])
    return members if room >= 0 else [replace(archive, problem=too_expanded().cause)]


def _unpacked_sizes(members: list[SourceFile], room: int) -> list[tuple[str, int]]:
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
