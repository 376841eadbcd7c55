"""The compiled walker gives exactly what the oracle gives."""

import io
from random import Random

import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal

from tests.flatten.oracle import Oracle
from tests.flatten.random_cases import MARKED, random_json, random_spec, random_xml
from tests.workbench import EXAMPLES, records_spec
from treespec_core import TreeSpec
from treespec_core.errors import SourceError
from treespec_core.flatten.compiled.native import Tape, Walker
from treespec_core.flatten.lxml_trees import whole_document, whole_json
from treespec_core.flatten.streaming import CHUNK_SIZE, Document
from treespec_core.inference import infer_spec, observe
from treespec_core.sources.finding import find_sources
from treespec_core.sources.opening import Content, Opener
from treespec_core.sources.source_file import file_format, format_of
from treespec_core.spec.plan import Plan
from treespec_core.spec.schema import Schema

FORMATS = ["placsp", "codice", "ccda", "pubmed", "camt053", "ubl", "fhir", "ocds"]
READY_SPECS = {"placsp": "tenders", "pubmed": "pubmed", "camt053": "camt053", "ubl": "ubl"}


def content_of(data):
    return Content(io.BytesIO(data), len(data))


def on_the_tape(plan, chunk_size):
    walker, tape, early = Walker(plan), Tape(), []

    def read(key, data):
        document = Document(
            file_format(key), content_of(data), None, chunk_size, marks_defaults=True
        )
        for turn, _ in enumerate(document.stream(walker, tape)):
            if turn == 20:
                early.append(walker.drain())

    return walker, read, early


def on_a_tree(plan):
    oracle = Oracle(plan)

    def read(key, data):
        if plan.is_json:
            return oracle.visit_root(whole_json(Document(file_format(key), content_of(data))))
        # lxml does not give an element that comes from an entity the line of the reference.
        data = data.replace(b"&marked;", MARKED.encode())
        return oracle.visit_root(whole_document(content_of(data), marks_defaults=True))

    return oracle, read, []


def walk(walker, read, early, documents):
    """Each file's unmapped paths, or None if it failed, and the other files' rows by table."""
    outcomes, frames = {}, {}
    for key, data in documents.items():
        walker.start_file(key)
        try:
            read(key, data)
            outcomes[key] = list(walker.unmapped.items())
        except SourceError:
            outcomes[key] = None
    good = pl.col("_file").is_in([key for key in documents if outcomes[key] is not None])
    for name, frame in (each for drained in [*early, walker.drain()] for each in drained.items()):
        frames.setdefault(name, []).append(frame.filter(good))
    whole = {name: pl.concat(parts, how="diagonal") for name, parts in frames.items()}
    return outcomes, {
        name: frame.select(sorted(each.name for each in frame if each.null_count() < len(each)))
        for name, frame in whole.items()
        if frame.height
    }


def assert_agree(spec, documents, chunk_size=CHUNK_SIZE):
    """Returns whether each file failed, and the number of rows. One walker takes all the files."""
    plans = [Plan(Schema(spec), format_of(next(iter(documents)))) for _ in range(2)]
    outcomes, frames = walk(*on_the_tape(plans[0], chunk_size), documents)
    expected_outcomes, expected_frames = walk(*on_a_tree(plans[1]), documents)
    assert outcomes == expected_outcomes
    assert frames.keys() == expected_frames.keys()
    for name, frame in frames.items():
        assert frame.schema == expected_frames[name].schema
        if not frame.equals(expected_frames[name]):
            assert_frame_equal(frame, expected_frames[name])
    return [each is None for each in outcomes.values()], sum(map(len, frames.values()))


@pytest.mark.parametrize("seed", range(8))
def test_random_xml(seed):
    random, errors, rows = Random(seed), [], 0
    for _ in range(40):
        documents = {f"{number}.xml": random_xml(random) for number in range(4)}
        documents["1.xml"] = documents["1.xml"][: -random.randint(1, 200)]
        chunk_size = random.choice([1, 7, 61, CHUNK_SIZE])
        failed, count = assert_agree(random_spec(random), documents, chunk_size)
        errors, rows = errors + failed, rows + count
    assert errors.count(False) > len(errors) / 3
    assert rows > 200


@pytest.mark.parametrize("seed", range(3))
def test_random_json(seed):
    random, rows = Random(seed), 0
    for _ in range(30):
        documents = {"a.json": random_json(random, False), "b.jsonl": random_json(random, True)}
        rows += assert_agree(random_spec(random), documents, random.choice([7, 500, 2**16]))[1]
    assert rows > 200


def test_more_names_than_the_table_of_recent_names_holds():
    records = (f'<o xmlns:n{n}="urn:{n % 7}"><n{n}:a>{n}</n{n}:a></o>' for n in range(20_000))
    documents = {"a.xml": f"<r>{''.join(records)}</r>".encode()}
    assert assert_agree(records_spec({"a": "a"}), documents) == ([False], 20_001)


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
    # The oracle is slow, so only the inferred spec gets the largest files, and only two of them.
    few = [file for file in files if len(documents[file.key]) < 2**20]
    for file in [file for file in files if file not in few][2:]:
        del documents[file.key]
    inferred = TreeSpec.from_dict(yaml.safe_load(infer_spec(observe(few), name)))
    errors, rows = assert_agree(inferred, documents)
    assert errors.count(False) > len(errors) / 2
    assert rows > len(documents)
    others = [narrowed(inferred, "keep"), narrowed(inferred, "drop")]
    if name in READY_SPECS:
        others.append(TreeSpec.from_yaml(EXAMPLES / READY_SPECS[name] / "spec.yaml"))
    for spec in others:
        assert_agree(spec, {file.key: documents[file.key] for file in few}, 4096)
