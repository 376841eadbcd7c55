"""Sources on a web server, which is started on loopback."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.sources.test_finding import SPEC, document
from treespec_core import run

pytest.importorskip("aiohttp")


class Handler(SimpleHTTPRequestHandler):
    def send_header(self, name, value):
        if name != "Last-Modified" or "undated" not in self.path:
            super().send_header(name, value)

    def log_message(self, *_):
        pass


@pytest.fixture
def url(bench):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=bench.inbox)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_glob_takes_the_files_of_an_index_page(bench, url):
    links = ["?C=N;O=D", "../", "./", "./a.xml", "sub/", "dead.xml"]
    page = "".join(f'<a href="{link}">x</a>' for link in links)
    bench.write({"d/a.xml": document("a"), "d/sub/b.xml": document("b"), "d/index.html": page})
    report = run(SPEC, bench.out, source=f"{url}/d/**/*.xml")
    assert [each.file for each in report.failed] == ["dead.xml"]
    assert bench.rows("o", "_file", "t") == [("a.xml", "a"), ("sub/b.xml", "b")]
    assert run(SPEC, bench.out, source=f"{url}/d/").flattened == 0


def test_a_change_is_seen_though_the_server_gives_only_the_size(bench, url):
    for text in ("old", "new"):
        bench.write({"undated.xml": document(text)})
        run(SPEC, bench.out, source=f"{url}/undated.xml")
        assert bench.column("o", "t") == [text]
