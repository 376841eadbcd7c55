import gzip
import json
import re
import subprocess
import sys

import fsspec
import pytest

from tests.fetching.feeds import Site, archived
from tests.fetching.web import serving
from tests.servers.s3 import Bucket, proxy_for
from tests.sources.test_archives import tarred
from tests.sources.test_finding import SPEC, document, zipped
from tests.workbench import files_in, treespec
from treespec_core import TreespecError, run, verify
from treespec_core.fetching.fetch_folder import open_folder

servers = pytest.mark.servers
pytestmark = pytest.mark.usefixtures("aws")


def command(bench, source, *options):
    return treespec("run", bench.spec_file(SPEC), "--source", source, "--out", bench.out, *options)


LAYOUT = ["a.xml", "ab.xml", "notes.md", ".hidden.xml", ".git/c.xml", "sub/b.xml", "sub/deep/c.xml"]
PATTERNS = {
    "in [1]": ["a.xml", "ab.xml", "sub/b.xml", "sub/deep/c.xml"],
    "in [1]/sub/": ["b.xml", "deep/c.xml"],
    "in [1]/*.xml": ["a.xml", "ab.xml"],
    "in [1]/a?.xml": ["ab.xml"],
    "in [1]/[a-c].xml": ["a.xml"],
    "in [1]/.*.xml": [".hidden.xml"],
    "in [1]/**/*.xml": ["a.xml", "ab.xml", "sub/b.xml", "sub/deep/c.xml"],
    "in [1]/*/**": ["sub/b.xml", "sub/deep/c.xml"],
    "in*/s?b/*": ["in [1]/sub/b.xml"],
    "in [1]/sub/b.xml": ["b.xml"],
}


@pytest.mark.parametrize("place", ["local", "file", "memory", pytest.param("s3", marks=servers)])
def test_a_pattern_gives_the_same_keys_everywhere(bench, request, place):
    files = {f"in [1]/{name}": document(name) for name in LAYOUT}
    files["in [1] too/x.xml"] = document("beside the folder")
    if place == "s3":
        bucket = request.getfixturevalue("bucket")
        bucket.write({"in [1]/sub/": b"", "in [1]/empty/": b"", **files})
        root = bucket.url
    elif place == "memory":
        root = f"memory://{bench.folder.name}"
        fsspec.filesystem("memory").pipe({f"{root}/{name}": data for name, data in files.items()})
    else:
        bench.write(files)
        root = f"file://{bench.inbox}" if place == "file" else bench.inbox
    for pattern, keys in PATTERNS.items():
        report = run(SPEC, bench.out, source=f"{root}/{pattern}", prune=True)
        assert (report.failed, bench.column("o", "_file")) == ([], keys), pattern
        assert report.skipped == (["notes.md"] if pattern == "in [1]" else [])


@servers
def test_only_what_changed_is_downloaded(bench, bucket, proxy):
    bucket.write(
        {
            "a.xml": document("a1"),
            "b.xml.gz": gzip.compress(document("b")),
            "c.zip": zipped({"m.xml": document("m1"), "n.xml": document("n")}),
        }
    )
    assert command(bench, bucket.url).returncode == 0
    assert bench.column("o", "t") == ["a1", "b", "m1", "n"]
    assert set(proxy.take_downloads()) == {"a.xml", "b.xml.gz", "c.zip"}

    store = files_in(bench.out)
    assert json.loads(command(bench, bucket.url, "--json").stdout)["unchanged"] == 4
    assert [method for method, _ in proxy.requests] == ["GET"]
    assert (proxy.take_downloads(), files_in(bench.out)) == ([], store)

    bucket.write({"a.xml": document("a2")})
    assert run(SPEC, bench.out, source=bucket.url).flattened == 1
    assert set(proxy.take_downloads()) == {"a.xml"}

    bucket.write({"c.zip": zipped({"m.xml": document("m2"), "n.xml": document("n")})})
    assert run(SPEC, bench.out, source=bucket.url).flattened == 1
    assert set(proxy.take_downloads()) == {"c.zip"}
    assert bench.column("o", "t") == ["a2", "b", "m2", "n"]


