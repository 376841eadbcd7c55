import json

import pytest

from tests.contract.orders import RULE, order, run_command, shop, shop_spec
from tests.store.records import holding
from tests.workbench import records_spec
from treespec_core import BatchFlattener, SpecError, TreeSpec, erase, explain, status, verify

SIDES = {"side": {"required": True, "one_of": ["CRDT", "DBIT"]}}


def test_a_file_that_breaks_a_rule_fails_and_keeps_its_last_good_rows(bench):
    spec = shop_spec(SIDES)
    assert bench.run(spec, shop(order("A"))).ok
    bad = shop(order("A", "DBIT"), order("B", "BANANA"), order("C", None))
    [failed] = bench.run(spec, {"a.xml": bad, "b.xml": shop(order("D"))}).failed
    assert (failed.file, failed.line, failed.keeps_rows) == ("a.xml", 8, True)
    assert failed.cause.startswith(
        "/Shop/order/side: 'BANANA' breaks the rule one_of: [CRDT, DBIT] (and 1 more);"
    )
    assert failed.rules == ("orders.side:one_of", "orders.side:required")
    assert bench.rows("orders", "id", "side") == [("A", "CRDT"), ("D", "CRDT")]


@pytest.mark.parametrize(
    ("field", "good", "bad"),
    [
        ({"required": True}, ["x"], ["", " ", None]),
        ({"required": True, "type": "int"}, ["0"], ["", "x", None]),
        ({"one_of": ["a", "b.c"]}, ["a", "b.c", None], ["A", "", "bxc"]),
        ({"one_of": [1, 2], "type": "int"}, ["01", "+2"], ["3"]),
        ({"one_of": ["1.5"], "type": "decimal"}, ["1.50"], ["1.51"]),
        ({"one_of": [True], "type": "bool", "format": "Y/N"}, ["Y"], ["N"]),
        ({"pattern": "a|b+"}, ["a", "bb", None], ["ab", "xa", "a&#10;b", ""]),
        (
            {"min": 0, "max": "1e9", "type": "decimal"},
            ["0", "1000000000.0"],
            ["-0.000000000000000001", "1000000000.01"],
        ),
        ({"max": "9,5", "type": "decimal", "format": "0,5"}, ["9,50"], ["10,0"]),
        ({"min": 0, "type": "float"}, ["0", "INF"], ["-1e-9", "NaN"]),
        (
            {"min": "2025-01-02", "type": "date", "format": "%d/%m/%Y"},
            ["02/01/2025"],
            ["01/01/2025"],
        ),
        (
            {"min": "2025-01-01", "type": "datetime"},
            ["2025-01-01T00:00:00Z"],
            ["2025-01-01T00:30:00+01:00"],
        ),
        ({"max": "12:00:00", "type": "time"}, ["12:00:00"], ["12:00:01"]),
    ],
)
def test_each_rule_in_each_type(tmp_path, field, good, bad):
    texts = [*good, *bad]
    rows = "\n".join("<o/>" if text is None else f"<o><v>{text}</v></o>" for text in texts)
    (tmp_path / "a.xml").write_text(f"<r>{rows}</r>")
    spec = records_spec({"v": field}, broken_rules="warn")
    tables = BatchFlattener(spec).flatten_batch(tmp_path / "a.xml")
    assert [texts[row["line"] - 1] for row in tables["_broken_rules"]] == bad


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("children", ["merge", "replace"])
def test_quarantine_holds_back_the_record_and_its_earlier_copy_wins(bench, children):
    def spec(lowest):
        rule = RULE | {"children": children}
        return shop_spec({"count": {"min": lowest}}, dedup=rule, broken_rules="quarantine")

    bench.run(spec(1), {"1.xml": shop(order("A", amount="1"))})
    second = shop(order("A", amount="2", lines=(1, 0)), order("B", lines=(5,)))
    report = bench.run(spec(1), {"2.xml": second})
    assert report.ok
    assert bench.rows("orders", "id", "_file") == [("A", "1.xml"), ("B", "2.xml")]
    assert bench.column("lines", "count") == [1, 5]
    [held] = bench.table("_quarantine").to_dicts()
    assert (held["file"], held["line"], held["path"]) == ("2.xml", 7, "/Shop/order/line")
    assert (held["rule"], held["text"], held["record_table"]) == ("min", "0", "orders")
    assert json.loads(held["record"]) == {"id": "A", "side": "CRDT", "amount": "2", "iban": "DE01"}
    assert report.quarantined == {"orders": 1, "lines": 2}
    assert (report.tables["orders"].duplicates, report.broken_rules[0].count) == (0, 1)
    assert [each.fate for each in explain(bench.out, "A").records[0].events] == [
        "kept",
        "quarantined",
    ]
    assert verify(bench.out).ok

    # Only the store has the record now.
    (bench.inbox / "2.xml").unlink()
    bench.run(spec(0))
    assert bench.rows("orders", "id", "_file") == [("A", "2.xml"), ("B", "2.xml")]
    assert "_quarantine" not in bench.tables()


