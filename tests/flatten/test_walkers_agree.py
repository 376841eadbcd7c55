"""The compiled walker gives exactly what the Python walker gives."""

import io
from random import Random

import pytest
import yaml
from polars.testing import assert_frame_equal

from tests.flatten.random_cases import random_json, random_spec, random_xml
from tests.workbench import EXAMPLES, records_spec
from treespec_core import TreeSpec
from treespec_core.errors import SourceError
from treespec_core.flatten.compiled.walker import CompiledWalker
from treespec_core.flatten.python_walker import PythonWalker
from treespec_core.flatten.streaming import CHUNK_SIZE, Document
from treespec_core.inference import infer_spec, observe
from treespec_core.sources.finding import find_sources
from treespec_core.sources.opening import Content, Opener
from treespec_core.sources.source_file import format_of
from treespec_core.spec.plan import Plan
from treespec_core.spec.schema import Schema

FORMATS = ["placsp", "codice", "ccda", "pubmed", "camt053", "ubl", "fhir", "ocds"]
READY_SPECS = {"placsp": "tenders", "pubmed": "pubmed", "camt053": "camt053", "ubl": "ubl"}


def walk(kind, spec, documents, chunk_size):
    """Each file's error and unmapped paths, and the frames. One walker takes all the files."""
    walker = kind(Plan(Schema(spec), format_of(next(iter(documents)))))
    outcomes, drains = {}, []
    for key, data in documents.items():
        walker.start_file(key)
        document, error = (
            Document(
                key, Content(io.BytesIO(data), len(data)), None, chunk_size, marks_defaults=True
            ),
            None,
        )
        try:
            for turn, _ in enumerate(document.stream(walker)):
                if turn == 20:
                    drains.append(walker.drain())
        except SourceError as failure:
            error = str(failure)
        outcomes[key] = (error, list(walker.unmapped.items()))
    drains.append(walker.drain())
    return outcomes, [each for frames in drains for each in frames.items()]


def assert_agree(spec, documents, chunk_size=CHUNK_SIZE):
    """Returns each file's error, and the number of rows."""
    outcomes, frames = walk(CompiledWalker, spec, documents, chunk_size)
    expected_outcomes, expected_frames = walk(PythonWalker, spec, documents, chunk_size)
    assert outcomes == expected_outcomes
    assert [name for name, _ in frames] == [name for name, _ in expected_frames]
    for (_, frame), (_, expected) in zip(frames, expected_frames, strict=True):
        assert frame.schema == expected.schema
        if not frame.equals(expected):
            assert_frame_equal(frame, expected)
    return [error for error, _ in outcomes.values()], sum(len(frame) for _, frame in frames)


@pytest.mark.parametrize("seed", range(8))
def test_random_xml(seed):
    random, errors, rows = Random(seed), [], 0
    for _ in range(40):
        documents = {f"{number}.xml": random_xml(random) for number in range(4)}
        documents["1.xml"] = documents["1.xml"][: -random.randint(1, 200)]
        is_long = any(len(data) > 2**16 for data in documents.values())
        chunk_size = random.choice([61, 500, 2**17] if is_long else [1, 7, 61, CHUNK_SIZE])
        failed, count = assert_agree(random_spec(random), documents, chunk_size)
        errors, rows = errors + failed, rows + count
    assert errors.count(None) > len(errors) / 3
    assert rows > 200


@pytest.mark.parametrize("seed", range(3))
def test_random_json(seed):
    random, rows = Random(seed), 0
    for _ in range(30):
        documents = {"a.json": random_json(random, False), "b.jsonl": random_json(random, True)}
        rows += assert_agree(random_spec(random), documents)[1]
    assert rows > 200


@pytest.mark.parametrize("chunk_size", [16, CHUNK_SIZE])
@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ("<r><o>" + "<a>" * 255 + "</a>" * 255 + "</o></r>", "nested more than"),
        ("<other><o/><o/><o/><o/></other>", "the root element is <other>"),
        ("<html><body>Not found</body></html>", "HTML page"),
    ],
    ids=["deep", "other root", "html"],
)
def test_refusals(document, cause, chunk_size):
    documents = {"a.xml": document.encode(), "b.xml": b"<r><o><a>1</a></o></r>"}
    errors, rows = assert_agree(records_spec({"a": "a"}), documents, chunk_size)
    assert cause in errors[0]
    assert (errors[1], rows) == (None, 2)


def test_more_names_than_the_table_of_recent_names_holds():
    records = (f'<o xmlns:n{n}="urn:{n % 7}"><n{n}:a>{n}</n{n}:a></o>' for n in range(20_000))
    documents = {"a.xml": f"<r>{''.join(records)}</r>".encode()}
    assert assert_agree(records_spec({"a": "a"}), documents) == ([None], 20_001)


def narrowed(spec, unmapped):
    """Every other field, so that much is unmapped, and every third node open."""
    nodes = {
        name: {
            "table": node["table"],
            "element": node.get("element"),
            "fields": dict(list(node.get("fields", {}).items())[::2]) if number % 3 < 2 else None,
            "children": {
                member: {**child, "join_key": None}
                for member, child in node.get("children", {}).items()
            },
        }
        for number, (name, node) in enumerate(spec.to_dict()["nodes"].items())
    }
    meta = {**spec.to_dict()["meta"], "unmapped": unmapped, "propagate_keys": []}
    return TreeSpec.from_dict({"meta": meta, "nodes": nodes})


@pytest.mark.parametrize("name", FORMATS)
def test_corpus(corpus, name):
    files, documents = find_sources([name], corpus).files, {}
    with Opener() as opener:
        for file in files:
            with opener.open(file) as content:
                documents[file.key] = content.read()
    # The Python walker is slow, so only the inferred spec gets all of the largest files.
    few = [file for file in files if len(documents[file.key]) < 2**20]
    inferred = TreeSpec.from_dict(yaml.safe_load(infer_spec(observe(few), name)))
    errors, rows = assert_agree(inferred, documents)
    assert errors.count(None) > len(errors) / 2
    assert rows > len(files)
    others = [narrowed(inferred, "keep"), narrowed(inferred, "drop")]
    if name in READY_SPECS:
        others.append(TreeSpec.from_yaml(EXAMPLES / READY_SPECS[name] / "spec.yaml"))
    for spec in others:
        assert_agree(spec, {file.key: documents[file.key] for file in few}, 4096)