@servers
def test_awkward_keys_in_several_workers(bench, bucket):
    keys = ["a b+c.xml", "a%20b.xml", "año.xml", "a*.xml", "a?.xml", "r[1].xml", "x#y&z=1.xml"]
    keys += ["t::u.xml", "me@12:00.xml", "day=1/a.xml", "a.xml", "q?x=1.xml"]
    bucket.write({f"in/{key}": document(place) for place, key in enumerate(keys)})
    bucket.write({"in/z[1]::.zip": zipped({"m.xml": document("m")})})
    result = command(bench, f"{bucket.url}/in/**", "--workers", 2)
    assert result.returncode == 0, result.stdout + result.stderr
    expected = {key: str(place) for place, key in enumerate(keys)} | {"z[1]::.zip/m.xml": "m"}
    assert dict(bench.rows("o", "_file", "t")) == expected


@servers
def test_a_listing_of_several_pages_is_whole(bench, bucket):
    bucket.write({f"in/{number:04}.txt": b"" for number in range(1001)})
    bucket.write({"in/last.xml": document("last")})
    for pattern in ("in", "in/*.xml"):
        assert run(SPEC, bench.out, source=f"{bucket.url}/{pattern}", prune=True).ok
        assert bench.column("o", "t") == ["last"]


@servers
def test_a_server_that_lists_finer_times_than_its_headers_give(bench, bucket, proxy):
    proxy.rewrite = lambda body: re.sub(rb"(:\d\d)(\.\d+)?Z</LastM", rb"\1.123Z</LastM", body)
    bucket.write({"a.xml": document("a")})
    assert run(SPEC, bench.out, source=bucket.url).failed == []


@servers
def test_a_removed_object_keeps_its_rows_until_it_is_pruned(bench, bucket):
    bucket.write({"in/a.xml": document("a"), "in/b.xml": document("b")})
    source = f"{bucket.url}/in/*.xml"
    run(SPEC, bench.out, source=source)
    bucket.remove("in/a.xml")
    assert run(SPEC, bench.out, source=source).vanished == ["a.xml"]
    assert bench.column("o", "t") == ["a", "b"]
    assert command(bench, source, "--prune").returncode == 0
    assert bench.column("o", "t") == ["b"]

    with pytest.raises(TreespecError, match="/inn is not there, so nothing is pruned"):
        run(SPEC, bench.out, source=f"{bucket.url}/inn/*.xml", prune=True)
    bucket.write({"in/": b"", "in/.keep": b""})
    bucket.remove("in/b.xml")
    assert run(SPEC, bench.out, source=source, prune=True).pruned == ["b.xml"]


@servers
def test_verify_compares_with_the_objects(bench, bucket):
    bucket.write({"a.xml": document(1), "b.xml": document(2)})
    bucket.write({"c.zip": zipped({"m.xml.gz": gzip.compress(document(3))})})
    assert treespec("run", "--source", bucket.url, "--out", bench.out).returncode == 0
    assert treespec("verify", bench.out).returncode == 0
    bucket.write({"a.xml": document(9)})
    bucket.remove("b.xml")
    report = verify(bench.out)
    assert (report.same, report.changed, list(report.unchecked)) == (1, ["a.xml"], ["b.xml"])


@servers
def test_an_object_replaced_while_it_is_read_is_left_for_the_next_run(bench, bucket, proxy):
    def replace_before_download(method, path):
        if method == "GET" and path.endswith("a.xml"):
            bucket.write({"a.xml": document("new")})

    bucket.write({"a.xml": document("old"), "b.xml": document("b")})
    proxy.before = replace_before_download
    (failed,) = run(SPEC, bench.out, source=bucket.url).failed
    assert "changed while it was read" in failed.cause
    assert run(SPEC, bench.out, source=bucket.url).ok
    assert bench.column("o", "t") == ["new", "b"]


@servers
@pytest.mark.parametrize("name", ["b.xml", "b.zip"])
def test_a_server_that_stops_after_the_listing_costs_no_rows(bench, s3, bucket, proxy, aws, name):
    def version(text):
        return {name: zipped({"m.xml": document(text)}) if "zip" in name else document(text)}

    bucket.write(version("old"))
    run(SPEC, bench.out, source=bucket.url)
    bucket.write(version("newer"))
    proxy.before = lambda method, path: proxy.stop()
    (failed,) = run(SPEC, bench.out, source=bucket.url, prune=True).failed
    assert "check that the server is running" in failed.cause
    assert bench.column("o", "t") == ["old"]

    with proxy_for(s3) as restarted:
        aws(ENDPOINT_URL=restarted.url)
        assert run(SPEC, bench.out, source=bucket.url).ok
    assert bench.column("o", "t") == ["newer"]


