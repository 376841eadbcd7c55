"""Files that depart from the standards in the ways that real exports do."""

import gzip
import json
import math

import pytest

from tests.workbench import records_spec, spec_of, treespec
from treespec_core import infer, run, verify

PEOPLE = {"p": {"table": "p", "fields": {"n": "n"}}}
PATENT = '<?xml version="1.0" encoding="{}"?>\n<!DOCTYPE p SYSTEM "p.dtd" [ ]>\n<p><n>{}</n></p>\n'


def people(**batching):
    return spec_of(PEOPLE, batching=batching)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('{"n": "a"}\n{"n": "b"}\n', [1, 2]),
        ('{"n": "a"}{"n": "b"}', [1, 1]),
        ('{\n  "n": "a"\n}\n{\n  "n": "b"\n}\n', [1, 4]),
    ],
)
def test_several_values_in_a_json_file_are_a_root_each(bench, text, lines):
    assert bench.run(people(), {"a.json": text}).ok
    assert bench.rows("p", "n", "_line") == list(zip("ab", lines, strict=True))
    assert bench.rebuilt() == {"a.json": '{"n": "a"}\n{"n": "b"}\n'}
    assert verify(bench.out).ok


def test_numbers_that_are_not_finite(bench):
    text = json.dumps({"o": [{"x": each} for each in (math.nan, math.inf, -math.inf, 1.5)]})
    assert bench.run(records_spec({"x": {"path": "x", "type": "float"}}), {"a.json": text}).ok
    assert list(map(repr, bench.column("o", "x"))) == ["nan", "inf", "-inf", "1.5"]
    assert json.dumps(json.loads(bench.rebuilt()["a.json"])) == text
    assert verify(bench.out).ok


def test_a_member_repeated_with_an_equal_value_counts_once(bench):
    text = '{"o": [{"a": "x", "a": "x"}], "o": [{"a": "x", "a": "x"}]}'
    assert not bench.run(records_spec({"a": "a"}), {"a.json": text}).unmapped
    assert bench.column("o", "a") == ["x"]
    assert verify(bench.out).ok


def test_a_member_repeated_with_another_value_is_kept_and_reported(bench):
    report = bench.run(records_spec({"a": "a"}), {"a.json": '{"o": [{"a": "x",\n"a": "y"}]}'})
    assert bench.column("o", "a") == ["x"]
    assert [(each.path, each.line) for each in report.unmapped] == [("/r/o/a", 2)]
    rebuilt = json.loads(bench.rebuilt()["a.json"], object_pairs_hook=list)
    assert rebuilt == [("o", [[("a", "x"), ("a", "y")]])]
    assert verify(bench.out).ok


def test_joined_xml_documents_are_a_root_each(bench):
    names = [f"é{number}" for number in range(3000)]
    encodings = ["UTF-8", "ISO-8859-1", "windows-1252", "GB18030"] * 750
    data = b"".join(PATENT.format(e, n).encode(e) for e, n in zip(encodings, names, strict=True))
    assert bench.run(people(), {"week.xml": data}).ok
    assert bench.rows("p", "n", "_line") == list(zip(names, range(3, 9001, 3), strict=True))
    assert bench.rebuilt()["week.xml"].count("<?xml") == 3000
    assert verify(bench.out).ok
    assert infer(bench.inbox).tables == {"p": ["n"]}


def test_an_error_in_a_joined_document_has_its_line_in_the_file(bench):
    text = PATENT.format("UTF-8", "a") + PATENT.format("UTF-8", "<b")
    (failed,) = bench.run(people(), {"week.xml": text}).failed
    assert failed.line == 6


def test_joined_documents_follow_a_new_spec_once_their_file_is_gone(bench):
    text = PATENT.format("UTF-8", "a") + PATENT.format("UTF-8", "b")
    bench.run(people(), {"week.xml": text, "other.xml": "<p><n>c</n></p>"})
    (bench.inbox / "week.xml").unlink()
    bench.run(spec_of({"p": {"table": "p", "fields": {"name": "n"}}}))
    assert bench.column("p", "name") == ["c", "a", "b"]


def test_the_format_is_for_files_whose_names_do_not_say(bench):
    files = {
        "a": '{"n": "a"}\n',
        "b.dat.gz": gzip.compress(b'{"n": "b"}\n'),
        "c.xml": "<p><n>c</n></p>",
    }
    assert all("batching.format" in each.cause for each in bench.run(people(), files).failed)
    assert bench.column("p", "n") == ["c"]
    assert bench.run(people(format="jsonl")).ok
    assert bench.column("p", "n") == ["a", "b", "c"]
    assert bench.rebuilt()["b.dat"] == '{"n": "b"}\n'
    assert verify(bench.out).same == 3


def test_inference_takes_the_format_and_writes_it(bench):
    bench.write({"part-0000": '{"n": 1}\n{"n": 2}\n'})
    spec = bench.folder / "spec.yaml"
    assert treespec("infer", bench.inbox, "-o", spec, "--format", "jsonl").returncode == 0
    bench.write({"part-0001": '{"n": 3, "more": "x"}\n'})
    assert infer(update=spec).ok
    assert run(spec, bench.out).ok
    assert bench.rows("record") == [(1, None), (2, None), (3, "x")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"n": 1,\n// why\n"m": 2}', "no comments"),
        ('{"n": 1\n/* why */}', "no comments"),
        ('{"n": [1,\n]}', "no trailing comma"),
    ],
)
def test_what_json_does_not_allow_is_named(bench, text, cause):
    (failed,) = bench.run(people(), {"a.json": text}).failed
    assert cause in failed.cause


def test_a_folder_with_a_bracket_in_its_name_is_a_folder(bench):
    bench.write({"exports [2025]/a.json": '{"n": "a"}', "exports 2/b.json": '{"n": "b"}'})
    assert run(people(), bench.out, source=bench.inbox / "exports [2025]").ok
    assert bench.column("p", "n") == ["a"]
