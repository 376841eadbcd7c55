"""Damaged documents get the verdict that lxml or json gives them, and crash nothing.

`TREESPEC_FUZZ_SEEDS=500` searches for longer. `.ci/sanitize` runs this under ASan and UBSan.
"""

import io
import json
import os
from contextlib import suppress
from decimal import Decimal
from random import Random

import pytest
from lxml import etree

from tests.flatten.random_cases import random_json, random_spec, random_xml
from treespec_core.build.compare import first_difference
from treespec_core.errors import SourceError
from treespec_core.flatten.compiled.native import Tape, Walker
from treespec_core.flatten.streaming import Document
from treespec_core.inference import observe
from treespec_core.sources.finding import find_sources
from treespec_core.sources.opening import Content
from treespec_core.spec import json_elements
from treespec_core.spec.plan import Plan
from treespec_core.spec.schema import Schema

SEEDS = range(int(os.environ.get("TREESPEC_FUZZ_SEEDS", 2)))
DOCUMENTS, CHUNK_SIZES = 400, [1, 3, 17, 64, 2**16]
BYTES = [b"\0", b"\xff", b"\xc3", b"\xed\xa0\x80", b"\xef\xbf\xbe", b"\r", b"\n", b" ", b"\x7f"]
XML_PIECES = [
    *(b"<", b">", b"&", b'"', b"/", b":", b"]]>", b"<![CDATA[", b"<!--", b"-->", b"<?", b"?>"),
    *(b"<a>", b"</a>", b"<a/>", b"&#0;", b"&#x10FFFF;", b"&marked;", b"&other;", b"x" * 300),
    *(b' k="1"', b' xmlns:p=""', b' z:k="1"', b' xml:space="preserve"', b"<a>" * 100),
]
JSON_PIECES = [
    *(b"{", b"}", b"[", b"]", b",", b":", b'"', b"\\", b"-", b".", b"e", b"0", b"[" * 100),
    *(b"1e5", b"-0", b"NaN", b"nan", b"-Infinity", b"true", b"null", b"9" * 50, b'"a": 1, '),
    *(b"\\u0000", b"\\ud83d", b"\\ud83d\\ude00", b"\\uf8fe", b"/**/", b"x" * 300),
]
LITERALS = {"": None, "true": True, "false": False}
IN_ENTITY = b"x<b xmlns=''>"
"""In lxml's tree, an element that comes from an entity does not inherit a default namespace."""
REFUSED = "refused"


def mutated(random, data, pieces):
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        at, size = random.randrange(len(data) + 1), random.choice([0, 0, 0, 1, 1, 5, 40])
        start = random.randrange(len(data) + 1)
        new = random.choice([b"", data[start : start + 30], *random.sample(BYTES + pieces, 4)])
        data = data[:at] + new + (data[at + size :] if random.random() < 0.97 else b"")
    return data


def document(format, data, size):
    return Document(format, Content(io.BytesIO(data), len(data)), None, size)


def verdict(read, *arguments):
    try:
        return read(*arguments)
    except (SourceError, etree.XMLSyntaxError, ValueError):
        return REFUSED


def xml_by_lxml(data):
    def outline(node):
        if not isinstance(node.tag, str):
            return node.tail or ""
        return node.tag, dict(node.attrib), node.text or "", [*map(outline, node)], node.tail or ""

    parser = etree.XMLParser(resolve_entities="internal", attribute_defaults=True)
    return [outline(etree.fromstring(data, parser))]


def xml_on_the_tape(data, size):
    def outline(node):
        if not node.is_element:
            return node.tail
        return node.tag, node.attributes, node.text, [*map(outline, node)], node.tail

    return [outline(root) for root in document("xml", data, size).roots()]


