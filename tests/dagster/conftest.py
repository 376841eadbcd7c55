import dagster as dg
import pytest

from tests.dagster.shop import Shop


@pytest.fixture
def shop(tmp_path):
    with dg.DagsterInstance.ephemeral() as instance:
        yield Shop(tmp_path, instance)
