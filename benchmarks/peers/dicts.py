"""Files as dicts, for the peers that take those."""

from collections.abc import Iterator
from typing import Any

import orjson
import xmltodict

from benchmarks.peers.job import OUTLINE, PAGES


def feeds() -> Iterator[dict[str, Any]]:
    # Without force_list, an element that occurs once would land in another table than the rest.
    repeated = {path.rpartition("/")[2] for path in OUTLINE["repeated"]}
    for page in PAGES:
        yield xmltodict.parse(page.read_bytes(), force_list=repeated)["feed"]


def lines() -> Iterator[list[dict[str, Any]]]:
    for page in PAGES:
        yield list(map(orjson.loads, page.read_bytes().splitlines()))