def json_by_python(data):
    """Each object is the list of its members, less those that repeat with an equal value."""

    def members(pairs):
        return {"members": [pair for at, pair in enumerate(pairs) if pair not in pairs[:at]]}

    def number(text):
        return {"number": Decimal(text)}

    decoder = json.JSONDecoder(
        object_pairs_hook=members,
        parse_float=number,
        parse_int=number,
        parse_constant=lambda text: {"number": text},
    )
    text, values = data.decode(json.detect_encoding(data)), []
    while (text := text.lstrip(" \t\r\n")) or not values:
        value, end = decoder.raw_decode(text)
        json.dumps(value, ensure_ascii=False, default=str).encode()  # No half of a character.
        if text[end - 1 : end + 1].isdigit() and text[end:]:
            raise ValueError("01 is not two values")
        values.append(value)
        text = text[end:]
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def json_on_the_tape(data, size):
    def value(node):
        if node.kind == json_elements.OBJECT:
            return {"members": members(node)}
        if node.kind == json_elements.NUMBER:
            is_finite = node.text not in json_elements.NOT_FINITE
            return {"number": Decimal(node.text) if is_finite else node.text}
        if node.kind == json_elements.STRING:
            return json_elements.unescape_text(node.text)
        return [*map(value, node)] if node.kind == json_elements.ARRAY else LITERALS[node.text]

    def members(parent):
        found, array = [], None
        for node in parent:
            name = json_elements.member_name(node.tag)
            if not node.is_element:
                array = (name, []) if json_elements.ARRAY_TARGET in node.text[:7] else None
                found += [array] if array else []
            elif array and array[0] == name:
                array[1].append(value(node))
            else:
                found.append((name, value(node)))
        return [pair for at, pair in enumerate(found) if pair not in found[:at]]

    return [value(root) for top in document("json", data, size).roots() for root in top]


def walk_everywhere(random, format, documents, folder):
    """Gives the documents to the walker, the comparison and inference, in pieces."""
    walker, tape = Walker(Plan(Schema(random_spec(random)), format)), Tape()
    for number, data in enumerate(documents):
        sizes = random.choices(CHUNK_SIZES, k=3)
        walker.start_file(str(number))
        with suppress(SourceError):
            list(document(format, data, sizes[0]).stream(walker, tape))
        with suppress(SourceError):
            first_difference(*(document(format, data, size) for size in sizes[1:]))
        (folder / f"{number}.{format}").write_bytes(data)
    assert walker.drain()
    failures = observe(find_sources(["*"], folder).files).failures
    assert not [cause for cause in failures.values() if "raised" in cause]


@pytest.mark.parametrize("seed", SEEDS)
def test_xml(seed, tmp_path):
    random, refused = Random(seed), 0
    sound = (random_xml(random).replace(b"x<b>", IN_ENTITY, 1) for _ in range(DOCUMENTS))
    documents = [mutated(random, data, XML_PIECES) for data in sound]
    for data in documents:
        found = verdict(xml_on_the_tape, data, random.choice(CHUNK_SIZES))
        if found == REFUSED or len(found) == 1:  # lxml reads no joined documents.
            expected = verdict(xml_by_lxml, data)
            assert (found == REFUSED) == (expected == REFUSED), data
            assert found == expected or IN_ENTITY not in data, data
        refused += found == REFUSED
    assert 0.05 < refused / DOCUMENTS < 0.95
    walk_everywhere(random, "xml", documents[::4], tmp_path)


@pytest.mark.parametrize("seed", SEEDS)
def test_json(seed, tmp_path):
    random, refused = Random(seed), 0
    sound = (random_json(random, random.random() < 0.3) for _ in range(DOCUMENTS))
    documents = [mutated(random, data, JSON_PIECES) for data in sound]
    for data in documents:
        found = verdict(json_on_the_tape, data, random.choice(CHUNK_SIZES))
        assert found == verdict(json_by_python, data), data
        refused += found == REFUSED
    assert 0.05 < refused / DOCUMENTS < 0.95
    walk_everywhere(random, "json", documents[::4], tmp_path)
