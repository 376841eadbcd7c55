"""xmltodict, then flatterer from an iterator, to Parquet alone."""

import flatterer

from benchmarks.peers.dicts import feeds
from benchmarks.peers.job import OUT

flatterer.flatten(feeds(), str(OUT / "tables"), csv=False, parquet=True)
