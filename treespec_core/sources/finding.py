"""From globs, folders and URLs to a sorted list of source files."""

import glob
import os
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, MutableMapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from treespec_core.errors import TreespecError
from treespec_core.sources.files import SourceFile, suffix_of, with_suffixes_in_any_case
from treespec_core.sources.remote import list_remote
from treespec_core.sources.storage import cause_of, is_url, local_info, open_bytes, source_file

_CLUTTER_SUFFIXES = {
    *(".txt", ".md", ".pdf", ".doc", ".docx", ".rtf", ".csv", ".xls", ".xlsx", ".log", ".db"),
    *(".png", ".jpg", ".jpeg", ".gif", ".htm", ".html", ".css", ".js", ".ini", ".yaml", ".yml"),
    *(".dtd", ".xsd", ".xsl", ".xslt", ".md5", ".sha1", ".sha256", ".sig", ".part", ".tmp"),
}
_CLUTTER_NAMES = {"readme", "license", "licence", "mimetype"}

ArchiveIndex = MutableMapping[str, list[tuple[str, int]]]
"""The name and size of each member, under the zip's location and stamp."""


@dataclass
class Listing:
    files: list[SourceFile] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """What a folder or zip held that is not a document, to judge by its name."""
    missing_folders: list[str] = field(default_factory=list)
    archives: ArchiveIndex = field(default_factory=dict)
    """Of the zips that were found. Given to a later search, it saves opening them."""


def find_sources(
    patterns: Iterable[str],
    folder: Path,
    *,
    outside: Path | None = None,
    archives: ArchiveIndex | None = None,
) -> Listing:
    """Relative patterns start at `folder`. No search goes into the folder `outside`."""
    listing = Listing()
    index = {} if archives is None else archives
    excluded = f"{os.path.normpath(outside.absolute())}{os.sep}" if outside else None
    by_location: dict[str, SourceFile] = {}
    for pattern in patterns:
        found = _remote(pattern, listing) if is_url(pattern) else _local(pattern, folder, listing)
        for file in found:
            start = file.location.removesuffix(file.key)
            if start == excluded:
                raise TreespecError(f"{outside} holds source files; give the store its own folder")
            if not (excluded and excluded.startswith(start) and file.location.startswith(excluded)):
                by_location.setdefault(file.location, file)
    for file in by_location.values():
        is_zip = suffix_of(file.key) == ".zip"
        listing.files += _members(file, index, listing) if is_zip else [file]
    listing.files.sort(key=lambda file: file.key)
    for first, second in zip(listing.files, listing.files[1:], strict=False):
        if first.key == second.key:
            raise TreespecError(
                f"{first.path} and {second.path} would both have the key {first.key!r}; "
                "use one glob that starts in a folder above both, or rename one"
            )
    return listing


def _local(pattern: str, folder: Path, listing: Listing) -> Iterator[SourceFile]:
    base, parts = folder, list(Path(pattern).expanduser().parts)
    while parts and (not glob.has_magic(parts[0]) or _is_meant_literally(base, parts[0])):
        base /= parts.pop(0)
    base = Path(os.path.normpath(base.absolute()))
    if parts:
        below = with_suffixes_in_any_case(str(Path(*parts)))
        names = glob.glob(below, root_dir=base, recursive=True)  # noqa: PTH207
    elif base.is_dir():
        names = glob.glob("**", root_dir=base, recursive=True)  # noqa: PTH207
    else:
        base, names = base.parent, [base.name]
    if not base.is_dir():
        listing.missing_folders.append(str(base))
    is_whole_folder = not parts and not (folder / Path(pattern).expanduser()).is_file()
    for name in names:
        location = f"{base}{os.sep}{name}"
        if info := local_info(location):
            key = name.replace(os.sep, "/").encode(errors="backslashreplace").decode()
            if not (is_whole_folder and _skip(key, listing)):
                yield source_file(key, location, info)


def _is_meant_literally(base: Path, part: str) -> bool:
    return "*" not in part and "?" not in part and (base / part).exists()


def _remote(url: str, listing: Listing) -> Iterator[SourceFile]:
    found = list_remote(url)
    listing.missing_folders += found.missing_folders
    return (
        file for file in found.files if not (found.is_whole_folder and _skip(file.key, listing))
    )


def _members(archive: SourceFile, index: ArchiveIndex, listing: Listing) -> list[SourceFile]:
    version = f"{archive.location} {archive.stamp}"
    if version not in index:
        try:
            with open_bytes(archive.location) as stream, zipfile.ZipFile(stream) as opened:
                members = [info for info in opened.infolist() if not info.is_dir()]
        except zipfile.BadZipFile as error:
            return [replace(archive, problem=f"cannot open the zip ({error}); fetch it again")]
        except Exception as error:
            return [replace(archive, problem=f"cannot open the zip: {cause_of(error)}")]
        if repeated := [name for name, n in Counter(i.filename for i in members).items() if n > 1]:
            return [replace(archive, problem=f"the zip has {repeated[0]} twice; unpack it first")]
        index[version] = [(info.filename, info.file_size) for info in members]
    listing.archives[version] = index[version]
    return [
        replace(archive, key=key, member=name, size=size)
        for name, size in index[version]
        if not _skip(key := f"{archive.key}/{name}", listing)
    ]


def _skip(key: str, listing: Listing) -> bool:
    name = key.rpartition("/")[2].lower()
    if name.startswith(".") or "/__MACOSX/" in f"/{key}":
        return True
    if is_clutter := suffix_of(name) in _CLUTTER_SUFFIXES or name in _CLUTTER_NAMES:
        listing.skipped.append(key)
    return is_clutter