@servers
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("bucket", "bucket does not exist; check its name"),
        ("secret", "; check the credentials"),
        ("no credentials", "; set AWS_ACCESS_KEY_ID"),
        ("stopped", "; check that the server is running"),
        ("password in the endpoint", "cannot list"),
        ("refused", "cannot list"),
    ],
)
def test_a_listing_that_fails_prunes_nothing(bench, bucket, proxy, aws, fault, message):
    bucket.write({"in/sub/a.xml": document("a")})
    run(SPEC, bench.out, source=f"{bucket.url}/in")
    store, url = files_in(bench.out), bucket.url
    match fault:
        case "bucket":
            url += "-typo"
        case "secret":
            aws(SECRET_ACCESS_KEY="hush")
        case "no credentials":
            aws(ACCESS_KEY_ID="", SECRET_ACCESS_KEY="")
        case "stopped":
            proxy.stop()
        case "password in the endpoint":
            aws(ENDPOINT_URL=proxy.url.replace("://", "://someone:hush@"))
        case "refused":
            proxy.before = lambda method, path: 403 if "list-type" in path else None
    for pattern in ("", "/in", "/in/*", "/in/*/*.xml", "/in/**", "/i[n]/*", "/in/none.xml"):
        with pytest.raises(TreespecError, match=message):
            run(SPEC, bench.out, source=url + pattern, prune=True)
    result = command(bench, f"{url}/in/*/*.xml", "--prune")
    (line,) = result.stderr.splitlines()
    assert (result.returncode, message in line, "hush" in line) == (2, True, False)
    assert files_in(bench.out) == store


@pytest.mark.parametrize(
    "url",
    [
        "s3://someone:hush@bucket/in/*.xml",
        "s3://someone:a/hush+b@bucket/in",
        "s3://someone:12/hush@bucket/in",
        "s3://hush@bucket",
        "s3://bucket/a.xml?X-Amz-Signature=hush",
        "ftp://someone:hush@127.0.0.1:0/a.xml",
    ],
)
@pytest.mark.parametrize("spec", [SPEC, None])
def test_credentials_in_a_url_are_refused_and_not_repeated(bench, url, spec):
    with pytest.raises(TreespecError, match="cannot hold credentials") as refusal:
        run(spec, bench.out, source=url)
    assert "hush" not in str(refusal.value)
    assert not bench.out.exists()


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s3://bucket-*/a.xml", "the name of one bucket"),
        ("simplecache::s3://bucket/a.xml", "chain of URLs"),
        ("zip://*.xml::s3://bucket/a.zip", "chain of URLs"),
        ("s4://bucket/a.xml", "Protocol not known: s4"),
    ],
)
def test_a_url_that_cannot_be_a_source(bench, url, message):
    with pytest.raises(TreespecError, match=message):
        run(SPEC, bench.out, source=url)


def test_a_missing_extra_is_one_line(bench):
    script = "import sys; sys.modules['s3fs'] = None; from treespec_core.cli import main; main()"
    arguments = ["run", "--source", "s3://bucket/*.xml", "--out", bench.out]
    result = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    (line,) = result.stderr.splitlines()
    assert (result.returncode, "pip install 'treespec[s3]'" in line) == (2, True)


@servers
def test_a_feed_is_fetched_into_a_prefix_and_read_from_there(bench, s3, aws):
    aws(ENDPOINT_URL=f"http://127.0.0.1:{s3.port}")
    bucket = Bucket(s3)
    with serving() as web:
        site = Site(web, bench.folder)
        spec = site.spec(follow="next", config={"into": f"{bucket.url}/feed/"})
        for count, requests in [(3, 3), (4, 2), (4, 1)]:
            web.files = archived(count)
            report = run(spec, bench.out)
            assert (report.ok, report.fetched.requests) == (True, requests)
        assert bench.column("entries", "id") == ["1", "2", "3", "4"]
        with pytest.raises(TreespecError, match="cannot fetch into s3://no-such-bucket"):
            site.fetch(config={"into": "s3://no-such-bucket/feed"})

    with open_folder(f"{bucket.url}/late") as folder:
        bucket.write({"late/a.xml": b"first"})
        (draft := folder.scratch / "draft").write_bytes(b"second")
        assert not folder.add("a.xml", draft)


@servers
def test_a_tar_is_downloaded_once(bench, bucket, proxy):
    bucket.write({"t.tgz": gzip.compress(tarred({f"{n}.xml": document(n) for n in (2, 1)}))})
    for downloads in (["t.tgz"], []):
        assert run(SPEC, bench.out, source=bucket.url).ok
        assert (proxy.take_downloads(), bench.column("o", "t")) == (downloads, ["1", "2"])
