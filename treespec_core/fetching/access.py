"""Where the requests of one origin may go, and what they may carry."""

import ipaddress
import os
import re
import socket
from base64 import b64encode
from functools import cache
from urllib.parse import quote, unquote, urldefrag, urljoin

import requests
from urllib3.util import parse_url

from treespec_core.errors import TreespecError
from treespec_core.fetching.outcome import FetchError
from treespec_core.spec.fetch_config import DATE, Origin
from treespec_core.spec.variables import VARIABLE

SHORTEST_SECRET = 6
"""A shorter value would be found by chance in other parts of a URL."""

_SECRET_WORDS = r"key(?!word)|token|secret|sig\b|signature|pass\b|passw|auth\b|authoriz|credential"
_SECRET_NAME = rf"[\w.-]*(?:{_SECRET_WORDS}|session|cookie)[\w.-]*"
_SECRET_PARAMETER = re.compile(rf"(?<=[?&;])({_SECRET_NAME})=([^&#\s]+)", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)([^/?#\s]*)@")


class Access:
    def __init__(self, origin: Origin) -> None:
        self._hosts = {host.lower() for host in origin.hosts}
        self._secrets: dict[str, str] = {}
        """Each secret value under the name that stands in for it."""
        self.url = self._filled_url(origin.url)
        self._headers = {name: self._header(name, text) for name, text in origin.headers.items()}
        if login := _LOGIN.search(self.url):
            self.url = self.url.replace(login[0], "", 1)
            user, _, password = map(unquote, login[1].partition(":"))
            basic = b64encode(f"{user}:{password}".encode()).decode()
            self._headers.setdefault("Authorization", f"Basic {basic}")
            self._secrets["password"] = password or user
        self._as_written: dict[str, str] = {}
        """The URL's own spelling of a secret parameter. There, `+` may stand for a space."""
        for name, value in _SECRET_PARAMETER.findall(self.url):
            if unquote(value) not in self._secrets.values():
                while name in self._secrets:
                    name += "_"
                self._secrets[name], self._as_written[name] = unquote(value), value
        self._secrets = {k: v for k, v in self._secrets.items() if len(v) >= SHORTEST_SECRET}
        self.identity = repr([origin.url, origin.headers, _SECRET_PARAMETER.sub("", self.url)])
        """What tells this origin from others. It outlasts a new secret in the environment."""
        try:
            self._home = absolute("", DATE.sub("0", self.url))
        except FetchError as error:
            if "@" in self.url:
                raise TreespecError(
                    "fetch: a URL with a login is malformed; in a name or a password,"
                    " write / as %2F, ? as %3F and # as %23"
                ) from None
            raise TreespecError(f"cannot fetch {self.shown(self.url)}: {error}") from None

    def headers_for(self, url: str) -> dict[str, str]:
        """Returns the spec's headers if the URL is on the first one's host, and no less secure."""
        is_downgrade = self._home.startswith("https:") and url.startswith("http:")
        if host_of(url) == host_of(self._home) and not is_downgrade:
            return self._headers
        if self.masked(url) != url:
            place = "plain http" if is_downgrade else host_of(url)
            raise FetchError(f"the server's link would take a secret to {place}")
        return {}

    def check_link(self, url: str) -> None:
        if not self._is_named(url):
            raise FetchError(f"it is on another host; to allow that, add {host_of(url)} to hosts")

    def check_redirect(self, url: str) -> None:
        """Refuses a redirect from a public server to a private address that is not named."""
        if not self._is_named(url) and _is_private(url) and not _is_private(self._home):
            raise FetchError(
                f"it redirects to a private address; to allow that, add {host_of(url)} to hosts"
            )

    def masked(self, text: str) -> str:
        """Returns the text with ${NAME} in place of each secret."""
        for name, value in sorted(self._secrets.items(), key=lambda each: -len(each[1])):
            text = _spellings(value).sub(f"${{{name}}}", text)
        return text

    def unmasked(self, url: str) -> str:
        for name, value in self._secrets.items():
            place, mark, query = url.partition("?")
            query = query.replace(f"${{{name}}}", self._as_written.get(name, quote(value, safe="")))
            url = place.replace(f"${{{name}}}", quote(value)) + mark + query
        return url

    def shown(self, text: str) -> str:
        """Masks the text, and also hides the tokens that a server may have put in a URL."""
        return _SECRET_PARAMETER.sub(r"\1=***", _LOGIN.sub("", self.masked(text)))

    def _is_named(self, url: str) -> bool:
        return bool({host_of(url), parse_url(url).host} & {host_of(self._home), *self._hosts})

    def _filled_url(self, written: str) -> str:
        def fill(variable: re.Match[str]) -> str:
            before, after = written[: variable.start()], written[variable.end() :]
            is_authority = "/" not in before.rpartition("://")[2] and "?" not in before
            is_login = is_authority and re.match(r"[^/?]*@", after)
            if is_authority and not is_login:
                return _value_of(variable[1])
            value = self._secrets[variable[1]] = _value_of(variable[1])
            return quote(value, safe="" if is_login or "?" in before else "/")

        return VARIABLE.sub(fill, written)

    def _header(self, name: str, written: str) -> str:
        self._secrets |= {each: _value_of(each) for each in VARIABLE.findall(written)}
        value = VARIABLE.sub(lambda variable: self._secrets[variable[1]], written).strip()
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[\t -~]*", value):
            raise TreespecError(f"fetch: the header {name!r} must be one line of plain ASCII")
        if re.fullmatch(_SECRET_NAME, name, re.IGNORECASE) and not VARIABLE.search(written):
            self._secrets[name] = value.rpartition(" ")[2]
        return value


def absolute(base: str, link: str) -> str:
    """Returns a link as the URL that would be asked for, with no login or fragment."""
    try:
        url = urldefrag(urljoin(base, link.strip())).url
        if not url.lower().startswith(("http://", "https://")):
            raise FetchError(f"{url[:80]} is not an http or https URL")
        prepared = requests.PreparedRequest()
        prepared.prepare_url(url, None)
        return parse_url(str(prepared.url))._replace(auth=None).url
    except FetchError:
        raise
    except ValueError:
        raise FetchError("it is, or leads to, a malformed URL") from None


def host_of(url: str) -> str:
    """Returns the host, with its port unless that is the scheme's own."""
    parts = parse_url(url)
    is_usual = parts.port in (None, 443 if parts.scheme == "https" else 80)
    return str(parts.host) if is_usual else f"{parts.host}:{parts.port}"


@cache
def _spellings(value: str) -> re.Pattern[str]:
    """Returns a pattern for a value, whichever of its characters are percent-encoded."""

    def character(each: str) -> str:
        encoded = "".join(f"%{byte:02X}" for byte in os.fsencode(each))
        return f"(?:(?i:{encoded})|{'[ +]' if each == ' ' else re.escape(each)})"

    return re.compile("".join(map(character, value)))


def _is_private(url: str) -> bool:
    try:
        found = socket.getaddrinfo(str(parse_url(url).host).strip("[]"), None)
    except (OSError, UnicodeError):
        return False  # Behind a proxy, only the proxy can look up public names.
    return any(not ipaddress.ip_address(address[0]).is_global for *_, address in found)


def _value_of(variable: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        raise TreespecError(f"fetch: set the environment variable {variable}")
    return value
