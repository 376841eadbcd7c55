"""What holds for every kind of destination."""

import random
import shutil
from contextlib import contextmanager, suppress

import pytest
from opensearchpy import Transport

from tests.load.conftest import on_servers
from tests.load.shop import Shop
from tests.load.targets import Index
from treespec_core import erase, open_store
from treespec_core.load import is_loaded, load
from treespec_core.load.databases.database import Database
from treespec_core.load.lakes.delta import _DeltaTable
from treespec_core.load.lakes.iceberg import _IcebergTable

LAKE_COMMITS = [
    (table, method)
    for table in (_DeltaTable, _IcebergTable)
    for method in ("append", "merge", "add_columns", "rename_columns", "rewrite")
]
STEPS = [(Database, "run"), (Transport, "perform_request"), *LAKE_COMMITS]


class Killed(BaseException):
    pass


@contextmanager
def after_each(steps, action):
    def watched(method):
        def call(*arguments, **options):
            result = method(*arguments, **options)
            action()
            return result

        return call

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in steps:
            patch.setattr(owner, name, watched(getattr(owner, name)))
        yield


def load_until(count, snapshot, url):
    """Stops the load dead after so many statements, requests or commits. Tells if it ended."""
    remaining = iter(range(count))

    def count_down():
        if next(remaining, None) is None:
            raise Killed

    with suppress(Killed), after_each(STEPS, count_down):
        return bool(load(snapshot, url, warn=lambda _: None))
    return False


def counts(report):
    return report["rows_inserted"], report["rows_updated"], report["rows_deleted"]


def random_order(chance):
    def party(depth):
        return {"name": chance.choice("PQ"), "owner": party(depth - 1)} if depth else None

    lines = [{"item": chance.choice("xyz"), "count": 1} for _ in range(chance.randrange(4))]
    return {
        "number": chance.choice("ABCDEF"),
        "note": chance.choice(["a", "b", None]),
        "total": chance.choice(["1", "2.5", "much"]),
        "lines": lines,
        "buyer": party(chance.randrange(4)),
    }


def random_versions(folder, seed, count):
    """The snapshots of one store, whose files arrive, change and go, and whose spec changes."""
    chance, shop, snapshots = random.Random(seed), Shop(folder), []
    shop.spec["batching"]["dedup"]["history"] = seed % 2 == 1
    for step in range(count):
        if step == count // 2:
            shop.order_fields["label"] = "number"
            del shop.order_fields["placed"]
        if step > 2 and chance.random() < 0.3:
            chance.choice(sorted((folder / "in").iterdir())).unlink()
        orders = [random_order(chance) for _ in range(3)]
        cancelled = chance.sample("ABCDEF", chance.randrange(2))
        shop.receive(f"{chance.randrange(step + 1):02}", orders, cancelled, prune=True)
        snapshots.append(open_store(shop.out))
        assert snapshots[-1].version == step + 1
    return snapshots


def walk(target, snapshots, seed):
    """Loads some of the versions, now and then an older one, and kills some of the loads."""
    chance = random.Random(seed)
    most_steps = {"SqlDatabase": 150, "Index": 16}.get(type(target).__name__, 6)
    for place, snapshot in enumerate(snapshots):
        if chance.random() < 0.5:
            killed = chance.choice(snapshots[max(place - 2, 0) : place + 2])
            load_until(chance.randrange(most_steps), killed, target.url)
        if chance.random() < 0.75 or snapshot is snapshots[-1]:
            assert load(snapshot, target.url, warn=lambda _: None)["version"] == snapshot.version
            target.assert_holds(snapshot)
    assert counts(load(snapshots[-1], target.url, full=True, warn=lambda _: None)) == (0, 0, 0)


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    return random_versions(tmp_path_factory.mktemp("versions"), seed=2, count=5)


def test_any_sequence_of_runs_loads_and_kills_ends_with_the_stores_rows(target, versions):
    walk(target, versions, seed=1)


@pytest.mark.parametrize("name", on_servers("delta_s3", "iceberg_s3"))
def test_so_it_does_on_s3(request, name, versions):
    walk(request.getfixturevalue(name), versions[2:5], seed=1)


def test_only_what_changed_is_read_and_written(target, months):
    january, february = months
    is_index = isinstance(target, Index)
    assert not is_loaded(january, target.url)
    assert counts(load(january, target.url)) == ((3, 0, 0) if is_index else (12, 0, 0))
    assert (is_loaded(january, target.url), is_loaded(february, target.url)) == (True, False)

    # New: a feed, its notice, order D and the line for tape. Gone: order C and the line for glue.
    report = load(february, target.url)
    assert counts(report) == ((1, 1, 1) if is_index else (4, 1, 2))
    assert report["records_read" if is_index else "rows_read"] < 10 - 7 * is_index
    target.assert_holds(february)

    before, report = target.footprint(), load(february, target.url)
    assert (counts(report), report["version"], target.footprint()) == ((0, 0, 0), 2, before)

    target.spoil("A")
    assert counts(load(february, target.url, full=True)) == (0, 1, 0)
    target.lose_some()
    assert not is_loaded(february, target.url)
    assert counts(load(february, target.url)) == ((1, 0, 0) if is_index else (3, 0, 0))
    target.assert_holds(february)


def test_a_store_made_anew_writes_only_the_rows_that_differ(target, months, shop):
    load(months[1], target.url)
    shop.january().february()
    assert counts(shop.load(target.url)) == (0, 0, 0)

    # Its version 2 is not the version 2 that the destination holds.
    shutil.rmtree(shop.out)
    (shop.folder / "in/02.json").unlink()
    shop.january().receive("03", [{"number": "Z"}]).load(target.url)
    assert target.numbers() == ["A", "B", "C", "Z"]


def test_the_next_load_removes_an_erased_record_with_its_history(target, shop):
    def order(total):
        secret = {"item": "secret", "name": "secret"}
        return {"number": "S", "note": "secret", "total": total, "lines": [secret], "buyer": secret}

    shop.spec["batching"]["dedup"]["history"] = True
    shop.write("01", [order("secret"), {"number": "A"}])
    shop.receive("02", [order("1")]).load(target.url)
    names = list(open_store(shop.out).tables())
    assert "_rejects" in names
    assert "secret" in target.as_text(names)
    erase(shop.out, "S")
    assert shop.load(target.url)["rows_deleted"]
    assert "secret" not in target.as_text(names)
    assert target.numbers() == ["A"]
