import base64
import json
import logging
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import urllib3

from treespec_core.load import LoadError
from treespec_core.load.search import bulk

pytestmark = pytest.mark.servers


def test_each_record_is_one_nested_document_under_its_key(shop, index):
    statistics = shop.january().load(index.url, batch_size=2)
    assert statistics == {
        "version": 1,
        "rows_inserted": 3,
        "rows_updated": 0,
        "rows_deleted": 0,
        "records_read": 3,
        "documents_indexed": 3,
        "documents_removed": 0,
        "documents_refused": 0,
    }
    document = index.documents()["A"]
    del document["_line"], document["_key"]
    assert document == {
        "number": "A",
        "note": None,
        "total": "10.5",
        "placed": "2024-01-02T02:04:05+00:00",
        "lines": [
            {"item": "nail", "count": 3, "order_number": "A"},
            {"item": "saw", "count": 1, "order_number": "A"},
        ],
        "buyer": {
            "name": "Mill",
            "owner": {"name": "Trust", "owner": {"name": "Crown", "owner": None}},
        },
        "agents": [{"name": "North", "owner": None}, {"name": "South", "owner": None}],
        "_file": "01.json",
        "_origin": "shop/orders",
    }

    def with_line(item, count):
        both = [{"match": {"lines.item": item}}, {"term": {"lines.count": count}}]
        return {"nested": {"path": "lines", "query": {"bool": {"must": both}}}}

    assert set(index.documents(with_line("nail", 3))) == {"A"}
    assert set(index.documents(with_line("nail", 1))) == set()
    assert set(index.documents({"range": {"total": {"gt": 3}}})) == {"A"}
    assert set(index.documents({"match": {"buyer.owner.owner.name": "crown"}})) == {"A"}


def test_superseded_documents_are_replaced_and_deleted_ones_removed(shop, index):
    shop.january().load(index.url)
    index.client.index(index=index.name, id="mine", body={"number": "not from the store"})
    shop.spec["nodes"]["Line"]["fields"]["again"] = {"path": "count", "type": "int"}
    assert shop.february().load(index.url)["documents_removed"] == 1
    assert shop.load(index.url)["documents_removed"] == 0
    documents = index.documents()
    assert set(documents) == {"A", "B", "D", "mine"}
    assert documents["B"]["total"] == "12345678901234567890.125"
    assert [(line["item"], line["again"]) for line in documents["B"]["lines"]] == [("tape", 9)]


def test_every_record_gets_a_document_whatever_its_key(shop, index):
    numbers = ["a/b?c", '"\n{}', "x" * 600, "x" * 601, "", "", " ", None, None]
    numbers += [f"_id:{n}" for n in range(12)]
    shop.order_fields["a.b"] = shop.order_fields["a"] = "number"
    shop.receive("01", [{"number": number} for number in numbers])
    for _ in range(2):
        assert shop.load(index.url)["documents_removed"] == 0
        found = [document["number"] for document in index.documents().values()]
        assert sorted(found, key=str) == sorted(numbers, key=str)


def test_a_key_of_several_columns_and_a_key_that_repeats(shop, index):
    shop.spec["nodes"]["Line"]["primary_key"] = ["item", "count"]
    shop.january().load(f"{index.url}?table=lines")
    assert '{"item":"nail","count":3}' in index.documents()
    shop.receive("02", [{"number": "Z", "lines": [{"item": "nail", "count": 3}]}])
    shop.load(f"{index.url}?table=lines")
    assert len(index.documents()) == 4
    assert "repeat in 'lines'" in shop.warnings[0]


def test_each_refused_document_is_reported_and_keeps_its_last_version(shop, index):
    mapping = {"properties": {"note": {"type": "integer"}}}
    index.client.indices.create(index=index.name, body={"mappings": mapping})
    shop.january().load(index.url)
    notes = {"A": "many", "B": "7", "E": "few"}
    shop.receive("02", [{"number": number, "note": note} for number, note in notes.items()])
    statistics = shop.load(index.url)
    assert (statistics["documents_indexed"], statistics["documents_refused"]) == (1, 2)
    for number, warning in zip("AE", sorted(shop.warnings), strict=True):
        assert warning.startswith(f"refused document '{number}' (02.json")
        assert notes[number] in warning
    found = {number: document["note"] for number, document in index.documents().items()}
    assert found == {"A": None, "B": "7", "C": None}


def test_a_number_that_is_not_finite_is_kept_as_text(shop, index):
    shop.order_fields["ratio"] = {"type": "float"}
    orders = [{"number": text, "ratio": text} for text in ["-INF", "NaN", "1.5"]]
    shop.receive("01", orders).load(index.url)
    found = {number: document["ratio"] for number, document in index.documents().items()}
    assert found == {"-INF": "-INF", "NaN": "NaN", "1.5": 1.5}
    assert set(index.documents({"range": {"ratio": {"lt": 2}}})) == {"1.5"}


def test_a_key_named_like_a_member(shop, index):
    shop.spec["nodes"]["Order"] = {
        "table": "orders",
        "children": {"number": {"node": "Line", "path": "lines", "cardinality": "many"}},
    }
    del shop.spec["nodes"]["Party"]
    shop.receive("01", [{"number": "A", "lines": [{"item": "saw"}]}]).load(index.url)
    document = index.documents()["A"]
    assert (document["number_"], document["number"][0]["item"]) == ("A", "saw")
    assert shop.warnings == ["table 'orders': the name 'number' is loaded as 'number_'"]


