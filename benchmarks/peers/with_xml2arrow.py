"""xml2arrow with one parser for all pages, then Polars to Parquet.

Its rows are the children of one element, so there is a table for each element in which something
repeats, and unlike children share that table. They are written as they come, not sorted out.
"""

import json
from typing import Any

import polars as pl
from xml2arrow import XmlToArrowParser

from benchmarks.peers.job import OUT, OUTLINE, PAGES

PAGES_A_PART = 20


def local(path: str) -> str:
    return "/".join(step.rpartition(":")[2] for step in path.split("/"))


def tables() -> list[dict[str, Any]]:
    parents = sorted({local(path).rpartition("/")[0] for path in OUTLINE["repeated"]})
    fields: dict[str, list[dict[str, Any]]] = {parent: [] for parent in parents}
    for path in map(local, OUTLINE["values"]):
        element = path.partition("/@")[0]
        parent = max((each for each in parents if element.startswith(f"{each}/")), key=len)
        kind = "Float64" if path.endswith("Amount") else "Utf8"
        fields[parent].append({"name": path, "xml_path": path, "data_type": kind, "nullable": True})
    return [
        {
            "name": parent.strip("/").replace("/", "_"),
            "xml_path": parent,
            "levels": [each for each in parents if f"{parent}/".startswith(f"{each}/")],
            "fields": fields[parent],
        }
        for parent in parents
    ]


(OUT / "tables").mkdir(parents=True)
(OUT / "config.yaml").write_text(json.dumps({"tables": tables()}))
parser = XmlToArrowParser(OUT / "config.yaml")
for first in range(0, len(PAGES), PAGES_A_PART):
    parsed = [parser.parse(page) for page in PAGES[first : first + PAGES_A_PART]]
    for name in parsed[0]:
        frame = pl.concat(pl.DataFrame(batches[name]) for batches in parsed)
        frame.write_parquet(OUT / "tables" / f"{name}.{first}.parquet")
