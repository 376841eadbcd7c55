import pytest

from treespec_core import DedupConfig, TreeSpec, TreespecError

SPEC = """\
meta:
  name: orders
  root_element: Order
nodes:
  Order:
    table: orders
    primary_key: [id]
    fields:
      id: "@id"
      placed: {path: placed, type: date}
    children:
      lines: {node: Line, path: line, cardinality: many, join_key: {order_id: id}}
  Line:
    table: lines
    fields:
      amount: {path: amount, type: decimal}
batching:
  source: "*.xml"
  dedup:
    key: [id]
    strategy: last_wins
    cascade: true
"""


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "spec.yaml").write_bytes(text.encode(encoding))
    return TreeSpec.from_yaml(tmp_path / "spec.yaml")


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ("root_element: Order", "root_element: Ordr", 3, "did you mean 'Order'"),
        ("primary_key:", "primay_key:", 7, "did you mean 'primary_key'"),
        ("primary_key: [id]", "primary_key: [idd]", 7, "did you mean 'id'"),
        ("type: date}", "type: datetme}", 10, "did you mean 'datetime'"),
        ("type: date}", "type: date, format: DD/MM/YYYY}", 10, "% codes"),
        ("type: date}", "type: datetime, format: '%F %R %Z'}", 10, "ambiguous"),
        ("type: date}", "type: date, scale: 2}", 10, "only a decimal"),
        ("path: placed", "path: a//b", 10, "cannot read the path"),
        ("path: placed", "path: 'cbc:placed'", 10, "unknown prefix 'cbc'"),
        ("name: orders", "name:\N{NO-BREAK SPACE}orders", 2, "no-break space"),
        ("meta:", "```yaml\nmeta:", 1, "Markdown"),
        ("node: Line", "node: Lines", 12, "did you mean 'Line'"),
        (", cardinality: many", "", 12, "'cardinality' is missing"),
        ("path: line,", "path: '@line',", 12, "must end in an element"),
        ("{order_id: id}", "{amount: id}", 12, "has its own field 'amount'"),
        ("{order_id: id}", "{order_id: plced}", 12, "did you mean 'placed'"),
        ("table: lines", "table: orders", 14, "already belongs to Order"),
        ("table: lines", "table: ../lines", 14, "cannot name a table"),
        ("amount: {", "_amount: {", 16, "cannot be a name"),
        ("type: decimal}", "type: decimal, format: '1,234'}", 16, "does not show a decimal mark"),
        ("    key: [id]", "    key: [ID]", 20, "did you mean 'id'"),
        ("last_wins", "latest_wins", 21, "did you mean 'last_wins'"),
        ("last_wins", "error", 19, "remove cascade"),
        ("cascade: true", "tables: {lines: {key: [amount]}}", 22, "need cascade"),
        ("cascade: true", "deletes: {table: line, key: [id]}", 22, "did you mean 'lines'"),
        ("cascade: true", "deletes: {table: lines, key: [amount]}", 22, "give them one type"),
        ("cascade: true", "strategy: first_wins", 22, "given twice, first on line 21"),
        ('id: "@id"', "id: @id", 9, "put quotes around"),
        ('source: "*.xml"', "source: *.xml", 18, "put quotes around"),
        ("  name: orders", "\tname: orders", 2, "indent with spaces"),
        ("  name: orders", "  name: x\n  timezone: Europe/Madird", 3, "'Europe/Madrid'"),
        ("  name: orders", "  name: x\n  hooks: nowhere:hooks", 3, "cannot import"),
        ("  name: orders", "  name: x\n  dtd: none.dtd", 3, "there is no file"),
    ],
)
def test_a_wrong_spec_is_refused_with_its_line(tmp_path, right, wrong, line, words):
    assert right in SPEC
    with pytest.raises(TreespecError) as refusal:
        load(tmp_path, SPEC.replace(right, wrong))
    assert f"spec.yaml, line {line}: " in str(refusal.value)
    assert words in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows_is_the_same_spec(tmp_path, encoding):
    assert load(tmp_path, SPEC.replace("\n", "\r\n"), encoding) == load(tmp_path, SPEC)


def test_a_spec_in_another_encoding_says_how_to_save_it(tmp_path):
    with pytest.raises(TreespecError, match="save the spec as UTF-8"):
        load(tmp_path, SPEC + "# año\n", "cp1252")


def test_yaml_words_and_numbers_are_names(tmp_path):
    fields = "      on: no\n      null: null\n      010: yes\n      placed:"
    spec = load(tmp_path, SPEC.replace("      placed:", fields))
    paths = {name: field.path for name, field in spec.nodes["Order"].fields.items()}
    assert paths == {"id": "@id", "on": "no", "null": None, "010": "yes", "placed": "placed"}


@pytest.mark.parametrize("text", ["", "- a list", "just words"])
def test_what_is_no_spec_is_said_to_be_none(tmp_path, text):
    with pytest.raises(TreespecError, match="a mapping with the keys meta and nodes"):
        load(tmp_path, text)


def test_two_rules_may_not_cover_one_table(tmp_path):
    rules = "  dedup:\n    - {key: [id]}\n    - {table: lines, key: [amount]}\n"
    with pytest.raises(TreespecError, match=r"line 21: .* already covers lines"):
        load(tmp_path, SPEC[: SPEC.index("  dedup:")] + rules)


def test_the_model_alone_refuses_error_with_cascade():
    with pytest.raises(ValueError, match="cascade"):
        DedupConfig(key=["id"], strategy="error", cascade=True)
