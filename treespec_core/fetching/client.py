"""Downloading one URL to a scratch file, with redirects, retries and conditional requests."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_tz
from functools import cache
from http.client import responses
from importlib.metadata import version
from pathlib import Path
from string import punctuation
from typing import IO, TypeVar
from urllib.parse import quote
from uuid import uuid4

import requests
import tenacity
import urllib3
from requests.adapters import HTTPAdapter
from xxhash import xxh3_128

from treespec_core.fetching.access import Access, absolute, host_of
from treespec_core.fetching.hosts import Hosts
from treespec_core.fetching.outcome import FetchError, NotFoundError, TransientError
from treespec_core.spec.fetch_config import FetchConfig

Checked = TypeVar("Checked")

MOST_REDIRECTS = 10
FIRST_WAIT_SECONDS = 0.5
_PASSING_STATUSES = {202, 408, 425, 429}
_GZIPPED_NAME = re.compile(r"\.t?gz(\?|$)", re.IGNORECASE)


@dataclass
class Download:
    url: str
    """Where the redirects ended."""
    response: requests.Response
    path: Path
    size: int = 0
    digest: str = ""

    @property
    def conditions(self) -> dict[str, str]:
        """The headers that ask for the URL only if it has changed."""
        headers = self.response.headers
        found = {"If-None-Match": headers.get("ETag")}
        modified, now = (parsedate_tz(headers.get(name)) for name in ("Last-Modified", "Date"))
        # A file that was written in this very second may be written again within it.
        if modified and (not now or modified < now):
            found["If-Modified-Since"] = headers["Last-Modified"]
        return {name: value for name, value in found.items() if value}


class Client(ExitStack):
    def __init__(self, access: Access, config: FetchConfig, hosts: Hosts, scratch: Path) -> None:
        super().__init__()
        self._access, self._config, self._hosts, self._scratch = access, config, hosts, scratch
        self._sessions: dict[str, requests.Session] = {}
        self._lock = threading.Lock()
        self.requests = 0

    @contextmanager
    def get(
        self,
        url: str,
        conditions: dict[str, str],
        check: Callable[[Download], Checked],
        megabytes: float | None = None,
    ) -> Iterator[tuple[Download, Checked] | None]:
        """Yields the download and what `check` made of it, or None if there is nothing new."""
        host, path = self._hosts.of(url), self._scratch / uuid4().hex
        limit = min(self._config.max_megabytes, megabytes or self._config.max_megabytes)
        unfinished: list[Download] = []

        def attempt() -> tuple[Download, Checked] | None:
            download = self._download(url, conditions, path, unfinished, limit)
            return (download, check(download)) if download else None

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=tenacity.stop_after_attempt(1 if host.seems_down else 1 + self._config.retries),
            wait=tenacity.wait_exponential(FIRST_WAIT_SECONDS, max=60)
            + tenacity.wait_random(0, FIRST_WAIT_SECONDS),
            sleep=self._hosts.sleep,
            reraise=True,
        )
        try:
            answer = retrying(attempt)
            host.failures_in_a_row = 0
            yield answer
        except TransientError:
            host.failures_in_a_row += 1
            raise
        finally:
            path.unlink(missing_ok=True)

    @contextmanager
    def open(self, url: str, headers: dict[str, str]) -> Iterator[requests.Response]:
        """Sends one request and follows its redirects. Yields a response whose body is unread."""
        for _ in range(1 + MOST_REDIRECTS):
            own = self._access.headers_for(url)
            with self._hosts.turn(url) as host, self._sent(url, own | headers) as response:
                if not response.is_redirect:
                    if not response.ok:
                        host.pause(_retry_after(response))
                    yield response
                    return
            location = quote(response.headers["Location"], safe=punctuation, encoding="latin-1")
            self._access.check_redirect(url := absolute(url, location))
        raise FetchError(f"it redirects more than {MOST_REDIRECTS} times")

    def _download(
        self,
        url: str,
        conditions: dict[str, str],
        path: Path,
        unfinished: list[Download],
        megabytes: float,
    ) -> Download | None:
        """Makes one attempt. If the body breaks off, the download stays in `unfinished`."""
        earlier = unfinished.pop() if unfinished else None
        rest = _rest_of(earlier) if earlier else {}
        # Servers label a .gz file as encoded, and it would be unpacked on the way.
        is_raw = bool(rest or _GZIPPED_NAME.search(url))
        headers = (rest or conditions) | ({"Accept-Encoding": "identity"} if is_raw else {})
        with self.open(url, headers) as response:
            if response.status_code == 204 or (response.status_code == 304 and conditions):
                return None
            continues = response.headers.get("Content-Range", "").startswith
            if earlier and rest and continues(f"bytes {earlier.size}-"):
                download = earlier
            else:
                check_status(response)
                download = Download(response.url, response, path)
            unfinished.append(download)
            with path.open("ab" if download.size else "wb") as file:
                self._copy(response, download, file, not is_raw, megabytes)
            unfinished.clear()
        with path.open("rb") as file:
            download.digest = digest_of(file)
        return download

    def _copy(
        self,
        response: requests.Response,
        download: Download,
        file: IO[bytes],
        decode: bool,
        megabytes: float,
    ) -> None:
        def check(size: int) -> None:
            if size > megabytes * 10**6:
                raise FetchError(f"it is over the limit of {megabytes:,g} MB")

        check(download.size + (response.raw.length_remaining or 0))
        for data in response.raw.stream(2**16, decode_content=decode):
            self._hosts.sleep(0)
            check(download.size + len(data))
            download.size += file.write(data)

    @contextmanager
    def _sent(self, url: str, headers: dict[str, str]) -> Iterator[requests.Response]:
        """Yields the response. Faults of the network, also within the body, become FetchError."""
        with self._lock:
            self.requests += 1
        session, timeout = self._session(url), self._config.timeout
        try:
            with session.get(
                url, headers=headers, timeout=timeout, stream=True, verify=_authorities()
            ) as response:
                yield response
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise _explained(error, timeout) from None

    def _session(self, url: str) -> requests.Session:
        """Returns the site's own session, so that no other host or scheme gets its cookies."""
        site = f"{url.partition(':')[0]} {host_of(url)}"
        with self._lock:
            if site not in self._sessions:
                session = self._sessions[site] = self.enter_context(_PlainSession())
                session.headers["User-Agent"] = _user_agent()
                # Otherwise a default login in ~/.netrc would go to every host.
                session.auth = lambda request: request
                for scheme in ("http://", "https://"):
                    session.mount(scheme, HTTPAdapter(pool_maxsize=self._config.connections))
            return self._sessions[site]


