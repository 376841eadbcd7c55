"""One spec on the same files gives the same tables in memory and in a store."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from enum import Enum
from random import Random

import pytest

from treespec_core import (
    BatchBuilder,
    BatchFlattener,
    HookRegistry,
    TreeSpec,
    parse_xml,
)


class Size(Enum):
    SMALL = "s"


@dataclass
class Payer:
    name: str | None = None


@dataclass
class Line:
    n: int | None = None
    price: Decimal | None = None
    unit: str = "piece"


@dataclass
class Order:
    id: str | None = None
    version: int | None = None
    at: datetime | None = None
    size: Size | None = None
    tags: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    payer: Payer | None = None


@dataclass
class Shop:
    region: str | None = None
    orders: list[Order] = field(default_factory=list)


def label(row):
    row["label"] = f"{row.get('id')}!"


CLASSES = {"Shop": Shop}
HOOKS = HookRegistry()
HOOKS.register("Order", on_flatten=label)


def read(path, root_class):
    return json.loads(path.read_text()) if path.suffix == ".json" else parse_xml(path, Shop)


FIELDS = {
    "Shop": {"region": {"default": "none"}},
    "Order": {"id": {}, "version": {"type": "int", "default": 1}, "at": {"type": "datetime"}},
    "Line": {"n": {"type": "int"}, "price": {"type": "decimal"}, "unit": {"default": "box"}},
    "Payer": {"name": {}},
}


def random_spec(random):
    def maybe(value, chance=0.5):
        return value if random.random() < chance else None

    def child(node, cardinality, *join_keys):
        return {"node": node, "cardinality": cardinality, "join_key": random.choice(join_keys)}

    children = {
        "Shop": {"orders": child("Order", "many", None, "region")},
        "Order": {
            "lines": child("Line", "many", None, "id", {"order_id": "id"}),
            "payer": child("Payer", "one", None, "id"),
        },
    }
    closed = random.choice([0, 0, 0.5, 1])
    nodes = {
        name: {"table": name, "fields": maybe(fields, closed), "children": children.get(name)}
        for name, fields in FIELDS.items()
    }
    nodes["Line"]["primary_key"] = maybe("n")
    hooks = maybe(f"{__name__}:HOOKS")
    keys = ["region", "version", *(["label"] if hooks else [])]
    meta = {
        "name": "shops",
        "root_element": "Shop",
        "propagate_keys": [key for key in keys if maybe(key, 0.6)],
        "timezone": maybe("Europe/Madrid"),
        "hooks": hooks,
        "classes": maybe(f"{__name__}:CLASSES"),
        "parser": maybe(f"{__name__}:read", 0.2),
    }
    cascade = maybe(True)
    rule = {
        "table": "Order",
        "key": "id",
        "strategy": random.choice(["first_wins", "last_wins"]),
        "order_by": maybe("version"),
        "cascade": cascade,
        "children": cascade and maybe("replace"),
        "history": maybe(True),
    }
    columns = {
        "file": {"from": "filename_stem"},
        "where": {"from": "path"},
        "bytes": {"from": "file_stat", "path": "size"},
        "area": {"from": "attribute", "path": "region"},
    }
    columns = {name: column for name, column in columns.items() if maybe(name)}
    batching = {
        "source": "inbox/**",
        "source_columns": columns,
        "inject_into": random.choice(["all", "root_only"]),
        "partition_key": maybe(next(iter(columns), None)),
        "dedup": maybe(rule, 0.8),
    }
    units = {"source": "units.csv", "key": "code", "columns": "Line.unit"}
    lists = maybe({"units": units}, 0.3)
    return {"meta": meta, "nodes": nodes, "batching": batching, "code_lists": lists}


def random_files(random, may_misfit):
    def some(**choices):
        members = {name: random.choice(values) for name, values in choices.items()}
        return {name: value for name, value in members.items() if value is not None}

    def line():
        prices = ["1.5", "2.250", None, *(["free"] if may_misfit else [])]
        return some(n=[1, 2], price=prices, unit=["kg", " m ", None], colour=["red", None])

    def order():
        return some(
            id=["A", "A", "B"],
            version=[1, 2, 10],
            at=["2025-07-01T10:00:00", "2025-01-01T10:00:00Z", None],
            size=["s", None],
            tags=[["x", "y"], None],
            lines=[[line() for _ in range(random.randint(1, 3))]],
            payer=[{"name": "Ann"}, {"name": "Bo"}, None],
        )

    files = {}
    for number, regions in enumerate([["north"], ["north", "south", None], ["east", None]]):
        shop = some(region=regions, orders=[[order() for _ in range(random.randint(1, 3))]])
        if random.random() < 0.5:
            files[f"{number}.json"] = json.dumps(shop, indent=1)
        else:
            files[f"{number}.xml"] = as_xml("Shop", shop)
    return files


def as_xml(name, value):
    if isinstance(value, list):
        return "".join(as_xml(name.removesuffix("s"), each) for each in value)
    if isinstance(value, dict):
        value = "\n".join(as_xml(*member) for member in value.items())
    return f"<{name}>{value}</{name}>"


def cells(rows, *bookkeeping):
    """As text, which also tells the order of columns, 1 from 1.0, and one scale from another."""
    return [
        repr({name: cell for name, cell in row.items() if name[0] != "_" or name in bookkeeping})
        for row in rows
    ]


@pytest.mark.filterwarnings("ignore:.*are in no tree")
@pytest.mark.parametrize("seed", range(16))
def test_memory_and_store_agree(bench, seed):
    random = Random(seed)
    data = random_spec(random)
    spec = TreeSpec.from_dict(data, bench.folder)
    (bench.folder / "units.csv").write_text("code,name\nkg,kilogram\n")
    assert bench.run(spec, random_files(random, may_misfit=not spec.meta.parser)).ok
    stored = {name: frame.to_dicts() for name, frame in bench.tables().items()}
    stored.pop("_unmapped", None)

    flattener = BatchFlattener(spec)
    if spec.meta.hooks and random.random() < 0.5:
        unhooked = spec.model_copy(deep=True)
        unhooked.meta.hooks = None
        flattener = BatchFlattener(unhooked, hooks=HOOKS)
    tables = flattener.flatten_batch()

    assert tables.keys() == stored.keys()
    for name, rows in tables.items():
        shown = {column for row in rows for column in row} | {"_valid_from", "_valid_to"}
        assert cells(rows, *shown) == cells(stored[name], *shown), name
    # The store's rows all have ids, so this shows that those in memory find the same parents.
    assert BatchBuilder(spec).build_batch(tables) == BatchBuilder(spec).build_batch(stored)
