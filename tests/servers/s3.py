"""A throw-away S3 server (SeaweedFS), and a proxy that records what is asked of it."""

import http.client
import json
import os
import signal
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import botocore.session
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from s3fs import S3FileSystem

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


class Bucket:
    def __init__(self, server):
        self.client, self.name = server.client, server.new_bucket()
        self.url = f"s3://{self.name}"

    def write(self, objects):
        for key, content in objects.items():
            self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def remove(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def keys(self, prefix):
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.name, Prefix=f"{prefix}/"
        )
        return [each["Key"] for page in pages for each in page.get("Contents", ())]

    def read(self, prefix):
        """Returns the objects below a prefix, by the rest of their keys."""
        return {
            key[len(prefix) + 1 :]: self.client.get_object(Bucket=self.name, Key=key)["Body"].read()
            for key in self.keys(prefix)
        }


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
        self.after = lambda method, path: None
        """Is called once the server has acted. If it returns true, the answer is lost."""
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
        if "Expect" in self.headers:
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if status := self.server.before(self.command, self.path):
            self.send_error(status)
            return
        headers = {name: v for name, v in self.headers.items() if name.lower() != "expect"}
        connection = http.client.HTTPConnection("127.0.0.1", self.server.target_port)
        connection.request(self.command, self.path, sent, headers)
        response = connection.getresponse()
        body = self.server.rewrite(response.read())
        connection.close()
        if self.server.after(self.command, self.path):
            return
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            is_stale = name.lower() == "content-length" and self.command != "HEAD"
            if not is_stale and name.lower() != "transfer-encoding":
                self.send_header(name, value)
        if self.command != "HEAD":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass


@pytest.fixture
def aws(monkeypatch):
    """Keeps the machine's own AWS settings out, and gives a way to change the test's."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        S3FileSystem.clear_instance_cache()

    set_variables(
        ENDPOINT_URL="http://127.0.0.1:0",
        ACCESS_KEY_ID=ACCESS_KEY,
        SECRET_ACCESS_KEY=SECRET_KEY,
        DEFAULT_REGION=REGION,
        CONFIG_FILE=os.devnull,
        SHARED_CREDENTIALS_FILE=os.devnull,
        EC2_METADATA_DISABLED="true",
        MAX_ATTEMPTS="1",
    )
    return set_variables


@pytest.fixture(scope="session")
def s3():
    with s3_server() as server:
        yield server


@pytest.fixture
def proxy(s3, aws):
    with proxy_for(s3) as proxy:
        aws(ENDPOINT_URL=proxy.url)
        yield proxy


@pytest.fixture
def bucket(s3, proxy):
    return Bucket(s3)