class _PlainSession(requests.Session):
    """Leaves redirects to the client, which decides for each what it may carry."""

    def resolve_redirects(self, *_: object, **__: object) -> Iterator[requests.Response]:  # type: ignore[override]
        return iter(())


def digest_of(file: IO[bytes]) -> str:
    digest = xxh3_128()
    while data := file.read(2**20):
        digest.update(data)
    return digest.hexdigest()[:16]


def check_status(response: requests.Response) -> None:
    if (status := response.status_code) in (200, 203):
        return
    cause = f"the server answers {status} {responses.get(status, '')}".rstrip()
    if status in (404, 410):
        raise NotFoundError(cause)
    if status in _PASSING_STATUSES or status >= 500:
        raise TransientError(cause)
    raise FetchError(f"{cause}; check the headers" if status in (401, 403) else cause)


def _rest_of(download: Download) -> dict[str, str]:
    """Returns the headers that ask for the rest of a body, if its start can be trusted."""
    headers, conditions = download.response.headers, download.conditions
    tag = conditions.get("If-None-Match") or conditions.get("If-Modified-Since")
    if not (download.size and tag) or tag.startswith("W/") or "Content-Encoding" in headers:
        return {}
    return {"Range": f"bytes={download.size}-", "If-Range": tag}


def _retry_after(response: requests.Response) -> float:
    with suppress(urllib3.exceptions.InvalidHeader):
        return urllib3.Retry().get_retry_after(response.raw) or 0
    return 0


def _explained(error: BaseException, timeout: float) -> FetchError:
    """Words a fault by its first cause. The library's own message repeats the URL."""
    is_proxy, first = isinstance(error, requests.exceptions.ProxyError), error
    while earlier := first.__cause__ or first.__context__:
        first = earlier
    cause = getattr(first, "strerror", None) or type(first).__name__
    if reason := getattr(first, "verify_message", None):
        advice = "if its authority is your own, name the bundle in SSL_CERT_FILE"
        return FetchError(f"the server's certificate is not trusted ({reason}); {advice}")
    if isinstance(first, TimeoutError):
        return TransientError(f"the server was silent for {timeout:g} s")
    if isinstance(error, requests.RequestException):
        return TransientError(f"cannot reach the {'proxy' if is_proxy else 'server'}: {cause}")
    return TransientError("the body is cut short or damaged")


def _authorities() -> str | bool:
    names = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")
    for name in filter(os.environ.get, names):
        if not Path(os.environ[name]).exists():
            raise FetchError(f"there is no {os.environ[name]}, which {name} names")
        return os.environ[name]
    return True


@cache
def _user_agent() -> str:
    return f"treespec/{version('treespec')}"
