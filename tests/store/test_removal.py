"""Once a prune or an erasure returns, the values are in no file of the store."""

import pytest

from tests.store.crashes import crash_copies
from tests.store.records import LINES, RULE, SPEC, applied, holding, record, with_sections
from tests.workbench import records_spec, treespec
from treespec_core import SpecError, check, erase, open_store, run, verify
from treespec_core.pipeline import PipelineBuilder

PIPELINE = (
    PipelineBuilder("p", "1", tables=["o"])
    .step("copy", lambda context: context.inputs["o"], depends_on=["o"], cache_ttl=3600)
    .build()
)
FIELDS = {"id": "@id", "v": "@v", "age": {"path": "@age", "type": "int"}}
FULL = with_sections(
    records_spec(FIELDS, batching={"dedup": RULE | {"history": True}}, **LINES),
    pipeline=f"{__name__}:PIPELINE",
)
OTHER = '<o id="kept" v="1"><n>public</n></o>'


def private(v):
    """The word is in a key, a cell, a reject, a row below and content that is not mapped."""
    cells = f'id="SECRET-id" v="SECRET{v}" age="SECRET"'
    return f"<o {cells}><n>SECRET</n><more>SECRET</more><!--SECRET--></o>"


@pytest.fixture
def stored(bench):
    bench.run(FULL, {"a.xml": f"<r>{private(1)}</r>", "z.xml": f"<r>{OTHER}</r>"}, trees=True)
    bench.run(FULL, {"b.xml": f"<r>{private(2)}{OTHER}</r>"})
    folders = {name.split("/")[0] for name in holding("SECRET", bench.out)}
    assert folders >= {"data", "exported", "trees", "derived", "step_cache"}
    return bench


@pytest.mark.usefixtures("either_way", "stored")
def test_pruned_values_are_nowhere(stored):
    for name in ("a.xml", "b.xml"):
        (stored.inbox / name).unlink()
    stored.run(FULL, prune=True)
    assert (holding("SECRET", stored.out), stored.column("o", "id")) == ([], ["kept"])
    assert check(stored.out).ok


@pytest.mark.usefixtures("either_way", "stored")
def test_an_erased_record_is_nowhere_and_stays_out(stored):
    before, version = stored.tables(), open_store(stored.out).version
    (erased,) = erase(stored.out, "SECRET-id").records
    assert (erased.rows, erased.files, holding("SECRET", stored.out)) == (4, ["a.xml", "b.xml"], [])
    changes = open_store(stored.out).changes(version)
    assert changes["o"].collect()["_change"].to_list() == ["delete"]
    assert applied(before, changes) == applied(stored.tables(), {})

    assert stored.run(FULL, {"c.xml": f"<r>{private(3)}</r>"}).ok
    assert (holding("SECRET", stored.out), stored.column("o", "id")) == ([], ["kept"])
    report = verify(stored.out)
    assert (report.ok, report.erased) == (True, ["a.xml", "b.xml", "c.xml"])
    assert check(stored.out).ok


def test_an_erased_record_stays_out_under_other_nodes(stored):
    erase(stored.out, "SECRET-id")
    stored.run(SPEC)
    assert holding("SECRET", stored.out) == []
    with pytest.raises(SpecError, match="would bring them back"):
        stored.run(records_spec({"v": "@v"}))
    assert holding("SECRET", stored.out) == []


def keyed_by(fields, key="id"):
    rule = {"table": "o", "key": key, "strategy": "last_wins"}
    return records_spec({"v": "@v", **fields}, batching={"dedup": rule})


def ids(*texts):
    return "<r>" + "".join(f'<o id="{text}" v="{text}"/>' for text in texts) + "</r>"


@pytest.mark.parametrize(
    ("field", "key", "texts"),
    [
        ({"type": "int"}, "7", ["007", "8"]),
        ({"type": "decimal"}, "1.5", ["1.50", "15"]),
        ({"type": "date", "format": "%d/%m/%Y"}, "2025-03-09", ["09/03/2025", "03/09/2025"]),
    ],
)
def test_an_erased_record_stays_out_when_its_key_becomes_text(bench, field, key, texts):
    bench.run(keyed_by({"id": field}), ids(*texts))
    assert erase(bench.out, key).ok
    bench.run(keyed_by({"number": {"was": "id"}}, "number"), {"b.xml": ids(texts[0], "x")})
    assert bench.column("o", "number") == [texts[1], "x"]


@pytest.mark.parametrize(
    ("before", "word", "after", "advice"),
    [
        ({"id": "@id"}, "007", {"id": {"type": "int"}}, "keep it a string"),
        ({"id": {"type": "int"}}, "7", {"id": {"type": "float"}}, "keep the type int, or"),
        ({"id": {"compute": "trim(v)"}}, "007", {"id": {"compute": "v || 'x'"}}, "its expression"),
        (
            {"id": {"compute": "v || 'x'"}},
            "007x",
            {"id": {"compute": "v || 'x'"}, "v": {"type": "int"}},
            "the types of the columns in it",
        ),
        ({"id": "@id"}, "007", {"other": "@other"}, "rename it with `was`"),
    ],
)
def test_a_spec_that_would_miss_an_erased_key_is_refused(bench, before, word, after, advice):
    bench.run(keyed_by(before), ids("007", "8"))
    assert erase(bench.out, word).ok
    with pytest.raises(SpecError, match=f"would bring them back; .*{advice}"):
        bench.run(keyed_by(after, next(iter(after))))
    assert bench.column("o", "v") == ["8"]


def test_an_erasure_that_is_killed_is_finished_by_the_next(bench):
    bench.run(SPEC, {"a.xml": record("SECRET", 1), "b.xml": record("b", 1)}, trees=True)
    with crash_copies(bench.out) as copies:
        erase(bench.out, "SECRET")
    for out in copies:
        assert erase(out, "SECRET").ok
        assert holding("SECRET", out) == []
        assert run(SPEC, out, source=bench.inbox).tables["o"].rows == 1


@pytest.mark.parametrize("removal", ["prune", "erase"])
def test_what_inference_saw_goes_too(bench, removal):
    def page(*names):
        return "<r>" + "".join(f'<o id="{n}"><name>{n}</name></o>' for n in names) + "</r>"

    bench.run(None, {"a.xml": page("SECRET", "x"), "b.xml": page("x", "y")})
    if removal == "prune":
        (bench.inbox / "a.xml").unlink()
        bench.run(None, prune=True)
    else:
        with (bench.out / "spec.yaml").open() as file:
            text = file.read()
        rule = "batching:\n  dedup: {table: o, key: id, strategy: last_wins, cascade: true}\n"
        (bench.out / "spec.yaml").write_text(text.replace("batching:\n", rule))
        bench.run(None)
        assert erase(bench.out, "SECRET").ok
    assert holding("SECRET", bench.out) == []


def test_the_command_says_what_it_did_and_what_it_cannot_reach(bench):
    bench.run(SPEC, {"a.xml": record("a", 1), "b.xml": record("b", 1)})
    assert erase(bench.out, "a", dry_run=True).records[0].rows == 2
    assert not erase(bench.out, "mistyped").ok
    assert bench.column("o", "id") == ["a", "b"]
    (bench.out / "fetched").mkdir()
    (bench.out / "fetched/page.xml").write_text(record("a", 1))
    printed = treespec("erase", bench.out, "a").stdout
    assert "o: id=a: erased 2 rows of 1 file\n" in printed
    assert f"cannot reach the source files, backups, the pages in {bench.out}/fetched" in printed
