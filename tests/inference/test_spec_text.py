import re
from pathlib import Path

import yaml

from treespec_core.inference import describe_changes
from treespec_core.inference.update import spec_from_text

FEED = """<feed><id>the-feed</id>
<deleted-entry ref="b" when="2025-01-03T00:00:00Z"/><deleted-entry ref="z" when="2025-01-03T00:00:00Z"/>
<entry><id>a</id><updated>2025-01-02T00:00:00Z</updated><who>Secret B</who></entry>
<entry><id>a</id><updated>2025-01-01T00:00:00Z</updated><zone>n</zone><who>Secret A</who></entry>
<entry><id>b</id><updated>2025-01-01T00:00:00Z</updated><who/></entry>
<entry><id>c</id><updated>2025-01-01T00:00:00Z</updated></entry>
</feed>"""  # noqa: E501


def test_fields_are_in_document_order_with_their_fill_rates(folder):
    entry = folder(FEED).text.partition("  Entry:")[2]
    rates = re.findall(r"^      (\w+): .*# (\d+)%$", entry, re.MULTILINE)
    assert rates == [("id", "100"), ("updated", "100"), ("zone", "25"), ("who", "50")]


def test_values_are_shown_only_on_request(folder):
    made = folder(FEED)
    assert "Secret" not in made.infer()
    assert 'such as "Secret A"' in made.infer(examples=True)


def test_an_example_cannot_break_out_of_its_comment(folder):
    made = folder('{"a": "x\\nmeta: 1\\u2028b: \\u001b[2J"}')
    assert yaml.safe_load(made.infer(examples=True)) == yaml.safe_load(made.infer())


def test_keys_and_dedup_are_comments_that_work_once_uncommented(folder):
    made = folder(FEED)
    assert len(made.tables()["entry"]) == 4
    assert "primary_key" not in made.nodes["entry"]
    made.write(re.sub(r"(?m)^( +)# ", r"\1", made.text))
    assert made.nodes["entry"]["primary_key"] == ["id"]
    kept = [(row["id"], row["who"]) for row in made.tables()["entry"]]
    assert kept == [("a", "Secret B"), ("c", None)]


def test_describing_the_changes_between_two_specs(folder):
    old = folder("<r><n>1</n><city>a</city><t>x</t><u><v>1</v></u></r>")
    new = folder("<r><n>1.5</n><city>a</city><t>x</t><t>y</t><u><v>1</v></u><w><v>2</v></w></r>")
    old, new = (spec_from_text(each.text, Path()) for each in (old, new))
    assert describe_changes(old, old) == []
    assert describe_changes(old, new) == [
        "new table t",
        "r: new column w_v; removed column t; n was int and is now decimal; v is now named u_v",
    ]
