import json

import pytest

from tests.contract.orders import order, run_command, shop, shop_spec
from tests.workbench import many, records_spec
from treespec_core import run, status

USUAL = {f"{day}.xml": shop(order(f"A{day}"), order(f"B{day}")) for day in (1, 2, 3)}


def moved(document):
    document = document.replace("<side>", "<kind><side>").replace("</side>", "</side></kind>")
    return document.replace("amount>", "totalAmount>").replace("iban>", "account>")


def told(report):
    return [(f"{each.table}.{each.column}", each.since, *each.moved_to) for each in report.drift]


THREE = [
    ("orders.side", "4.xml", "/Shop/order/kind/side"),
    ("orders.amount", "4.xml", "/Shop/order/totalAmount"),
    ("orders.iban", "4.xml", "/Shop/order/account"),
]


@pytest.mark.usefixtures("piecewise")
def test_three_moved_elements_are_named_from_their_first_file_on(bench):
    assert bench.run(shop_spec(), USUAL).drift == []
    assert told(bench.run(shop_spec(), {"4.xml": moved(shop(order("C")))})) == THREE
    report = bench.run(shop_spec(), {"0.xml": moved(shop(order("D")))})
    assert (told(report), report.drift[0].files, report.ok) == (THREE, 2, True)
    assert status(bench.out).drift == report.drift
    assert bench.run(shop_spec(), {"5.xml": shop(order("E"))}).drift == []


def test_a_move_is_found_after_a_file_that_just_lacked_the_value(bench):
    bench.run(shop_spec(), USUAL)
    lacking = shop(order("C", side=None))
    assert told(bench.run(shop_spec(), {"4.xml": lacking})) == [("orders.side", "4.xml")]
    assert told(bench.run(shop_spec(), {"5.xml": moved(shop(order("D")))}))[0] == THREE[0]
    assert told(bench.run(shop_spec(), {"6.xml": lacking}))[0] == THREE[0]


def test_a_first_run_tells_it_too_in_plain_words(bench):
    bench.write(USUAL | {"4.xml": moved(shop(order("C")))})
    done = run_command(bench, shop_spec())
    assert (
        "orders.side (/Shop/order/side) was 100% filled, and is empty from 4.xml on, in 1 file; "
        "it is probably now at /Shop/order/kind/side\n"
    ) in done.stdout
    assert "empty in the latest files: orders.side, orders.amount, orders.iban" in done.stderr


def test_with_no_spec_the_new_column_is_named(bench):
    bench.write(USUAL)
    run(None, bench.out, source=bench.inbox)
    bench.write({"4.xml": moved(shop(order("C"), order("D")))})
    assert [each[2] for each in told(run(None, bench.out))] == [each[2] for each in THREE]


def test_a_file_that_keeps_its_name_is_compared_with_what_it_was(bench):
    bench.run(shop_spec(), {"4.xml": shop(*map(order, "ABC"))})
    for ids in ("AB", "ABD"):
        assert told(bench.run(shop_spec(), {"4.xml": moved(shop(*map(order, ids)))})) == THREE


def test_one_sender_among_others_a_default_and_a_lost_child(bench):
    spec = shop_spec({"side": {"default": "CRDT"}}, unmapped="drop")
    bench.run(spec, USUAL)
    changed = shop(order("C", side=None)).replace("line>", "lineItem>")
    report = bench.run(spec, {"4.xml": changed, "5.xml": shop(order("D"))})
    assert told(report) == [
        ("orders.side", "4.xml"),
        ("orders.lines", "4.xml", "/Shop/order/lineItem"),
    ]


def test_a_new_namespace_is_named(bench):
    def document(uri):
        return f'<r xmlns:x="{uri}"><o id="1"><x:v>1</x:v></o></r>'

    spec = records_spec({"id": "@id", "v": "a:v"}, namespaces={"a": "urn:v1"})
    bench.run(spec, {"1.xml": document("urn:v1")})
    report = bench.run(spec, {"2.xml": document("urn:v2")})
    assert told(report) == [("o.v", "2.xml", "/r/o/v in the namespace urn:v2")]


def test_json_and_open_nodes(bench):
    def document(**record):
        return json.dumps({"o": [{"id": n, **record} for n in range(3)]})

    bench.run(records_spec(None), {"1.json": document(name="x")})
    report = bench.run(records_spec(None), {"2.json": document(person={"full name": "x"})})
    assert told(report) == [("o.name", "2.json", "/r/o/person/'full name'")]


def test_what_is_often_missing_is_no_drift(bench):
    files = {
        f"{n}.xml": shop(order(n, iban=None if n % 3 else "x"), order(f"x{n}", None))
        for n in range(9)
    }
    bench.run(shop_spec(), files)
    assert (
        bench.run(shop_spec(), {"z.xml": shop(order("Z", None, iban=None, lines=()))}).drift == []
    )


def test_a_child_that_its_condition_leaves_out_has_not_moved_into_itself(bench):
    def part(code, inside=""):
        return f'<r><o><part><code v="{code}"/><item>{inside}</item></part></o></r>'

    items = {"items": many("item", "part[code/@v='a']/item")}
    spec = records_spec({}, children=items, nodes={"item": {"table": "items", "fields": {}}})
    files = {f"{n}.xml": part("a") for n in range(4)} | {"5.xml": part("b", "<more>1</more>")}
    assert bench.run(spec, files).drift == []
