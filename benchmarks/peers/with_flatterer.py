"""flatterer, to Parquet alone: from JSON Lines by itself, and from XML through xmltodict."""

import flatterer

from benchmarks.peers.job import IS_JSON, OUT, PAGES

if IS_JSON:
    files = list(map(str, PAGES))
    flatterer.flatten(files, str(OUT / "tables"), csv=False, parquet=True, ndjson=True, files=True)
else:
    from benchmarks.peers.dicts import feeds

    flatterer.flatten(feeds(), str(OUT / "tables"), csv=False, parquet=True)
