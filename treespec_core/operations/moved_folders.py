"""Tells a source folder that was moved from another folder whose files have the same names."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from treespec_core.errors import SourceError
from treespec_core.sources.finding import same_key_error
from treespec_core.sources.opening import Opener
from treespec_core.sources.source_file import SourceFile
from treespec_core.sources.storage import as_it_is_now, current_stamp, local_path, real_location
from treespec_core.store.receipts import FileState


@dataclass(frozen=True)
class _Relocation:
    """A key that has rows, and is now found in another place."""

    old: SourceFile
    new: SourceFile
    content_hash: str
    had_vanished: bool


def refuse_taken_keys(files: Iterable[SourceFile], states: Mapping[str, FileState]) -> None:
    """Raises if a file would replace the rows of another folder's file."""
    by_folder: dict[str, list[_Relocation]] = {}
    for new in files:
        if new.problem or not ((state := states.get(new.key)) and state.last_seen):
            continue
        seen, had_vanished = state.last_seen.result, state.name == "vanished"
        if (old := seen.file).location != new.location:
            move = _Relocation(old, new, seen.content_hash, had_vanished)
            by_folder.setdefault(old.path.removesuffix(old.key), []).append(move)
    with Opener() as opener:
        for folder, moves in by_folder.items():
            _check(folder, moves, opener)


def _check(folder: str, moves: list[_Relocation], opener: Opener) -> None:
    """Raises if a file's content differs, unless its whole folder has evidently moved."""
    gone = []
    for move in moves:
        if real_location(move.old.location) == real_location(move.new.location):
            continue
        if not _may_be_there(move.old):
            gone.append(move)
        elif (found := _hash(move.new, opener)) != move.content_hash and (
            not found or found != _hash(move.old, opener)
        ):
            advice = f". If the second is to replace the first, rename the folder {folder}"
            raise same_key_error(move.old, move.new, advice)
    is_folder_there = os.path.isdir(local_path(folder) or "")  # noqa: PTH112
    doubtful = [move for move in gone if is_folder_there or move.had_vanished]
    if doubtful and not any(_hash(move.new, opener) == move.content_hash for move in moves):
        advice = (
            ". The first is gone, but its rows are kept. To give them up, run once with --prune "
            "while no source file has that key"
        )
        raise same_key_error(doubtful[0].old, doubtful[0].new, advice)


def _may_be_there(file: SourceFile) -> bool:
    try:
        return current_stamp(file.location) is not None
    except SourceError:
        return True


def _hash(file: SourceFile, opener: Opener) -> str | None:
    try:
        with opener.open(as_it_is_now(file)) as content:
            return content.hash()
    except SourceError:
        return None
