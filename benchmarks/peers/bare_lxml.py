"""Only parses: it makes no table and writes nothing."""

from lxml import etree

from benchmarks.peers.job import PAGES

for page in PAGES:
    etree.fromstring(page.read_bytes())
