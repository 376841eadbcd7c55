"""Keys are suggested only where their copies look like one record."""

import json
import re
from functools import reduce

import pytest

from treespec_core.inference import Summary, observe, summary


def suggested(made):
    """The dedup key, and the primary keys."""
    return [re.findall(rf"# +{key}: \[(.*?)\]", made.text) for key in ("key", "primary_key")]


def filing(number, notes=3):
    note = '<note id="F{0}" lang="en">Remark {0} of filing {1}</note>'
    return f"<filing>{''.join(note.format(n + 1, number) for n in range(notes))}</filing>"


@pytest.mark.parametrize("sizes", [[3], [3, 3], [2, 900]])
def test_ids_that_start_again_in_each_file_are_no_key(folder, sizes):
    assert suggested(folder(*map(filing, range(len(sizes)), sizes))) == [[], []]


def test_the_sample_does_not_depend_on_order_or_batches(folder, monkeypatch):
    monkeypatch.setattr(summary, "WHOLE_BYTES", 1000)
    files = folder(*map(filing, range(6), [3, 2000, 90, 1500, 70, 5])).files
    apart = reduce(Summary.merge, (observe([file]) for file in files))
    assert observe(files).paths == observe(files[::-1]).paths == apart.paths


def bundle(*resources):
    return json.dumps({"entry": [{"resource": each} for each in resources]})


def visit(number, name):
    return (
        {"resourceType": "Patient", "id": number, "name": name},
        {"resourceType": "Encounter", "id": number, "ward": name[0]},
    )


def test_ids_that_are_local_to_a_type_need_the_type(folder):
    made = folder(bundle(*visit("1", "Ann")), bundle(*visit("1", "Ann"), *visit("2", "Bo")))
    assert suggested(made) == [["resource_type, resource_id"]] * 2
    made.write(re.sub(r"(?m)^( +)# ", r"\1", made.text))
    assert [row["resource_name"] for row in made.tables()["entry"]] == ["Ann", None, "Bo", None]


def test_ids_that_are_local_to_both_are_no_key(folder):
    files = (bundle(*visit("1", a), *visit("2", b)) for a, b in [("Ann", "Bo"), ("Cy", "Di")])
    assert suggested(folder(*files)) == [[], []]


def test_the_id_of_what_a_record_refers_to_is_no_key(folder):
    orders = [
        {"buyer": {"id": f"b{n // 2 + 5}", "name": "ABC"[n // 2]}, "sum": n, "on": n, "at": n}
        for n in range(6)
    ]
    assert suggested(folder(json.dumps(orders))) == [[], []]


def test_versions_of_a_record_have_a_key(folder):
    def export(ward):
        return json.dumps(
            [{"id": n, "name": f"P{n}", "born": 1950 + n, "ward": ward + n} for n in range(1, 5)]
        )

    assert suggested(folder(export(10), export(20))) == [["id"], ["id"]]