@pytest.mark.usefixtures("piecewise")
def test_a_record_comes_in_when_its_file_is_mended(bench):
    spec = shop_spec(SIDES, broken_rules="quarantine")
    bench.run(spec, {"1.xml": shop(order("A", "X")), "2.xml": shop(order("B"))})
    assert bench.column("orders", "id") == ["B"]
    assert explain(bench.out, "A").records[0].reason == "every copy is in quarantine"
    assert not bench.run(spec, {"1.xml": shop(order("A"))}).broken_rules
    assert bench.column("orders", "id") == ["A", "B"]


@pytest.mark.parametrize("later", [{}, {"iban": {"required": True}}])
def test_a_bad_copy_does_not_overwrite_a_good_one(bench, later):
    rules = SIDES | {"count": {"min": 1}}
    first = {"1.xml": shop(order("A"), order("B", "X")), "2.xml": shop(order("C"))}
    bench.run(shop_spec(rules, broken_rules="quarantine"), first)
    spec = shop_spec(rules | later, broken_rules="quarantine")
    files = {
        "1.xml": shop(order("B", "Y"), order("A", "DBIT", lines=[0])),
        # No good copy is lost here: D had none, and C has a new one.
        "2.xml": shop(order("C", "X"), order("C", "DBIT"), order("D", "X")),
    }
    [failed] = bench.run(spec, files).failed
    assert (failed.file, failed.line, failed.rules) == ("1.xml", 11, ("lines.count:min",))
    assert "'0' breaks the rule min: 1; quarantine would lose the good copy" in failed.cause
    assert bench.rows("orders", "id", "side") == [("A", "CRDT"), ("C", "DBIT")]
    assert bench.run(spec, {"1.xml": shop(order("B", "Y"), order("A", "DBIT"))}).ok
    assert bench.rows("orders", "id", "side") == [("A", "DBIT"), ("C", "DBIT")]


def test_a_bad_root_does_not_take_the_good_records_of_its_file_away(bench):
    spec = shop_spec({"name": {"required": True}}, broken_rules="quarantine")
    bench.run(spec, shop(order("A")))
    assert bench.run(spec, shop(order("A"), name="")).failed[0].rules == ("shops.name:required",)
    assert bench.column("orders", "id") == ["A"]


@pytest.mark.usefixtures("either_way")
def test_with_no_record_the_row_is_held_back_with_what_is_below_it(bench, monkeypatch):
    monkeypatch.setattr("treespec_core.flatten.flattener.FLUSH_BYTES", 1)
    fields = {"count": {"min": 1}, "name": {"required": True}}
    long = shop(*(order(n, more=" " * 999) for n in range(200)), name="")
    files = {"1.xml": shop(order("A", lines=(0, 2))), "2.xml": long}
    bench.run(shop_spec(fields, dedup=None, broken_rules="quarantine"), files)
    assert bench.column("orders", "id") == ["A"]
    assert bench.column("lines", "count") == [2]
    assert bench.column("_quarantine", "record_table") == ["lines", "shops"]


