"""A web server on loopback, whose files and faults a test sets."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    body: bytes | str = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    """A header that is None is left out."""
    breaks_at: int | None = None


def redirect(url):
    return Answer(status=302, headers={"Location": url})


class Web:
    def __init__(self, url):
        self.url = url
        self.files = {}
        """By path and query: a body, an answer, or a function of the request that gives one."""
        self.faults = {}
        """By path: the answers that come first."""
        self.requests = []
        self.statuses = []

    def asked(self):
        """Returns the paths that were asked for since the last call."""
        paths = [each.path for each in self.requests]
        self.requests, self.statuses = [], []
        return paths

    def answer(self, request):
        self.requests.append(request)
        faults = self.faults.get(request.path)
        found = faults.pop(0) if faults else self.files.get(request.path, Answer(status=404))
        found = found(request) if callable(found) else found
        return found if isinstance(found, Answer) else Answer(found)


@dataclass
class Request:
    path: str
    headers: dict


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        answer = self.server.web.answer(Request(self.path, dict(self.headers)))
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        tag, status = f'"{hashlib.md5(body).hexdigest()}"', answer.status
        headers = {"ETag": tag, "Content-Length": len(body)} | answer.headers
        if status == 200 and self.headers.get("If-None-Match", "") == headers["ETag"]:
            status, body = 304, b""
        self.server.web.statuses.append(status)
        self.send_response(status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: answer.breaks_at])
        self.close_connection = answer.breaks_at is not None or headers["Content-Length"] is None

    def do_HEAD(self):
        self.do_GET()

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.web = Web(f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        try:
            yield server.web
        finally:
            server.shutdown()
