"""xmltodict or orjson, then dlt to Parquet files on the local disk, a whole page at a time."""

import os

from benchmarks.peers.dicts import feeds, lines
from benchmarks.peers.job import IS_JSON, OUT

os.environ.update(RUNTIME__DLTHUB_TELEMETRY="false", DLT_DATA_DIR=str(OUT / "work"))

import dlt

destination = dlt.destinations.filesystem((OUT / "tables").as_uri())
pipeline = dlt.pipeline("tenders", destination=destination, dataset_name="tenders")
pipeline.run(lines() if IS_JSON else feeds(), table_name="feed", loader_file_format="parquet")
