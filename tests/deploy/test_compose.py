import json
import re

import pytest

from tests.deploy.stack import ROOT, compose_config


@pytest.mark.servers
def test_there_is_no_default_password(tmp_path):
    result = compose_config(tmp_path)
    assert result.returncode != 0
    assert "TREESPEC_PASSWORD" in result.stderr


@pytest.mark.servers
def test_only_the_ui_and_s3_are_published_and_only_on_loopback(tmp_path):
    result = compose_config(tmp_path, TREESPEC_PASSWORD="madeup")
    assert (result.returncode, result.stderr) == (0, "")
    services = json.loads(result.stdout)["services"].items()
    published = [
        (name, port["host_ip"]) for name, each in services for port in each.get("ports", ())
    ]
    assert published == [("s3", "127.0.0.1"), ("webserver", "127.0.0.1")]


def test_the_manual_lists_the_variables_that_the_file_takes():
    taken = re.findall(r"\$\{(\w+)", (ROOT / "docker-compose.yml").read_text())
    listed = re.findall(r"^\| `(TREESPEC_\w+)`", (ROOT / "docs/deployment.md").read_text(), re.M)
    assert set(listed) == set(taken)
