"""Tar files, archives within archives, and archives on a web server."""

import gzip
import io
import tarfile

import pytest

from tests.fetching.web import serving
from tests.sources.test_finding import SPEC, document, zipped
from tests.sources.test_unpacking import COMPRESS
from treespec_core import run, verify
from treespec_core.operations import workers
from treespec_core.sources import archives, unpacking


def tarred(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        for name, content in members.items() if isinstance(members, dict) else members:
            info = tarfile.TarInfo(name)
            if content is None:
                info.type, info.linkname = tarfile.SYMTYPE, "../own.xml"
            data = content.encode() if isinstance(content, str) else content or b""
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def failures(report):
    return {each.file: each.cause for each in report.failed}


def test_each_kind_of_tar_gives_its_documents(bench):
    plain = tarred({"./d/a.xml": document("a"), "README": "", "._a.xml": "", "link.xml": None})
    files = {f"t.tar.{suffix}": pack(plain) for suffix, pack in COMPRESS.items()}
    files |= {"t.tar": plain, "t.TGZ": gzip.compress(plain), "t.tzst": COMPRESS["zst"](plain)}
    report = bench.run(SPEC, files)
    assert (report.failed, report.skipped) == ([], sorted(f"{name}/README" for name in files))
    assert bench.rows("o", "_file", "t") == sorted((f"{name}/d/a.xml", "a") for name in files)
    assert verify(bench.out).ok


def test_archives_within_archives_are_read_and_a_damaged_one_fails_alone(bench):
    innermost = zipped({"c.xml.zst": COMPRESS["zst"](document("c"))})
    inner = gzip.compress(tarred({"b.xml": document("b"), "d/z.zip": innermost}))
    outer = zipped({"a.xml": document("a"), "bad.zip": b"PK", "in.tgz": inner})
    for flattened in (3, 0):
        report = bench.run(SPEC, {"out.zip": outer})
        assert (list(failures(report)), report.flattened) == (["out.zip/bad.zip"], flattened)
    assert bench.rows("o", "_file", "t") == [
        ("out.zip/a.xml", "a"),
        ("out.zip/in.tgz/b.xml", "b"),
        ("out.zip/in.tgz/d/z.zip/c.xml.zst", "c"),
    ]


def test_a_damaged_tar_fails_whole_and_keeps_its_rows(bench):
    whole = tarred({f"{n}.xml": document(str(n)) for n in range(3)})
    assert bench.run(SPEC, {"t.tar": whole}).ok
    bad_header = whole[:1024] + b"x" + whole[1025:]
    for damaged in (whole[:1024], whole[:1100], whole[:1540], bad_header, whole * 2, b""):
        report = bench.run(SPEC, {"t.tar": damaged}, prune=True)
        assert "cannot open the tar" in failures(report)["t.tar"]
        assert bench.column("o", "t") == ["0", "1", "2"]


def test_what_is_past_a_limit_or_ambiguous_is_refused(bench, monkeypatch):
    monkeypatch.setattr(unpacking, "ALWAYS_ALLOWED_BYTES", 2**20)
    deep = zipped({"a.xml": document("a")})
    for _ in range(4):
        deep = zipped({"z.zip": deep})
    large = COMPRESS["xz"](tarred({"a.xml": document(" " * 400_000)}))
    files = {
        "deep.zip": deep,
        "one.txz": COMPRESS["xz"](tarred({"a.xml": " " * 2**21})),
        "sum.zip": zipped({f"{n}.txz": large for n in range(3)}),
        "twice.tar": tarred([("a.xml", document("a")), ("./a.xml", document("b"))]),
    }
    assert {key: cause[:23] for key, cause in failures(bench.run(SPEC, files)).items()} == {
        "deep.zip/z.zip/z.zip/z.zip/z.zip": "archives are more than ",
        "one.txz": "it unpacks to over 1 MB",
        "sum.zip": "it unpacks to over 1 MB",
        "twice.tar": "the tar has a.xml twice",
    }


def test_no_members_name_leads_out_of_the_store(bench):
    names = ["../../../up.xml", f"{bench.folder}/absolute.xml"]
    assert bench.run(SPEC, {"t.tar": tarred(dict.fromkeys(names, document("a")))}, trees=True).ok
    assert sorted(path.name for path in bench.folder.iterdir()) == ["inbox", "out"]
    assert len(list(bench.out.glob("trees/t.tar/**/*.xml"))) == 2


def test_a_tar_is_unpacked_once_for_listing_and_all_batches(bench, monkeypatch):
    opened, open_bytes = [], archives.open_bytes
    monkeypatch.setattr(archives, "open_bytes", lambda at: opened.append(at) or open_bytes(at))
    monkeypatch.setattr(workers, "BATCH_FILES", 4)
    members = {f"{n:02}.xml": document(str(n)) for n in reversed(range(12))}
    assert bench.run(SPEC, {"t.tgz": gzip.compress(tarred(members))}).flattened == 12
    assert (bench.run(SPEC).flattened, len(opened)) == (0, 1)
    assert bench.column("o", "t") == list(map(str, range(12)))


def test_a_server_need_not_answer_range_requests(bench):
    pytest.importorskip("aiohttp")
    with serving() as web:
        web.files["/a.zip"] = zipped({"a.xml": document("a"), "b.xml": document("b")})
        web.files["/large.xml"] = document("c") + b" " * 6 * 2**20
        assert run(SPEC, bench.out, source=[web.url + path for path in web.files]).failed == []
    assert bench.column("o", "t") == ["a", "b", "c"]
