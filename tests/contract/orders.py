"""Orders with lines, and specs for them."""

import hmac
from copy import deepcopy

from typer.testing import CliRunner

from treespec_core import TreeSpec
from treespec_core.cli import app

KEY = "a secret of the tests"
RULE = {"table": "orders", "key": "id", "strategy": "last_wins", "cascade": True}
NODES = {
    "Shop": {
        "table": "shops",
        "fields": {"name": {"path": "@name"}},
        "children": {"orders": {"node": "Order", "path": "order", "cardinality": "many"}},
    },
    "Order": {
        "table": "orders",
        "fields": {
            "id": {"path": "@id"},
            "side": {"path": "side"},
            "amount": {"path": "amount", "type": "decimal"},
            "iban": {"path": "iban"},
        },
        "children": {"lines": {"node": "Line", "path": "line", "cardinality": "many"}},
    },
    "Line": {"table": "lines", "fields": {"count": {"path": ".", "type": "int"}}},
}


def shop_spec(fields=None, *, dedup=RULE, sections=None, folder=".", **meta):
    """`fields` adds keys to fields, which are named without their table."""
    nodes = deepcopy(NODES)
    for name, more in (fields or {}).items():
        node = next((n for n in nodes.values() if name in n["fields"]), nodes["Order"])
        node["fields"][name] = node["fields"].get(name, {}) | more
    data = {
        "meta": {"name": "shop", "root_element": "Shop", **meta},
        "nodes": nodes,
        "batching": {"dedup": dedup},
    }
    return TreeSpec.from_dict(data | (sections or {}), folder)


def order(id, side="CRDT", amount="1.50", iban="DE01", lines=(1,), more=""):
    """Takes four lines, and one more for each of its own."""
    values = {"side": side, "amount": amount, "iban": iban}
    texts = ["" if text is None else f"<{name}>{text}</{name}>" for name, text in values.items()]
    below = [f"<line>{count}</line>" for count in lines]
    return "\n".join([f'<order id="{id}">', *texts, *below]) + f"{more}</order>"


def shop(*orders, name="North"):
    return "\n".join([f'<Shop name="{name}">', *orders, "</Shop>"])


def run_command(bench, spec):
    arguments = ["run", str(bench.spec_file(spec)), "--out", str(bench.out)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def hashed(text, key=KEY):
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()
