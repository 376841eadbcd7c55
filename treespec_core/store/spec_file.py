"""Rewriting a spec file that its user may be editing."""

import shutil
from pathlib import Path

from treespec_core.errors import TreespecError
from treespec_core.store.disk import replacing, sync
from treespec_core.store.medium import Medium


class EditedError(Exception):
    """The file was saved by someone else since it was read."""


class SpecFile:
    """A file as it was when this was made. It need not be there."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_file():
            raise TreespecError(f"{path} is not a regular file; name a file for the spec")
        self._path = path.resolve()
        self._content = self._read()

    @property
    def text(self) -> str | None:
        if self._content is None:
            return None
        return self._content.decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def write(self, text: str) -> None:
        """Raises EditedError, and writes nothing, if the file is no longer as it was."""
        with replacing(self._path) as draft:
            draft.write_bytes(text.encode())
            if self._path.exists():
                shutil.copymode(self._path, draft)
            # Editors take no lock, so all that is slow comes before the comparison.
            sync(draft)
            if self._read() != self._content:
                raise EditedError

    def _read(self) -> bytes | None:
        try:
            return self._path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None


class RemoteSpecFile(SpecFile):
    def __init__(self, medium: Medium, name: str) -> None:
        self._medium, self._name = medium, name
        self._content = self._read()

    def write(self, text: str) -> None:
        if self._read() != self._content:
            raise EditedError
        self._medium.write(self._name, text.encode())

    def _read(self) -> bytes | None:
        return self._medium.read_if_there(self._name)
