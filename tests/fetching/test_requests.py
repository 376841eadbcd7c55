"""Faults of servers, and what a request may carry to whom."""

import datetime as dt
import gzip
import ipaddress
import logging
import ssl
import threading
import time
from base64 import b64encode

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.fetching.feeds import page
from tests.fetching.test_lists import index
from tests.fetching.web import Answer, redirect, serving
from tests.sources.test_finding import zipped
from tests.workbench import files_in
from treespec_core import TreespecError
from treespec_core.fetching.access import Access
from treespec_core.fetching.client import Client
from treespec_core.fetching.hosts import Hosts
from treespec_core.fetching.outcome import FetchError
from treespec_core.spec.fetch_config import Origin

SECRET = "s3cr/t+value"
XML, JSON, ZIP = page(*range(9)).encode(), b'{"a": [1, {"b": 2}]}', zipped({"a.xml": "<a/>"})
UNMEASURED = {"Content-Length": None}
BAD_BODIES = {
    "cut": ("a.xml", XML, Answer(XML, breaks_at=50), "cut short"),
    "xml": ("a.xml", XML, Answer(XML[:-7], headers=UNMEASURED), "cut short"),
    "xml in a tag": ("a.xml", XML, Answer(XML[:9]), "cut short"),
    "xml after an empty element": ("a.xml", XML, Answer("<a><b/>"), "cut short"),
    "json": ("a.json", JSON, Answer(JSON[:-2], headers=UNMEASURED), "cut short"),
    "zip": ("a.zip", ZIP, Answer(ZIP[:-30]), "cut short"),
    "gzip": ("a.xml.gz", gzip.compress(XML), Answer(gzip.compress(XML)[:-4]), "cut short"),
    "chunks": (
        "a.csv",
        b"a,b",
        Answer("2\r\na,\r\n", headers=UNMEASURED | {"Transfer-Encoding": "chunked"}),
        "cut short",
    ),
    "html": ("a.xml", XML, Answer("\n<!DOCTYPE html><title>Sign in</title>"), "a web page"),
    "xhtml": ("a.zip", ZIP, Answer('<?xml version="1.0"?><html xmlns="x"></html>'), "a web page"),
    "heading": ("a.xml", XML, Answer("<h1>Oops</h1>", 200, {"Content-Type": "text/html"}), "web"),
    "text": ("a.json", JSON, Answer("Service unavailable"), "not a .json file"),
    "error": ("a.xml.gz", gzip.compress(XML), Answer("<Error/>"), "not compressed"),
    "empty": ("a.xml", XML, Answer(""), "empty"),
    "status": ("a.xml", XML, Answer(XML, 502), "502 Bad Gateway"),
}


