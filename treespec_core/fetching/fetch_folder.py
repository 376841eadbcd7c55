"""The folder or S3 prefix that is fetched into. A file appears whole, and is never replaced."""

import fcntl
import os
import shutil
import tempfile
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from treespec_core.errors import TreespecError
from treespec_core.fetching.client import digest_of
from treespec_core.fetching.file_names import VersionName
from treespec_core.sources.storage import cause_of, file_system, is_url, open_bytes
from treespec_core.store.disk import sync

STATE_FOLDER = ".treespec-fetch"


class FetchFolder(ABC):
    def __init__(self, location: str, scratch: Path) -> None:
        self.location, self.scratch = location, scratch
        self.names: set[str] = set()
        self._versions = defaultdict[str, list[VersionName]](list)
        self._lock = threading.Lock()
        for name in self._list():
            self._note(name)

    def versions(self, stem: str) -> list[VersionName]:
        return sorted(self._versions[stem], key=str)

    def digest(self, name: str) -> str:
        with open_bytes(f"{self.location}/{name}") as file:
            return digest_of(file)

    def add(self, name: str, path: Path) -> bool:
        """Makes a scratch file appear under the name. Returns False if the name is taken."""
        is_added = name not in self.names and self._create(name, path)
        self._note(name)
        return is_added

    def read_state(self, name: str) -> bytes | None:
        try:
            with open_bytes(f"{self.location}/{STATE_FOLDER}/{name}") as file:
                return file.read()
        except FileNotFoundError:
            return None

    @abstractmethod
    def write_state(self, name: str, data: bytes) -> None: ...

    @abstractmethod
    def _list(self) -> list[str]: ...

    @abstractmethod
    def _create(self, name: str, path: Path) -> bool: ...

    def _note(self, name: str) -> None:
        if name not in self.names and (version := VersionName.parse(name)):
            self._versions[version.stem].append(version)
        self.names.add(name)


class _FolderOnDisk(FetchFolder):
    def write_state(self, name: str, data: bytes) -> None:
        (draft := self.scratch / uuid4().hex).write_bytes(data)
        sync(draft)
        draft.replace(Path(self.location, STATE_FOLDER, name))

    def _list(self) -> list[str]:
        return [path.name for path in Path(self.location).iterdir()]

    def _create(self, name: str, path: Path) -> bool:
        sync(path)
        with self._lock:
            if is_free := not os.path.lexists(target := Path(self.location, name)):
                path.rename(target)
        return is_free


class _FolderOnS3(FetchFolder):
    def write_state(self, name: str, data: bytes) -> None:
        fs, folder = file_system(self.location)
        with self._explained():
            fs.pipe_file(f"{folder}/{STATE_FOLDER}/{name}", data)

    def _list(self) -> list[str]:
        fs, folder = file_system(self.location)
        with self._explained():
            # Unlike ls, this gives nothing for a new prefix and raises for a missing bucket.
            return [each.removeprefix(f"{folder}/") for each in fs.find(folder)]

    def _create(self, name: str, path: Path) -> bool:
        fs, folder = file_system(self.location)
        with self._explained():
            try:
                fs.put_file(str(path), f"{folder}/{name}", mode="create")
            except OSError:
                # Servers word the refusal of a name that is taken in several ways.
                if not fs.exists(f"{folder}/{name}"):
                    raise
                return False
        return True

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise TreespecError(f"cannot fetch into {self.location}: {cause_of(error)}") from None


@contextmanager
def open_folder(location: str) -> Iterator[FetchFolder]:
    """Makes the folder if need be. On a file system, it waits for any other fetch into it."""
    if is_url(location):
        with tempfile.TemporaryDirectory() as temporary:
            yield _FolderOnS3(location.rstrip("/"), Path(temporary))
        return
    if Path(location).is_file():
        raise TreespecError(f"{location} is a file; name a folder to fetch into")
    (state := Path(location, STATE_FOLDER)).mkdir(parents=True, exist_ok=True)
    with (state / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(scratch := state / "scratch", ignore_errors=True)
        scratch.mkdir()
        yield _FolderOnDisk(location, scratch)
