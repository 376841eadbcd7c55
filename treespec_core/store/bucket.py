"""A store's files in an S3 bucket."""

import shutil
import time
import weakref
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from xxhash import xxh3_128_hexdigest

from treespec_core.errors import StoreError
from treespec_core.sources.storage import cause_of, file_system, refuse_credentials
from treespec_core.store.disk import fresh_name, writing
from treespec_core.store.medium import Listed, Medium

_PAGE = 1000
"""The most keys that S3 lists or deletes in one request."""
_CONFLICT_PAUSES = (0.1, 0.5, 2)


class Bucket(Medium):
    """s3fs and botocore repeat a request that is throttled or cut off."""

    def __init__(self, url: str) -> None:
        refuse_credentials(url)
        self.url = url.rstrip("/")
        self._bucket, _, prefix = self.url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        if not self._bucket:
            raise StoreError(f"{url} names no bucket; write s3://bucket/prefix")

    def __reduce__(self) -> tuple[Any, ...]:
        return Bucket, (self.url,)

    @cached_property
    def _s3(self) -> Any:
        return file_system(self.url)[0]

    @cached_property
    def _copies(self) -> Path:
        """A private folder for drafts and downloads, which goes when this object does."""
        folder = mkdtemp(prefix="treespec-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def read(self, name: str) -> bytes:
        with self._explained():
            return bytes(self._s3.cat_file(self._path(name), start=0))

    def local(self, name: str) -> Path:
        if not (path := self._copy(name)).exists():
            (draft := self._copies / fresh_name()).write_bytes(self.read(name))
            draft.replace(path)
        return path

    @contextmanager
    def writing(self, name: str, *, durable: bool = True) -> Iterator[Path]:
        draft = self._copies / fresh_name()
        try:
            with writing(draft):
                yield draft
            with self._explained():
                self._s3.put_file(str(draft), self._path(name))
        finally:
            draft.unlink(missing_ok=True)

    def create(self, name: str, data: bytes) -> bool:
        for pause in (*_CONFLICT_PAUSES, None):
            with self._explained():
                try:
                    self._call("put_object", Key=self._prefix + name, Body=data, IfNoneMatch="*")
                    return True
                except OSError as error:
                    status = _response(error).get("ResponseMetadata", {}).get("HTTPStatusCode")
                    if status == 412:
                        # If the first answer was lost, the repeat has met its own file.
                        return self.read_if_there(name) == data
                    # 409 says that another write of this name is under way.
                    if status != 409 or pause is None:
                        raise
            time.sleep(pause)
        return False

    def make_durable(self, names: Collection[str]) -> None:
        """S3 answers a write only once it is durable."""

    def stat(self, name: str) -> Listed | None:
        with suppress(FileNotFoundError), self._explained():
            found = self._call("head_object", Key=self._prefix + name)
            return _listed(found["ContentLength"], found)
        return None

    def list(self, folder: str, most: int | None = None) -> dict[str, Listed]:
        found: dict[str, Listed] = {}
        query = {"Prefix": f"{self._prefix}{folder}/", "MaxKeys": most or _PAGE}
        while True:
            with self._explained():
                page = self._call("list_objects_v2", **query)
            for each in page.get("Contents", ()):
                if not each["Key"].endswith("/"):
                    found[each["Key"].removeprefix(self._prefix)] = _listed(each["Size"], each)
            if not page.get("IsTruncated") or (most and len(found) >= most):
                return found
            query["ContinuationToken"] = page["NextContinuationToken"]

    def delete(self, names: Iterable[str]) -> None:
        objects = [{"Key": self._prefix + name} for name in names]
        for start in range(0, len(objects), _PAGE):
            with self._explained():
                page = {"Objects": objects[start : start + _PAGE], "Quiet": True}
                refusals = self._call("delete_objects", Delete=page).get("Errors", ())
            for each in refusals:
                raise StoreError(
                    f"s3://{self._bucket}/{each['Key']} cannot be deleted: {each['Code']}"
                )

    def _call(self, operation: str, **arguments: Any) -> Any:
        return self._s3.call_s3(operation, Bucket=self._bucket, **arguments)

    def _path(self, name: str) -> str:
        return f"{self._bucket}/{self._prefix}{name}"

    def _copy(self, name: str) -> Path:
        return self._copies / xxh3_128_hexdigest(name.encode())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Leaves only a missing key as FileNotFoundError, so that an outage is never damage."""
        try:
            yield
        except Exception as error:
            is_bucket = _response(error).get("Error", {}).get("Code") == "NoSuchBucket"
            if isinstance(error, ValueError) or (
                isinstance(error, FileNotFoundError) and not is_bucket
            ):
                raise
            if is_bucket or isinstance(error, PermissionError):
                raise StoreError(f"{self.url}: {cause_of(error)}") from None
            raise ConnectionError(f"{self.url}: {cause_of(error)}") from None


def _response(error: Exception) -> dict[str, Any]:
    """Returns S3's own answer, which s3fs keeps as the cause."""
    return getattr(error.__cause__, "response", {})


def _listed(size: int, found: dict[str, Any]) -> Listed:
    return Listed(size, found["LastModified"].timestamp(), f"{size} {found['ETag']}")
