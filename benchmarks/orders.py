"""A store of made-up orders in two versions, for the benchmarks of loads."""

from collections.abc import Iterable
from pathlib import Path

from benchmarks.commands import TREESPEC, cost_of

ORDERS_A_FILE = 50_000
LINES_AN_ORDER = 3

SPEC = """
meta: {name: orders, root_element: Feed}
nodes:
  Feed:
    table: feeds
    fields: {}
    children: {orders: {node: Order, cardinality: many}}
  Order:
    table: orders
    primary_key: [id]
    fields:
      id: "@id"
      title: title
      placed: {type: datetime}
      total: {type: decimal}
    children: {lines: {node: Line, cardinality: many, join_key: {order_id: id}}}
  Line:
    table: lines
    fields: {item: item, count: {type: int}, price: {type: decimal}}
batching:
  source: "*.xml"
  dedup: {table: orders, key: [id], strategy: last_wins, cascade: true, children: replace}
store: {export: false}
"""


def make_store(folder: Path, rows: int) -> Path:
    """In version 2 every hundredth order is resent, with another total and one other line."""
    orders = rows // (1 + LINES_AN_ORDER)
    folder.mkdir()
    (folder / "spec.yaml").write_text(SPEC)
    run = (*TREESPEC, "run", folder / "spec.yaml", "--out", folder / "store")
    for start in range(0, orders, ORDERS_A_FILE):
        numbers = range(start, min(start + ORDERS_A_FILE, orders))
        _write(folder / f"{start:09}.xml", (_order(n, 0) for n in numbers))
    cost_of(*run)
    _write(folder / "later.xml", (_order(n, 1) for n in range(0, orders, 100)))
    cost_of(*run)
    return folder / "store"


def _write(path: Path, orders: Iterable[str]) -> None:
    with path.open("w") as file:
        file.writelines(["<feed>", *orders, "</feed>"])


def _order(n: int, revision: int) -> str:
    lines = "".join(
        f"<line><item>no {n * k % 9973}</item><count>{k + revision * (k == 1)}</count>"
        f"<price>{n % 997}.25</price></line>"
        for k in range(1, LINES_AN_ORDER + 1)
    )
    return (
        f'<order id="urn:order:{n * 7919 % 1_000_000_007}">'
        f"<title>Supply of goods and services under contract number {n}</title>"
        f"<placed>2024-03-{n % 28 + 1:02}T10:{n % 60:02}:00+01:00</placed>"
        f"<total>{n + revision}.75</total>{lines}</order>\n"
    )
