"""Comparing two streams gives the verdict that comparing two whole documents does."""

import io
import json
from decimal import Decimal
from random import Random

import pytest

from tests.flatten.random_cases import random_json, random_xml
from treespec_core.build.compare import first_difference
from treespec_core.flatten.streaming import Document
from treespec_core.sources.opening import Content

CHUNK_SIZES = [1, 7, 61, 2**16]


def difference(format, source, rebuilt, sizes=(2**16, 2**16)):
    def document(text, size):
        data = text.encode() if isinstance(text, str) else text
        return Document(format, Content(io.BytesIO(data), len(data)), None, size)

    found = first_difference(*map(document, (source, rebuilt), sizes))
    return found and found.path


@pytest.mark.parametrize("size", CHUNK_SIZES)
@pytest.mark.parametrize(
    ("source", "rebuilt", "path"),
    [
        ("<r>\n <a/>\n <b/>\n</r>", "<r><a/><b/></r>", None),
        ("<r>\n <a/><b/><c/>x</r>", "<r><a/><b/><c/>x</r>", "/r"),
        ("<r><a/> <b/></r>", "<r><a/><b/></r>", "/r"),
        ("<r><a>\n</a></r>", "<r><a/></r>", "/r/a"),
        ('<r a="1" b="2"><![CDATA[<]]></r>', '<r b="2" a="1">&lt;</r>', None),
        ('<r xmlns="urn:a"><a/></r>', '<p:r xmlns:p="urn:a"><p:a/></p:r>', None),
        ('<r xmlns:p="urn:a"><a>p:x</a></r>', '<r xmlns:p="urn:b"><a>p:x</a></r>', "/r/a"),
        ("<r><a><b/></a><c/></r>", "<r><a><b/><c/></a></r>", "/r/a"),
        ("<!--a--><r/>", "<r/>", "/"),
        ("<r><a/><a/></r><?end?>", "<r><a/><a/></r>", "/"),
        ("<r/>\n<r/>", "<r/>", "/r"),
    ],
)
def test_xml(source, rebuilt, path, size):
    assert difference("xml", source, rebuilt, (size, size)) == path


@pytest.mark.parametrize("size", CHUNK_SIZES)
@pytest.mark.parametrize(
    ("source", "rebuilt", "path"),
    [
        ('{"a": 1.0, "b": [1, 2], "c": NaN}', '{"c": NaN, "b": [1, 2], "a": 1}', None),
        ('{"a": [1, 2], "b": 1}', '{"a": [1], "b": 1}', "/a/1"),
        ('{"a": [1]}', '{"a": 1}', "/a"),
        ('{"a": "1"}', '{"a": 1}', "/a"),
        ('{"a": [[1, 2]]}', '{"a": [[2, 1]]}', "/a/0/0"),
        ('{"a": 1, "a": 2}', '{"a": 2}', "/a"),
        ('{"a": 1, "a": 2}', '{"a": 1}', "/a"),
        ('{"a": 1}', '[{"a": 1}]', "/"),
        ('{"a": 1}\n{"a": 2}', '{"a": 1}\n{"a": 3}', "/1/a"),
    ],
)
def test_json(source, rebuilt, path, size):
    assert difference("json", source, rebuilt, (size, size)) == path


def test_one_changed_character_of_random_xml_is_found_in_chunks_of_any_size():
    random, changes = Random(0), 0
    for _ in range(150):
        source, sizes = random_xml(random), random.choices(CHUNK_SIZES, k=2)
        assert difference("xml", source, source, sizes) is None
        before, found, after = source.rpartition(random.choice([b"twelve", b"longer", b"note"]))
        if found:
            changes += 1
            assert difference("xml", source, before + found.upper() + after, sizes)
    assert changes > 50


def test_random_json_differs_when_python_finds_that_it_does():
    random, verdicts = Random(0), []
    for _ in range(150):
        source, sizes = random_json(random, False), random.choices(CHUNK_SIZES, k=2)
        before, found, after = source.rpartition(random.choice([b"1.5", b"null", b"[]", b"absent"]))
        other = before + random.choice([b"1.50", b"{}"]) + after if found else source
        rebuilt = json.dumps(json.loads(other), sort_keys=True)
        verdicts.append(len({repr_of(source), repr_of(rebuilt)}) == 1)
        assert (difference("json", source, rebuilt, sizes) is None) == verdicts[-1]
    assert 30 < sum(verdicts) < 120


def repr_of(text):
    return repr(json.loads(text, parse_float=Decimal, object_pairs_hook=sorted_members))


def sorted_members(pairs):
    return dict(sorted(pairs))
