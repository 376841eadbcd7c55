"""A made-up feed of orders, and the store that it is run into."""

import json

import yaml

import treespec_core
from treespec_core import DerivedTables, NewResult, Store
from treespec_core.load import load

SPEC = """
meta: {name: shop, root_element: Feed}
nodes:
  Feed:
    table: feeds
    fields: {}
    children:
      orders: {node: Order, path: orders, cardinality: many}
      cancellations: {node: Cancellation, path: cancellations, cardinality: many}
  Order:
    table: orders
    primary_key: [number]
    fields:
      number: number
      note: {path: note, trim: false}
      total: {path: total, type: decimal}
      placed: {path: placed, type: datetime}
    children:
      lines: {node: Line, path: lines, cardinality: many, join_key: {order_number: number}}
      buyer: {node: Party, path: buyer, cardinality: one}
      agents: {node: Party, path: agents, cardinality: many}
  Line:
    table: lines
    fields: {item: item, count: {path: count, type: int}}
  Party:
    table: parties
    fields: {name: name}
    children:
      owner: {node: Party, path: owner, cardinality: one}
  Cancellation: {table: cancellations, fields: {number: number}}
batching:
  source: "in/*.json"
  dedup:
    table: orders
    key: [number]
    strategy: last_wins
    cascade: true
    children: replace
    deletes: {table: cancellations, key: [number]}
"""

JANUARY = [
    {
        "number": "A",
        "total": "10.5",
        "placed": "2024-01-02T03:04:05+01:00",
        "lines": [{"item": "nail", "count": 3}, {"item": "saw", "count": 1}],
        "buyer": {"name": "Mill", "owner": {"name": "Trust", "owner": {"name": "Crown"}}},
        "agents": [{"name": "North"}, {"name": "South"}],
    },
    {"number": "B", "total": "2", "lines": [{"item": "glue", "count": 2}]},
    {"number": "C", "total": "1"},
]
FEBRUARY = [
    {"number": "B", "total": "12345678901234567890.125", "lines": [{"item": "tape", "count": 9}]},
    {"number": "D", "total": "4"},
]


class Shop:
    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "store"
        self.spec = yaml.safe_load(SPEC)
        self.warnings = []
        (folder / "in").mkdir(parents=True)

    @property
    def order_fields(self):
        return self.spec["nodes"]["Order"]["fields"]

    def write(self, name, orders, cancel=()):
        feed = {"orders": orders, "cancellations": [{"number": number} for number in cancel]}
        (self.folder / "in" / f"{name}.json").write_text(json.dumps(feed))

    def receive(self, name, orders, cancel=(), **options):
        self.write(name, orders, cancel)
        spec = treespec_core.TreeSpec.from_dict(self.spec, self.folder)
        treespec_core.run(spec, self.out, workers=1, **options)
        return self

    def january(self):
        return self.receive("01", JANUARY)

    def february(self):
        return self.receive("02", FEBRUARY, cancel=["C"])

    def derive(self, name, frame):
        """Gives the store a table of the user's own, or with None takes it away."""
        result = None if frame is None else NewResult(frame, repr((frame.schema, frame.rows())))
        DerivedTables(Store(self.out)).update({name: result})

    def load(self, url, **options):
        self.warnings.clear()
        return load(self.out, url, warn=self.warnings.append, **options)
