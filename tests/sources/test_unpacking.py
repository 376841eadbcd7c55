"""Compressed files give all their rows or none, and a zip has one limit."""

import bz2
import gzip
import lzma

import pyarrow as pa
import pytest

from tests.sources.test_finding import SPEC, document, zipped
from treespec_core.errors import SourceError
from treespec_core.sources import opening, unpacking
from treespec_core.sources.storage import local_file


def zstd_compress(data):
    return pa.compress(data, "zstd", asbytes=True)


COMPRESS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd_compress}
PARTS = [b"first\n" * 30_000, b"", b"third\n"]


def unpacked(folder, suffix, data):
    (path := folder / f"a.jsonl.{suffix}").write_bytes(data)
    with opening.Opener() as opener, opener.open(local_file(path)) as content:
        return content.read()


@pytest.mark.parametrize("suffix", COMPRESS)
@pytest.mark.parametrize("padding", [0, 4, 2**17])
def test_every_stream_is_read(tmp_path, suffix, padding):
    data = b"".join(COMPRESS[suffix](part) + bytes(padding) for part in PARTS)
    assert unpacked(tmp_path, suffix, data) == b"".join(PARTS)


@pytest.mark.parametrize("suffix", COMPRESS)
def test_damage_in_a_later_stream_fails_the_file(tmp_path, suffix):
    first, second = COMPRESS[suffix](b"first\n"), COMPRESS[suffix](b"second\n")
    cut = [second[:length] for length in range(1, len(second))]
    flipped = [second[:at] + bytes([second[at] ^ 0x55]) + second[at + 1 :] for at in (0, 2, 12, -5)]
    # Arrow writes zstd with no checksum of the content.
    for damaged in (*cut, *flipped[: 2 if suffix == "zst" else None]):
        with pytest.raises(SourceError, match="damaged"):
            unpacked(tmp_path, suffix, first + damaged)


def test_xz_padding_comes_in_fours(tmp_path):
    with pytest.raises(SourceError, match="damaged"):
        unpacked(tmp_path, "xz", lzma.compress(b"x") + bytes(3))


def test_members_in_hidden_folders_are_skipped(bench):
    names = ["./a.xml", "b.c/d.xml", ".git/x.xml", "e/.cache/x.xml", "f\\.svn\\x.xml"]
    assert bench.run(SPEC, {"z.zip": zipped({name: document(name) for name in names})}).ok
    assert bench.column("o", "t") == names[:2]


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".bz2", bz2.compress)])
def test_the_members_of_a_zip_share_one_limit(bench, monkeypatch, suffix, pack):
    monkeypatch.setattr(unpacking, "ALWAYS_ALLOWED_BYTES", 2**20)
    member = pack(document(" " * 400_000))
    files = {
        f"{count}.zip": zipped({f"{n}.xml{suffix}": member for n in range(count)})
        for count in (2, 3)
    }
    for _ in range(2):
        report = bench.run(SPEC, files)
        assert [(each.file, each.cause[:18]) for each in report.failed] == [
            ("3.zip", "it unpacks to over")
        ]
        assert report.tables["o"].rows == 2
