"""A throw-away S3 server (SeaweedFS), and a proxy that records what is asked of it."""

import http.client
import json
import signal
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.servers import free_port, program, server_folder, serving

ACCESS_KEY = "made-up-access-key"
SECRET_KEY = "made-up-secret-key"
REGION = "us-east-1"


class S3Server:
    def __init__(self, port):
        self.port = port
        self.client = botocore.session.Session().create_client(
            "s3",
            endpoint_url=f"http://127.0.0.1:{port}",
            region_name=REGION,
            aws_access_key_id=ACCESS_KEY,
            aws_secret_access_key=SECRET_KEY,
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )

    def new_bucket(self):
        name = f"test-{uuid.uuid4().hex}"
        self.client.create_bucket(Bucket=name)
        return name

    def is_ready(self):
        with suppress(BotoCoreError, ClientError):
            return self.client.put_object(Bucket=self.new_bucket(), Key="probe", Body=b"probe")
        return False


@contextmanager
def s3_server():
    """Skips the test where SeaweedFS is missing."""
    weed, server = program("weed"), S3Server(free_port())
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    user = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
    with server_folder() as folder:
        (folder / "users.json").write_text(json.dumps({"identities": [user]}))
        options = {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.electionTimeout": "1s",
            "master.volumeSizeLimitMB": 16,
            "volume.max": 1000,
            "s3.config": folder / "users.json",
            "s3.port.iceberg": 0,
        }
        for part in ("master", "volume", "filer", "s3"):
            options |= {f"{part}.port": free_port(), f"{part}.port.grpc": free_port()}
        options |= {f"{part}.localSocket": folder / f"{part}.sock" for part in ("filer", "s3")}
        options["s3.port"] = server.port
        command = [weed, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        with serving(command, folder, server.is_ready, stop=signal.SIGKILL):
            yield server


class Proxy(ThreadingHTTPServer):
    """Stands before the server, so that a test can count requests and make some go wrong."""

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.target_port = server.port
        self.requests = []
        self.before = lambda method, path: None
        """May return the status to answer with, in the server's place."""
        self.rewrite = lambda body: body

    def take_downloads(self):
        """The key of each GET of an object since the last call."""
        requests, self.requests = self.requests, []
        paths = [path for method, path in requests if method == "GET" and "?" not in path]
        return sorted(unquote(path).split("/", 2)[2] for path in paths)

    def stop(self):
        self.shutdown()
        self.server_close()


@contextmanager
def proxy_for(server):
    proxy = Proxy(server)
    threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield proxy
    finally:
        proxy.stop()


class _Forwarder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.command, self.path))
        if status := self.server.before(self.command, self.path):
            self.send_error(status)
            return
        connection = http.client.HTTPConnection("127.0.0.1", self.server.target_port)
        connection.request(self.command, self.path, headers=dict(self.headers))
        response = connection.getresponse()
        body = self.server.rewrite(response.read())
        connection.close()
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            is_stale = name.lower() == "content-length" and self.command == "GET"
            if not is_stale and name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass
