"""A store in a bucket of a real S3 server."""

import random
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest

from tests.fetching.feeds import page
from tests.fetching.web import serving
from tests.store.records import SPEC, applied, contents, holding, record, with_sections
from tests.workbench import Workbench, files_in, treespec
from treespec_core import (
    StoreError,
    check,
    erase,
    explain,
    log,
    open_store,
    query,
    rebuild,
    run,
    status,
    verify,
)

pytestmark = pytest.mark.servers

FIRST = {f"{name}.xml": record(name, 1) for name in "abc"}
SECOND = {"b.xml": record("b", 2), "d.xml": record("a", 3)}


@pytest.fixture
def remote(bench, bucket):
    bench.out = f"{bucket.url}/my store"
    return bench


def in_a_folder(bench, **options):
    clean = Workbench(bench.folder / "clean")
    clean.run(SPEC, files_in(bench.inbox), **options)
    return clean.out


@pytest.mark.usefixtures("piecewise")
def test_every_operation_works_as_in_a_folder(remote, bucket):
    remote.run(SPEC, FIRST, trees=True)
    before = remote.tables()
    assert remote.run(SPEC, SECOND).ok
    out, local = remote.out, in_a_folder(remote, trees=True)
    assert contents(out) == contents(local)
    assert bucket.read("my store/trees") == files_in(local / "trees")
    assert applied(before, open_store(out).changes(1)) == applied(remote.tables(), {})
    assert [each.files for each in log(out).versions] == [list(SECOND), list(FIRST)]
    assert (status(out).files["ok"], verify(out).ok, check(out).ok) == (4, True, True)
    assert [each.fate for each in explain(out, "a").records[0].events] == ["superseded", "kept"]
    assert query(out, "SELECT v FROM o WHERE id = 'a'").item() == "3"
    assert rebuild(out, remote.folder / "documents").built == 4
    assert bucket.keys("my store/tables") == []


def test_the_export_can_be_asked_for(remote, bucket):
    remote.run(with_sections(store={"export": True}), FIRST)
    assert holding("a1", bucket.read("my store/tables")) == ["n.parquet"]


def test_a_spec_is_inferred_and_kept_in_the_bucket(remote):
    remote.run(None, "<r><o><a>1</a></o><o><a>2</a></o></r>")
    assert remote.run(None, {"b.xml": "<r><o><a>3</a><b>x</b></o></r>"}).spec_changes
    assert remote.rows("o") == [(1, None), (2, None), (3, "x")]


def test_the_versions_of_a_feeds_head_are_kept_in_the_bucket(remote):
    with serving() as web:
        for day in (page(1, 2), page(3, 4)):
            web.files["/head.atom"] = day
            assert run(None, remote.out, source=f"{web.url}/head.atom").ok
    assert list(map(int, remote.column("entry", "id"))) == [1, 2, 3, 4]


def test_dagster_materializes_into_the_bucket(remote, bucket, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(remote.folder / "state"))
    remote.write(FIRST | SECOND)
    process = treespec(
        "materialize", remote.spec_file(SPEC), "--out", remote.out, cwd=remote.folder
    )
    assert process.returncode == 0, process.stderr
    assert not (remote.folder / "s3:").exists()
    local = in_a_folder(remote, trees=True)
    assert contents(remote.out) == contents(local)
    assert bucket.read("my store/trees") == files_in(local / "trees")


def test_erased_values_are_in_no_object(remote, bucket):
    remote.run(SPEC, FIRST | {"e.xml": record("SECRET", 1)}, trees=True)
    assert holding("SECRET", bucket.read("my store"))
    assert erase(remote.out, "SECRET").ok
    assert holding("SECRET", bucket.read("my store")) == []


def test_a_lost_segment_is_named_and_repaired(remote, bucket):
    remote.run(SPEC, FIRST)
    lost = next(key for key in bucket.keys("my store/data/segments") if key.endswith(".parquet"))
    bucket.remove(lost)
    with pytest.raises(StoreError, match=f"{lost} is missing"):
        remote.run(SPEC, SECOND)
    assert check(remote.out, repair=True).ok
    remote.run(SPEC)
    assert contents(remote.out) == contents(in_a_folder(remote))


def test_processes_that_commit_at_once_lose_nothing(remote):
    remote.write({f"{n}.xml": record(n % 5, n) for n in range(9)})
    arguments = ("run", remote.spec_file(SPEC), "--out", remote.out)
    with ThreadPoolExecutor(2) as pool:
        processes = list(pool.map(lambda _: treespec(*arguments), range(2)))
    assert [(process.returncode, process.stderr) for process in processes] == [(0, "")] * 2
    assert contents(remote.out) == contents(in_a_folder(remote))
    assert check(remote.out).ok


def test_a_run_that_is_overtaken_at_its_commit_builds_on_the_winner(remote, proxy):
    remote.run(SPEC, FIRST)
    has_combined = []

    def overtake(method, path):
        if method == "PUT" and "/data/tables/" in path:
            has_combined.append(True)
        elif method == "PUT" and "/log/" in path and has_combined:
            proxy.before = lambda method, path: None
            remote.write({"e.xml": record("c", 9)})
            assert treespec("run", remote.spec_file(SPEC), "--out", remote.out).returncode == 0

    proxy.before = overtake
    assert remote.run(SPEC, SECOND).ok
    assert remote.rows("o") == [("b", "2"), ("a", "3"), ("c", "9")]
    assert (open_store(remote.out).version, check(remote.out).ok) == (2, True)


def test_a_kill_after_any_write_leaves_whole_tables_and_the_next_run_finishes(
    remote, bucket, proxy
):
    remote.run(SPEC, FIRST)
    old, states = contents(remote.out), [bucket.read("my store")]

    def copy(method, path):
        if method == "PUT":
            key = unquote(path).split("/", 2)[2]
            data = bucket.client.get_object(Bucket=bucket.name, Key=key)["Body"].read()
            states.append(states[-1] | {key.removeprefix("my store/"): data})
        elif method in ("POST", "DELETE"):
            states.append(bucket.read("my store"))

    proxy.after = copy
    remote.run(SPEC, SECOND)
    proxy.after, new, seen = lambda method, path: None, contents(in_a_folder(remote)), []
    assert states[-1] == bucket.read("my store")
    for number, objects in enumerate(states):
        # The same files make a store in a folder, where carrying on is much quicker.
        if number % 8 == 4:
            bucket.write({f"{number}/{key}": data for key, data in objects.items()})
            out = f"{bucket.url}/{number}"
        else:
            (killed := Workbench(remote.folder / str(number))).write(objects)
            out = killed.inbox
        seen.append(contents(out))
        assert run(SPEC, out, source=remote.inbox).ok
        assert contents(out) == new
    assert seen == [old] * seen.count(old) + [new] * seen.count(new)
    assert min(seen.count(old), seen.count(new)) >= 2


@pytest.mark.parametrize("fault", ["throttled", "answer lost"])
def test_requests_that_fail_are_repeated(remote, proxy, monkeypatch, fault):
    monkeypatch.delenv("AWS_MAX_ATTEMPTS")
    chance, hit = random.Random(1), set()

    def fails(method, path):
        is_commit = method == "PUT" and path.endswith(".json") and "/log/" in path
        if (method, path) in hit or not (is_commit or chance.random() < 0.04):
            return None
        hit.add((method, path))
        return 503

    setattr(proxy, "before" if fault == "throttled" else "after", fails)
    assert remote.run(SPEC, FIRST | SECOND).ok
    assert len(hit) >= 5
    proxy.before = proxy.after = lambda method, path: None
    assert contents(remote.out) == contents(in_a_folder(remote))
    assert (open_store(remote.out).version, check(remote.out).ok) == (1, True)


def test_an_outage_is_not_taken_for_damage(remote, proxy):
    remote.run(SPEC, FIRST)
    proxy.before = lambda method, path: 403 if "/data/" in path else None
    with pytest.raises(StoreError, match="check the credentials"):
        check(remote.out, repair=True)
    proxy.before = lambda method, path: None
    assert (remote.column("o", "id"), check(remote.out).ok) == (list("abc"), True)


def test_a_server_that_ignores_the_condition_is_refused(remote, bucket, proxy):
    def make_way(method, path):
        if method == "PUT":
            bucket.remove(unquote(path).split("/", 2)[2])

    proxy.before = make_way
    with pytest.raises(StoreError, match="ignores conditional writes"):
        remote.run(SPEC, FIRST)


def test_with_nothing_new_a_run_makes_few_requests(remote, bucket, proxy):
    for day in range(4):
        bucket.write({f"in/{day}-{n}.xml": record(n, day).encode() for n in range(4)})
        run(SPEC, remote.out, source=f"{bucket.url}/in")
    proxy.requests.clear()
    assert not run(SPEC, remote.out, source=f"{bucket.url}/in").combined
    others = [each for each in proxy.requests if "prefix=in" not in each[1]]
    assert {method for method, _ in others} <= {"GET", "HEAD"}
    assert len(others) <= 10
