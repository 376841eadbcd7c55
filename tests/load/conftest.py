import os

import duckdb
import psycopg
import pyiceberg.catalog
import pytest
from pyiceberg.utils.config import Config

from tests.load.shop import Shop
from tests.load.targets import DeltaFolder, IcebergNamespace, Index, SqlDatabase
from tests.servers.opensearch import opensearch_server
from tests.servers.postgres import postgres_server
from tests.servers.s3 import ACCESS_KEY, REGION, SECRET_KEY, Bucket
from treespec_core import open_store


def on_servers(*names):
    return [pytest.param(name, marks=pytest.mark.servers) for name in names]


@pytest.fixture(scope="package")
def opensearch():
    with opensearch_server() as server:
        yield server


@pytest.fixture
def index(opensearch):
    index = Index(opensearch)
    with index.client:
        yield index


@pytest.fixture(scope="package")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture
def postgresql(postgres):
    url = postgres.new_database()
    return SqlDatabase(url, lambda: psycopg.connect(url, autocommit=True))


@pytest.fixture
def duck(tmp_path):
    path = tmp_path / "main.duckdb"
    return SqlDatabase(f"duckdb:///{path}", lambda: duckdb.connect(path))


@pytest.fixture(params=["duck", *on_servers("postgresql")])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def delta(tmp_path):
    return DeltaFolder(f"delta:///{tmp_path}/lake", f"{tmp_path}/lake")


@pytest.fixture
def bucket(s3, aws):
    """Has no proxy before it: delta-rs lists folders without letting other threads run."""
    aws(ENDPOINT_URL=f"http://127.0.0.1:{s3.port}", REGION=REGION)
    return Bucket(s3)


@pytest.fixture
def delta_s3(bucket):
    return DeltaFolder(f"delta+{bucket.url}/lake", f"{bucket.url}/lake", {"allow_http": "true"})


def iceberg_namespace(folder, monkeypatch, settings):
    for name, value in {"URI": f"sqlite:///{folder}/catalog.db", **settings}.items():
        monkeypatch.setenv(f"PYICEBERG_CATALOG__MINE__{name}", value)
    # pyiceberg reads its configuration once, when it is imported.
    monkeypatch.setattr(pyiceberg.catalog, "_ENV_CONFIG", Config())
    with pyiceberg.catalog.load_catalog("mine") as catalog:
        yield IcebergNamespace("iceberg://mine/shop", catalog)


@pytest.fixture
def iceberg(tmp_path, monkeypatch):
    yield from iceberg_namespace(tmp_path, monkeypatch, {"WAREHOUSE": f"file://{tmp_path}/lake"})


@pytest.fixture
def iceberg_s3(tmp_path, monkeypatch, bucket):
    settings = {"WAREHOUSE": f"{bucket.url}/lake", "S3__ENDPOINT": os.environ["AWS_ENDPOINT_URL"]}
    settings |= {"S3__ACCESS_KEY_ID": ACCESS_KEY, "S3__SECRET_ACCESS_KEY": SECRET_KEY}
    yield from iceberg_namespace(tmp_path, monkeypatch, settings | {"S3__REGION": REGION})


@pytest.fixture(params=["delta", "iceberg"])
def lake(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["duck", "delta", "iceberg", *on_servers("postgresql", "index")])
def target(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture(scope="package")
def months(tmp_path_factory):
    """The snapshots of January and February, for tests that only load them."""
    shop = Shop(tmp_path_factory.mktemp("months"))
    shop.order_fields["total"]["scale"] = 3
    january = open_store(shop.january().out)
    assert january.version == 1
    return january, open_store(shop.february().out)
