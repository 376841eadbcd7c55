import uuid
from contextlib import closing
from dataclasses import dataclass

import duckdb
import psycopg
import pytest
from opensearchpy import OpenSearch
from opensearchpy.helpers import scan

from tests.load.shop import Shop
from tests.servers.opensearch import opensearch_server
from tests.servers.postgres import postgres_server


@dataclass
class Destination:
    url: str
    connect: object

    def sql(self, statement):
        with closing(self.connect()) as connection:
            result = connection.execute(statement)
            return result.fetchall() if result.description else None

    def constraints(self):
        """Each key as its table, its kind and its columns."""
        found = self.sql("""
            SELECT c.table_name, constraint_type, string_agg(column_name, ',' ORDER BY column_name)
            FROM information_schema.table_constraints c
                JOIN information_schema.key_column_usage USING (constraint_name)
            WHERE c.table_schema = current_schema()
            GROUP BY c.table_name, constraint_type, constraint_name""")
        return {" ".join(row) for row in found}


class Index:
    def __init__(self, server):
        self.server = server
        self.name = uuid.uuid4().hex
        self.url = f"opensearch+http://{server}/{self.name}"
        self.client = OpenSearch(f"http://{server}", timeout=60)

    def documents(self, query=None):
        self.client.indices.refresh(index=self.name)
        hits = scan(self.client, query and {"query": query}, index=self.name)
        return {hit["_id"]: hit["_source"] for hit in hits}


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
    return Destination(url, lambda: psycopg.connect(url, autocommit=True))


@pytest.fixture
def duck(tmp_path):
    path = tmp_path / "main.duckdb"
    return Destination(f"duckdb:///{path}", lambda: duckdb.connect(path))


@pytest.fixture(params=["duck", pytest.param("postgresql", marks=pytest.mark.servers)])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)