def test_a_field_whose_type_has_changed_is_reported_once(shop, index):
    shop.january().load(index.url)
    shop.spec["nodes"]["Line"]["fields"]["count"]["type"] = "decimal"
    shop.spec["nodes"]["Order"]["children"]["buyer"]["cardinality"] = "many"
    assert shop.february().load(index.url, batch_size=1)["fields_outdated"] == 2
    assert [warning.partition(", so")[0] for warning in shop.warnings] == [
        "field 'lines.count' is now double, but an earlier load mapped it as long",
        "field 'buyer' is now nested, but an earlier load mapped it as object",
    ]


def test_an_index_that_the_user_made_keeps_its_own_limits(shop, index):
    settings = {"index.mapping.nested_objects.limit": 3, "index.max_result_window": 2}
    index.client.indices.create(index=index.name, body={"settings": settings})
    assert shop.january().load(index.url)["documents_refused"] == 1
    assert "it has 4 nested children, and the index allows 3" in shop.warnings[0]
    index.client.indices.put_settings(
        index=index.name, body={"index.mapping.nested_objects.limit": 4}
    )
    assert shop.february().load(index.url).ok
    assert index.client.count(index=index.name)["count"] == 3


@contextmanager
def proxy(index, interfere):
    """Stands before the real server. `interfere(body)` may answer a bulk request in its place."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            seen.append(self.headers.get("Authorization"))
            if "_bulk" in self.path and (answer := interfere(body)):
                status, data = answer[0], json.dumps(answer[1]).encode()
            else:
                url, headers = f"http://{index.server}{self.path}", dict(self.headers)
                real = urllib3.request(self.command, url, body=body, headers=headers)
                status, data = real.status, real.data
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield (
                f"opensearch+http://ann:hush%40%E2%82%AC@127.0.0.1:{server.server_port}/{index.name}",
                seen,
            )
        finally:
            server.shutdown()


def throttle_each(body, status=429):
    ids = [json.loads(line)["index"]["_id"] for line in body.splitlines()[::2]]
    busy = {"status": status, "error": {"type": "rejected_execution_exception", "reason": "busy"}}
    return 200, {"errors": True, "items": [{"index": {"_id": id_, **busy}} for id_ in ids]}


def throttle_whole(body):
    return 429, {"error": "busy"}


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(bulk, "FIRST_PAUSE", 0.001)


def test_throttling_and_passing_faults_are_retried(shop, index):
    answers = [throttle_whole, throttle_each, throttle_whole]
    answers += [partial(throttle_each, status=status) for status in (500, 503)]
    answers += [lambda _: (502, {})] * 3
    with proxy(index, lambda body: answers and answers.pop()(body)) as (url, seen):
        statistics = shop.january().load(url)
    assert (answers, statistics["documents_indexed"], statistics["documents_refused"]) == ([], 3, 0)
    assert len(index.documents()) == 3
    assert set(seen) == {f"Basic {base64.b64encode('ann:hush@€'.encode()).decode()}"}


def test_a_request_that_is_too_large_is_split_and_the_record_named(shop, index):
    notes = {"A": "a" * 600, "B": "b" * 5000, "C": "c" * 600, "D": "d" * 600}
    shop.receive("01", [{"number": number, "note": note} for number, note in notes.items()])
    with proxy(index, lambda body: len(body) > 1000 and (413, {})) as (url, _):
        assert shop.load(url)["documents_refused"] == 1
    assert set(index.documents()) == {"A", "C", "D"}
    [warning] = shop.warnings
    assert warning.startswith("refused document 'B' (01.json")


def test_an_index_that_is_blocked_fails_the_load_and_blames_no_record(shop, index):
    shop.january().load(index.url)
    index.client.indices.put_settings(index=index.name, body={"index.blocks.write": True})
    with pytest.raises(LoadError, match="blocked"):
        shop.february().load(index.url)
    assert shop.warnings == []


def test_documents_of_others_are_overwritten_only_with_replace(shop, index):
    index.client.indices.create(index=index.name, body={"mappings": {"_meta": {"team": "data"}}})
    index.client.index(index=index.name, id="B", body={"mine": True})
    with pytest.raises(LoadError, match="has a document 'B' that is not from 'shop/orders'"):
        shop.january().load(index.url)
    assert index.documents() == {"B": {"mine": True}}
    assert shop.load(index.url, replace=True)["documents_indexed"] == 3
    shop.february().load(index.url)
    [found] = index.client.indices.get_mapping(index=index.name).values()
    assert found["mappings"]["_meta"]["team"] == "data"


@pytest.mark.parametrize("failure", [throttle_each, throttle_whole, lambda _: (500, {})])
def test_a_failed_load_removes_nothing_and_is_simply_run_again(shop, index, caplog, failure):
    caplog.set_level(logging.DEBUG)
    shop.january().load(index.url)
    shop.february()
    with (
        proxy(index, lambda body: b'"D"' in body and failure(body)) as (url, _),
        pytest.raises(LoadError, match=r"cannot load opensearch\+http://ann:\*\*\*@") as error,
    ):
        shop.load(url, batch_size=1)
    assert "hush" not in str(error.value) + caplog.text
    assert set(index.documents()) == {"A", "B", "C"}
    shop.load(index.url)
    assert set(index.documents()) == {"A", "B", "D"}
