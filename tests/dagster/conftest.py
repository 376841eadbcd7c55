import dagster as dg
import pytest

from tests.dagster.quick_storage import quick_storage
from tests.dagster.shop import Shop


@pytest.fixture(scope="package", autouse=True)
def _quick_storage():
    with quick_storage():
        yield


@pytest.fixture
def shop(tmp_path):
    with dg.DagsterInstance.ephemeral() as instance:
        yield Shop(tmp_path, instance)
