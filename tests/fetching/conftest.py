import pytest

from tests.fetching.feeds import Site
from tests.fetching.web import serving
from treespec_core.fetching import client


@pytest.fixture(autouse=True)
def _no_waits_or_proxies(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def web():
    with serving() as web:
        yield web


@pytest.fixture
def other():
    with serving() as web:
        yield web


@pytest.fixture
def site(web, tmp_path):
    return Site(web, tmp_path)
