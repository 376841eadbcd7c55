"""The same invoices twice: each in a file of its own, and bundled into a few files."""

from copy import deepcopy
from pathlib import Path

import yaml
from lxml import etree

from benchmarks.commands import PROJECT

INVOICE_BYTES = 20_000
BUNDLES = 20

_NUMBER = "INVOICE-NUMBER"


def write_invoices(corpus: Path, folder: Path, count: int) -> None:
    """Fills `single` and `bundled` in the folder, and puts a spec beside each."""
    models = _models(corpus)
    for name in ("single", "bundled"):
        (folder / name).mkdir(parents=True)
    for bundle in range(BUNDLES):
        numbers = range(bundle * count // BUNDLES, (bundle + 1) * count // BUNDLES)
        invoices = [models[n % len(models)].replace(_NUMBER.encode(), b"%d" % n) for n in numbers]
        for number, invoice in zip(numbers, invoices, strict=True):
            (folder / "single" / f"{number:06}.xml").write_bytes(invoice)
        document = b"\n".join([b"<Bundle>", *invoices, b"</Bundle>"])
        (folder / "bundled" / f"{bundle:06}.xml").write_bytes(document)
    _write_specs(folder)


def _models(corpus: Path) -> list[bytes]:
    """The corpus's smaller invoices, each with its last line repeated up to the size."""
    models = []
    for path in sorted(corpus.glob("ubl/*.xml")):
        invoice = etree.parse(path).getroot()
        lines = invoice.findall("{*}InvoiceLine")
        if lines and path.stat().st_size < INVOICE_BYTES:
            next(invoice.iterchildren("{*}ID")).text = _NUMBER
            while len(etree.tostring(invoice)) < INVOICE_BYTES:
                lines[-1].addnext(deepcopy(lines[-1]))
            models.append(etree.tostring(invoice))
    return models


def _write_specs(folder: Path) -> None:
    spec = yaml.safe_load((PROJECT / "examples/ubl/spec.yaml").read_text())
    spec["batching"]["dedup"] = {
        "table": "invoices",
        "key": ["invoice_id"],
        "strategy": "last_wins",
        "cascade": True,
        "children": "replace",
    }
    (folder / "single.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    children = {"invoices": {"node": "Invoice", "path": "Invoice", "cardinality": "many"}}
    spec["nodes"]["Bundle"] = {"table": "bundles", "fields": {}, "children": children}
    spec["meta"]["root_element"] = "Bundle"
    (folder / "bundled.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