def test_a_column_that_no_row_has_breaks_only_required(bench):
    fields = {"side": {"one_of": ["x"], "pattern": "x"}, "amount": {"min": 0, "required": True}}
    files = shop(order("A", None, None), order("B", None, None))
    bench.run(shop_spec(fields, broken_rules="warn"), files)
    assert bench.rows("_broken_rules", "column", "rule") == [("amount", "required")] * 2


def test_erase_reaches_into_quarantine(bench):
    spec = shop_spec(SIDES, broken_rules="quarantine")
    bench.run(spec, shop(order("A", "PRIVATE"), order("B", "X"), order("C")))
    assert erase(bench.out, "A").ok
    assert holding("PRIVATE", bench.out) == []
    assert status(bench.out).quarantined == {"orders": 1, "lines": 1}
    assert (bench.column("orders", "id"), bench.column("_quarantine", "text")) == (["C"], ["X"])


def test_warn_lets_the_rows_in_and_says_so(bench):
    bench.write(shop(order("A", "BANANA")))
    done = run_command(bench, shop_spec(SIDES, broken_rules="warn"))
    assert done.exit_code == 0
    assert "/Shop/order/side: 1, first in a.xml, line 3: 'BANANA' breaks the rule" in done.stdout
    assert "see the table _broken_rules" in done.stderr
    assert bench.column("orders", "side") == ["BANANA"]


SPEC = """\
meta: {{name: a, root_element: A{meta}}}
nodes:
  A:
    table: a
    fields:
      id: id
      v: {{{field}}}
checks:
  fine: SELECT * FROM a WHERE id = ''
  other: {check}
"""


@pytest.mark.parametrize(
    ("part", "text", "line", "words"),
    [
        ("field", "pattern: '(a'", 7, "unclosed group"),
        ("field", "pattern: 'a)|(b'", 7, "unopened group"),
        ("field", "min: 0", 7, "give the field its type"),
        ("field", "type: int, pattern: a", 7, "a pattern is for text"),
        ("field", "type: int, one_of: [1, x]", 7, "'x' does not fit the type int"),
        ("field", "type: date, max: soon", 7, "'soon' does not fit the type date"),
        ("field", "type: int, min: 10, max: 9", 7, "below the min"),
        ("field", "one_of: []", 7, "at least 1"),
        ("field", "compute: id, required: true", 7, "under `checks`"),
        ("field", "references: b.id", 7, "as table.column"),
        ("field", "references: a.idd", 7, "did you mean 'id'"),
        ("field", "type: int, references: a.id", 7, "give them one type"),
        ("field", "redact: hash", 7, "needs a secret key"),
        ("field", "path: name(), redact: drop", 7, "a name cannot be redacted"),
        ("meta", ", redact: [x/y:z]", 1, "unknown prefix 'y'"),
        ("meta", ", redact: [.]", 1, "the whole document"),
        ("meta", ", validate: none.xsd", 1, "cannot read the schema"),
        ("meta", ", broken_rules: quarantaine", 1, "did you mean 'quarantine'"),
        ("check", "SELECT * FROM aa", 10, "no table 'aa'; did you mean 'a'"),
        ("check", "SELECT * FROM a WHERE idd = 1", 10, 'unable to find column "idd"'),
        ("check", "SELECT * FROM a WHERE id > 1", 10, "cannot compare"),
        ("check", "SELECT * FROM a WHERE", 10, "sql parser error"),
        ("check", "DROP TABLE a", 10, "starts with SELECT"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_line(tmp_path, part, text, line, words):
    parts = {"meta": "", "field": "path: v", "check": "SELECT * FROM a WHERE false", part: text}
    (path := tmp_path / "spec.yaml").write_text(SPEC.format(**parts))
    with pytest.raises(SpecError) as caught:
        TreeSpec.from_yaml(path)
    assert f"line {line}: " in str(caught.value)
    assert words in str(caught.value)
