import pickle
from functools import reduce
from itertools import permutations

import pytest

from treespec_core.errors import TreespecError
from treespec_core.inference import Summary, infer_spec, left_out, observe, summary

GOOD = "<r><o><n>1</n></o><o><n>2</n></o></r>"


def text_of(found):
    return infer_spec(found, "test", examples=True)


def test_neither_order_nor_batching_changes_the_spec(folder):
    files = folder(
        '<r xmlns:p="urn:x"><id>1</id><a>1</a><p:b/><b/></r>',
        '<r xmlns:q="urn:x"><id>2</id><q:b/><a>1.5</a><c/><c/></r>',
        "<r><id>2</id><d>x<i>y</i></d><a>2</a></r>",
    ).files
    expected = text_of(observe(files))
    for order in permutations(files):
        parts = (pickle.loads(pickle.dumps(observe([file]))) for file in order)
        assert text_of(reduce(Summary.merge, parts)) == expected
        assert text_of(observe(order)) == expected


@pytest.fixture
def small_limits(monkeypatch):
    def shrink():
        monkeypatch.setattr(summary, "WHOLE_BYTES", 1000)
        monkeypatch.setattr(summary, "FIRST_HELD_BYTES", 1000)

    return shrink


def test_streaming_finds_what_reading_whole_does(folder, small_limits):
    records = "".join(f'<o id="{n}"><n>{n}</n><t>a <b>b</b></t></o>' for n in range(4000))
    files = folder(
        f'<r k="1"><head/><g k="2">{records}</g>stray<g>{records}<o><n>1.5</n></o></g><end/></r>',
        **{"b.jsonl": '{"id": 1, "tags": ["a"]}\n' * 4000 + '{"id": "x"}\n'},
    ).files
    whole = observe(files)
    small_limits()
    assert observe(files) == whole


def test_a_file_that_fails_halfway_adds_nothing(folder, small_limits):
    small_limits()
    made = folder(GOOD, "<r>" + "<o><n>text</n><extra/></o>" * 9000 + "<o>")
    found = observe(made.files)
    assert "cut off" in found.failures["1.xml"]
    assert text_of(found) == text_of(observe(made.files[:1]))


@pytest.mark.parametrize(
    ("odd", "why"),
    [
        ("<html><body><p>Try later</p></body></html>", "HTML page"),
        ('<html xmlns="http://www.w3.org/1999/xhtml"><body/></html>', "its root is <html>"),
        ("<Error><Code>SlowDown</Code></Error>", "its root is <Error>, and the spec is for <r>"),
        ('{"z": 1}', "its root is JSON"),
        ('{"error": "slow down"}', "a server's error"),
        ("<r>" + "<a>" * 256 + "</a>" * 256 + "</r>", "nested more than 256 deep"),
        ("", "empty"),
    ],
    ids=["html", "xhtml", "root", "json", "json error", "deep", "empty"],
)
def test_an_odd_file_is_noted_and_left_out(folder, odd, why):
    made = folder(GOOD, GOOD, GOOD, odd)
    found = observe(made.files)
    (cause,) = left_out(found).values()
    assert why in cause
    assert text_of(found) == text_of(observe(made.files[:3]))


def test_the_deepest_document_that_is_allowed(folder):
    text = "".join(f"<a{n}>" for n in range(256)) + "".join(f"</a{n}>" for n in range(255, -1, -1))
    assert list(folder(text).nodes["a0"]["fields"]) == ["a255"]


def test_a_rare_root_that_resembles_the_others_is_kept(folder):
    made = folder(*[GOOD] * 9, "<s><o><n>3</n></o></s>")
    assert made.nodes["r"]["element"] == ["r", "s"]
    assert len(made.tables()["o"]) == 19


def test_with_no_readable_file_the_error_gives_the_causes(folder):
    with pytest.raises(TreespecError, match=r"0\.xml: .*cut off"):
        folder("<r><o>").infer()
