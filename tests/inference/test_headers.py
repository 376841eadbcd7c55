"""Rows that are arrays are read by place, so a file with another header must not get in."""

import json

import pytest

from treespec_core import BatchFlattener, TreeSpec, infer, open_store, run, verify
from treespec_core.flatten import flattener

VALUES = {"town": "Alby", "men": 1, "women": 2, "area": 3, "age": 4, "city": "Brook", None: 0}
USUAL, ROW = ["town", "men", "women"], ("Alby", 1, 2)
OTHERS = [
    ["town", "women", "men"],
    ["men", "town", "women"],
    ["town", "area", "men", "women"],
    [None, "town", "men", "women"],
    ["city", "women", "men"],
]
FORMS = {
    "rows": lambda names, row: [names, row],
    "values": lambda names, row: {"values": [names, row]},
    "data": lambda names, row: {"data": [row], "columns": names},
    "lines": lambda names, row: {"meta": {"fields": [{"name": n} for n in names]}, "lines": [row]},
}
"""By the name of the table that the rows get."""
each_form = pytest.mark.parametrize("table", FORMS)


def document(table, names):
    return json.dumps(FORMS[table](names, [VALUES[name] for name in names]), indent=1)


@each_form
def test_a_later_file_may_only_add_columns_at_the_end(bench, table):
    bench.run(None, {"a.json": document(table, USUAL)})
    others = {f"{at}.json": document(table, names) for at, names in enumerate(OTHERS)}
    report = bench.run(None, others | {"b.json": document(table, [*USUAL, "area"])})
    assert [each.file for each in report.failed] == list(others)
    assert bench.rows(table, *USUAL, "area") == [(*ROW, None), (*ROW, 3)]

    failure = report.failed[0]
    assert "the header has 'women' in place of 'men'" in failure.cause
    assert "put its columns in the usual order" in failure.cause
    assert '"women"' in others["0.json"].splitlines()[failure.line - 1]


@pytest.mark.parametrize("table", ["rows", "data"])
def test_a_name_keeps_its_place_after_its_files_are_pruned(bench, table):
    bench.run(None, {"a.json": document(table, USUAL), "b.json": document(table, [*USUAL, "area"])})
    assert verify(bench.out).ok
    (bench.inbox / "b.json").unlink()
    bench.run(None, prune=True)
    report = bench.run(None, {"c.json": document(table, [*USUAL, "age"])})
    assert [each.file for each in report.failed] == ["c.json"]
    assert bench.rows(table, *USUAL) == [ROW]


@each_form
def test_an_updated_spec_holds_the_old_names_and_the_new(folder, table):
    made = folder(document(table, USUAL))
    assert made.infer() == made.update()
    made.update(document(table, [*USUAL, "area"]))
    made.add(*(document(table, names) for names in [[*USUAL, "age"], *OTHERS]))
    assert len(run(made.spec_path, made.path / "out", workers=1).failed) == 1 + len(OTHERS)
    rows = open_store(made.path / "out").table(table).select(*USUAL, "area").collect().rows()
    assert rows == [(*ROW, None), (*ROW, 3)]


def test_an_update_holds_a_header_that_came_before_any_row_unless_the_user_will_not(folder):
    made = folder(json.dumps({"columns": USUAL, "data": []}))
    rule = ", header: [town, men, women]"
    assert rule in made.update(document("data", USUAL))
    made.write(made.text.replace(rule, ""))
    assert "header:" not in made.update(document("data", [*USUAL, "area"]))


def test_a_spec_that_is_inferred_again_keeps_its_header(folder):
    made = folder(document("data", USUAL))
    for _ in range(2):
        infer(made.path / "data", output=made.spec_path)
        (made.path / "data" / "0.json").write_text(document("data", OTHERS[0]))
    assert "header: [town, men, women]" in made.text


@pytest.mark.parametrize("table", ["data", "lines"])
def test_headers_that_differ_from_the_start_give_a_row_for_each_item(folder, caplog, table):
    tables = folder(document(table, USUAL), document(table, OTHERS[0])).tables()
    assert [row["value"] for row in tables[f"{table}_item"]] == ["Alby", *"12", "Alby", *"21"]
    assert f"the headers of the arrays in {table} differ" in caplog.text


def test_first_rows_that_differ_from_the_start_name_nothing(folder):
    tables = folder(document("values", USUAL), document("values", OTHERS[0])).tables()
    assert [row["value"] for row in tables["values_item"]][6:] == [*OTHERS[0], "Alby", *"21"]


@pytest.mark.parametrize(
    "other", [{"columns": ["low", "high"], "data": [[7, 8]]}, {"data": [[7, 8]]}]
)
def test_a_header_does_not_name_the_rows_of_another_object(folder, other):
    made = folder(json.dumps({"a": FORMS["data"](USUAL, ROW), "b": other}))
    assert not any("town" in node["fields"] for node in made.nodes.values())


def test_headers_that_would_share_a_table_name_nothing(folder):
    def part(rows, *names):
        return {"columns": [{"name": name, "unit": "m"} for name in names], rows: [[1, 2]]}

    tables = folder(json.dumps({"a": part("x", "low", "high"), "b": part("y", "u", "v")})).tables()
    assert [row["value"] for row in tables["x_item"]] == [1, 2, 1, 2]


def test_quarantine_cannot_let_the_rows_in_without_their_header(folder):
    made = folder(document("data", USUAL))
    made.write(made.text.replace("meta:\n", "meta:\n  broken_rules: quarantine\n"))
    made.add(document("data", OTHERS[0]))
    assert [each.file for each in run(made.spec_path, made.path / "out").failed] == ["1.json"]


def test_places_are_counted_across_flushes(folder, monkeypatch):
    made = folder(json.dumps([USUAL, *[ROW] * 20_000]))
    assert made.text
    monkeypatch.setattr(flattener, "FLUSH_BYTES", 1)
    tables = BatchFlattener(TreeSpec.from_yaml(made.spec_path)).flatten_batch(made.path / "data")
    assert len(tables["rows"]) == 20_000
