"""xmltodict, then dlt's `merge` of tenders and deletion notices into PostgreSQL."""

import os
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from benchmarks.peers.dicts import feeds
from benchmarks.peers.job import OUT

os.environ.update(RUNTIME__DLTHUB_TELEMETRY="false", DLT_DATA_DIR=str(OUT))

import dlt


@dlt.resource(
    primary_key="id",
    write_disposition="merge",
    columns={"changed": {"dedup_sort": "desc"}, "deleted": {"hard_delete": True}},
)
def tenders() -> Iterator[list[dict[str, Any]]]:
    for feed in feeds():
        yield [
            each | {"changed": datetime.fromisoformat(each["updated"]), "deleted": False}
            for each in feed.get("entry", ())
        ]
        yield [
            {"id": each["@ref"], "changed": datetime.fromisoformat(each["@when"]), "deleted": True}
            for each in feed.get("at:deleted-entry", ())
        ]


destination = dlt.destinations.postgres(os.environ["BENCHMARK_DATABASE"])
pipeline = dlt.pipeline("tenders", destination=destination, dataset_name="tenders")
pipeline.run(tenders(), loader_file_format="csv")
