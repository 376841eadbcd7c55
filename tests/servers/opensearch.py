"""A throw-away OpenSearch server with one node."""

import shutil
import signal
import socket
from contextlib import contextmanager

from opensearchpy import OpenSearch

from tests.servers import free_port, program, server_folder, serving

# In place of the packaged options, which write logs into the installation.
JVM_OPTIONS = """\
-Xms512m
-Xmx512m
-XX:+UseSerialGC
-XX:TieredStopAtLevel=1
-Djava.io.tmpdir=${OPENSEARCH_TMPDIR}
-javaagent:agent/opensearch-agent.jar
"""


@contextmanager
def opensearch_server():
    """Gives the server's `host:port`. Skips the test where OpenSearch is missing."""
    opensearch = program("opensearch")
    java = opensearch.with_name("java")
    port = free_port()
    with server_folder() as folder:
        shutil.copy(opensearch.resolve().parents[1] / "config" / "log4j2.properties", folder)
        (folder / "jvm.options").write_text(JVM_OPTIONS)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "path.data": folder / "data",
            "path.logs": folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        (folder / "opensearch.yml").write_text("".join(f"{k}: {v}\n" for k, v in settings.items()))
        env = {
            "OPENSEARCH_JAVA_HOME": str(java.resolve().parents[1]),
            "OPENSEARCH_PATH_CONF": str(folder),
            "OPENSEARCH_TMPDIR": str(folder),
        }
        with serving([opensearch], folder, lambda: _listens(port), env=env, stop=signal.SIGKILL):
            with OpenSearch(f"http://127.0.0.1:{port}", timeout=60) as client:
                client.cluster.health(wait_for_status="yellow")
            yield f"127.0.0.1:{port}"


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
