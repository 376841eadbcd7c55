import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.servers.s3 import aws, bucket, proxy, s3  # noqa: F401
from tests.workbench import Workbench

os.environ.update(DAGSTER_DISABLE_TELEMETRY="1", AWS_EC2_METADATA_DISABLED="true")
# Otherwise each command that a test starts would compile the whole source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# A store and Dagster's SQLite wait for the disk after each write, and in memory they need not.
MEMORY = Path("/dev/shm")
if "TMPDIR" not in os.environ and MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 4e9:
    os.environ["TMPDIR"] = tempfile.tempdir = str(MEMORY)

# By default the collector would go through all of Dagster's and pytest's objects again and again.
gc.set_threshold(100_000)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("TREESPEC_CORPUS"):
        pytest.skip("TREESPEC_CORPUS does not name a folder of public sample files")
    return Path(os.environ["TREESPEC_CORPUS"]).resolve()


@pytest.fixture
def bench(tmp_path):
    return Workbench(tmp_path)


def pytest_addoption(parser):
    parser.addoption("--servers", action="store_true", help="also run the tests that start servers")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--servers") or "servers" in config.getoption("-m"):
        return
    for item in items:
        if item.get_closest_marker("servers"):
            item.add_marker(pytest.mark.skip(reason="starts servers; run `make test-servers`"))


def pytest_collection_finish():
    gc.freeze()