@pytest.mark.parametrize(("name", "good", "bad", "words"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_body_is_tried_again_and_never_kept(site, web, name, good, bad, words):
    web.files, web.faults = {f"/{name}": good}, {f"/{name}": [bad] * 3}
    report = site.fetch(f"/{name}", config={"retries": 1})
    assert (words in report.failed[0].cause, site.names()) == (True, []), report.failed
    [kept] = site.fetch(f"/{name}", config={"retries": 1}).files
    assert (site.into / kept).read_bytes() == good


@pytest.mark.parametrize(
    "body",
    [
        b"<a/>",
        b"\xef\xbb\xbf\n<x:a xmlns:x='u'>&own;</x:a >\n<!-- served in 1 ms -->",
        b"<!DOCTYPE a [<!ENTITY e '<html>'>]><a>&e;</a><?done?>",
        '<?xml version="1.0" encoding="UTF-16"?><año>é</año>'.encode("utf-16"),
        b"<a>" + b"<b>text</b>" * 20_000 + b"</a>",
        b"<a>1</a>\n<?xml version='1.0'?><a>2</a>",
        b'{"a": NaN}',
        '{"a": 1}'.encode("utf-16"),
        b"\xef\xbb\xbf{}",
    ],
    ids=range(9),
)
def test_a_whole_document_is_kept_whatever_its_type_is_said_to_be(site, web, body):
    web.files["/a"] = Answer(body, headers={"Content-Type": "text/html"})
    report = site.fetch("/a")
    assert (report.failed, [(site.into / n).read_bytes() for n in report.files]) == ([], [body])


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_download_goes_on_from_where_it_broke(site, web, has_ranges):
    body = page(*range(9000)).encode()

    def rest(request):
        start = int(request.headers["Range"].removeprefix("bytes=")[:-1])
        assert request.headers["If-Range"] == '"1"'
        span = {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}
        return Answer(body[start:], 206, span) if has_ranges else body

    web.faults["/a.xml"] = [Answer(body, headers={"ETag": '"1"'}, breaks_at=150_000), rest]
    assert (site.fetch("/a.xml").requests, site.texts()) == (2, [body.decode()])


def test_retry_after_is_obeyed_and_a_long_one_ends_the_visit(site, web):
    times = []
    web.faults["/a.xml"] = [
        lambda _, answer=answer: times.append(time.monotonic()) or answer
        for answer in (Answer(status=429, headers={"Retry-After": 1}), page(1))
    ]
    assert (site.fetch("/a.xml").ok, times[1] - times[0] >= 1) == (True, True)
    assert web.requests[0].headers["User-Agent"].startswith("treespec/")

    later = Answer(status=503, headers={"Retry-After": "Fri, 31 Dec 2999 23:59:59 GMT"})
    web.files = {"/": index("b.xml", "c.xml"), "/b.xml": later}
    report = site.fetch("/", links="*", config={"connections": 1})
    assert ["left alone" in each.cause for each in report.failed] == [True, True]
    assert web.asked() == ["/", "/b.xml"]


def test_a_host_that_is_down_is_not_tried_again_for_each_url(site, web):
    web.files = {f"/{n}.xml": Answer(status=503) for n in range(8)}
    web.files["/"] = index(*web.files)
    report = site.fetch("/", links="*", config={"connections": 1, "retries": 2})
    assert (len(report.failed), report.requests) == (8, 1 + 5 * 3 + 3)


def test_silence_a_closed_port_and_a_loop_of_redirects_each_fail_alone(site, web):
    with serving() as closed:
        pass
    done = threading.Event()
    web.files = {"/slow": lambda _: done.wait(30) and "", "/loop": redirect("/loop")}
    [slow] = site.fetch("/slow", config={"timeout": 0.05, "retries": 0}).failed
    done.set()
    assert slow.cause == "the server was silent for 0.05 s"
    web.files["/a"] = page(1)
    origins = [{"url": url} for url in (f"{closed.url}/a", f"{web.url}/loop", f"{web.url}/a")]
    assert {each.cause for each in site.fetch(config={"from": origins}).failed} == {
        "cannot reach the server: Connection refused",
        "it redirects more than 10 times",
    }
    assert site.ids() == [1]


@pytest.mark.parametrize(
    "answer",
    [
        Answer(" " * 2000, breaks_at=0),
        Answer(" " * 2000, headers=UNMEASURED),
        Answer(gzip.compress(b" " * 2000), headers={"Content-Encoding": "gzip"}),
    ],
)
def test_a_file_over_the_limit_is_refused_at_once(site, web, answer):
    web.files["/a"] = answer
    report = site.fetch("/a", config={"max_megabytes": 0.001})
    assert (report.failed[0].cause, report.requests) == ("it is over the limit of 0.001 MB", 1)


def test_links_stay_on_the_host_unless_others_are_named(site, web, other):
    web.files["/head.atom"], other.files["/b"] = page(2, next=f"{other.url}/b"), page(1)
    host, entry = other.url.removeprefix("http://"), {"follow": "next", "headers": {"X-A": "b"}}
    assert f"add {host} to hosts" in site.fetch(**entry).failed[0].cause
    web.files["/"] = index(f"{other.url}/b")
    assert (site.fetch("/", links="b").ok, other.requests) == (False, [])
    assert (site.fetch(**entry, hosts=host).ok, site.ids()) == (True, [1, 2])
    assert "X-A" not in other.requests[0].headers


@pytest.mark.parametrize("link", ["file://{}", "http://[{}"])
def test_a_link_that_is_not_http_is_not_followed(site, web, link):
    (local := site.folder / "local.xml").write_text(page(9))
    link = link.format(local)
    web.files = {"/head.atom": page(1, next=link), "/moved": redirect(link)}
    assert (site.fetch(follow="next").ok, site.fetch("/moved").ok) == (False, False)
    assert site.ids() == [1]


def test_a_redirect_takes_no_header_login_or_cookie_to_another_host(site, web, other, monkeypatch):
    (netrc := site.folder / "netrc").write_text("default login me password from-netrc")
    monkeypatch.setenv("NETRC", str(netrc))
    monkeypatch.setenv("TOKEN", f"{SECRET}\n")
    web.files = {"/a": Answer(status=307, headers={"Location": "/b", "Set-Cookie": "id=1"})}
    web.files["/b"], other.files["/c"] = redirect(f"{other.url}/c"), page(1)
    url = web.url.replace("://", "://me:${TOKEN}@") + "/a"
    assert (site.fetch(url, headers={"X-Own": "Key ${TOKEN}"}).ok, site.ids()) == (True, [1])
    sent = {
        "X-Own": f"Key {SECRET}",
        "Authorization": f"Basic {b64encode(f'me:{SECRET}'.encode()).decode()}",
        "Cookie": "id=1",
    }
    assert sent.items() <= web.requests[1].headers.items()
    assert not sent.keys() & other.requests[0].headers.keys()


@pytest.mark.parametrize(
    "query",
    [
        "k=${TOKEN}",
        "api_key=s3cr%2Ft%2Bvalue",
        "api_key=s3cr%2Ft+value",
        "search_key=s3cr+words",
        "key=s3cr-one&key=s3cr-two",
    ],
)
def test_a_secret_in_the_url_is_sent_to_its_host_and_written_nowhere(
    site, web, other, monkeypatch, caplog, query
):
    monkeypatch.setenv("TOKEN", SECRET)
    for logger in (None, "urllib3"):
        caplog.set_level(logging.DEBUG, logger)
    sent = query.replace("${TOKEN}", "s3cr%2Ft%2Bvalue")
    web.files[f"/a?{sent}"] = Answer("[1]", headers={"Link": f"</b?{sent}>; rel=next"})
    web.files[f"/b?{sent}"] = redirect(f"{other.url}/b?{sent}")
    report = site.fetch(f"/a?{query}", follow="next")
    assert ("would take a secret to" in report.failed[0].cause, other.requests) == (True, [])
    assert "GET /a?" in caplog.text
    assert "s3cr" not in f"{report} {caplog.text} {files_in(site.into)} {site.spec(f'/a?{query}')}"
    web.files[f"/b?{sent}"] = "[2]"
    assert (site.fetch(f"/a?{query}", follow="next").ok, site.texts()) == (True, ["[1]", "[2]"])


@pytest.mark.parametrize("password", ["s3cr/et", "s3cr#et", "s3cr?et"])
def test_a_password_that_breaks_the_url_is_not_shown(site, web, password):
    with pytest.raises(TreespecError, match="write / as %2F") as raised:
        site.fetch(web.url.replace("://", f"://me:{password}@") + "/a")
    assert "s3cr" not in str(raised.value)


def test_a_link_cannot_ask_for_a_variable(site, web, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    web.files["/head.atom"] = page(1, next="b?x=${TOKEN}")
    site.fetch(follow="next", headers={"X-Own": "${TOKEN}"})
    assert web.asked() == ["/head.atom", "/b?x=$%7BTOKEN%7D"]


@pytest.mark.parametrize(("value", "words"), [("", "variable TOKEN"), ("s3cr\net", "one line")])
def test_a_missing_or_broken_secret_stops_before_any_request(site, web, monkeypatch, value, words):
    monkeypatch.setenv("TOKEN", value)
    with pytest.raises(TreespecError, match=words) as raised:
        site.fetch(headers={"Authorization": "Bearer ${TOKEN}"})
    assert ("s3cr" in str(raised.value), web.requests) == (False, [])


def test_rules_that_depend_on_the_first_url_being_public_and_secure():
    access = Access(Origin(url="https://1.2.3.4/a", headers={"X-Own": "b"}, hosts=["127.0.0.2"]))
    assert access.headers_for("https://1.2.3.4:443/b") == {"X-Own": "b"}
    assert access.headers_for("http://1.2.3.4/b") == {}
    access.check_redirect("http://127.0.0.2/b")
    with pytest.raises(FetchError, match="private address"):
        access.check_redirect("http://127.0.0.1/b")


def test_cookies_from_https_do_not_go_to_plain_http(site):
    config = site.spec("https://127.0.0.1/a").fetch
    with Client(Access(config.from_[0]), config, Hosts(1), site.folder) as client:
        client._session("https://127.0.0.1/a").cookies["id"] = "1"
        assert client._session("https://127.0.0.1:443/b").cookies
        assert not client._session("http://127.0.0.1/b").cookies


def test_the_proxy_comes_from_the_environment(site, web, other, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", other.url)
    other.files[f"{web.url}/head.atom"] = page(1)
    assert (site.fetch().ok, web.requests) == (True, [])


def own_certificate(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    days = dt.datetime(2020, 1, 1), dt.datetime(2120, 1, 1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *days)
    certificate = builder.add_extension(address, False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_a_certificate_is_trusted_only_with_its_bundle(site, monkeypatch, variable):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(bundle := own_certificate(site.folder / "own.pem"))
    with serving(tls) as secure:
        secure.files["/a"] = page(1)
        report = site.fetch(f"{secure.url}/a")
        assert ("is not trusted" in report.failed[0].cause, report.requests) == (True, 1)
        monkeypatch.setenv(variable, str(bundle))
        assert site.fetch(f"{secure.url}/a").ok
