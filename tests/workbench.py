"""A folder of source files, a store, and short ways to go from one to the other."""

import json
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import polars as pl
import yaml
from lxml import etree

from treespec_core import TreeSpec, open_store, rebuild, run
from treespec_core.build.edit_counts import Changes

EXAMPLES = Path(__file__).parent.parent / "examples"


def spec_of(nodes, *, batching=None, **meta):
    """The first node is the root. `nodes` may be YAML text."""
    nodes = yaml.safe_load(nodes) if isinstance(nodes, str) else nodes
    meta = {"name": "test", "root_element": next(iter(nodes)), **meta}
    return TreeSpec.from_dict({"meta": meta, "nodes": nodes, "batching": batching or {}})


def records_spec(fields, *, children=None, nodes=None, **rest):
    """For documents such as <r><o>...</o><o>...</o></r>."""
    root = {"table": "r", "fields": {}, "children": {"o": many("o")}}
    record = {"table": "o", "fields": fields, "children": children}
    return spec_of({"r": root, "o": record, **(nodes or {})}, **rest)


def many(node, path=None, **rest):
    return {"node": node, "path": path or node, "cardinality": "many", **rest}


def canonical(document):
    """Equal for two documents only if they agree down to their whitespace."""
    data = document.encode() if isinstance(document, str) else document
    if data.lstrip()[:1] != b"<":
        return json.loads(data, parse_float=Decimal, parse_int=Decimal)
    root = etree.fromstring(data.lstrip(), etree.XMLParser(huge_tree=True))
    return etree.tostring(root.getroottree(), method="c14n").decode()


def treespec(*arguments, cwd=None, **options):
    command = [sys.executable, "-m", "treespec_core", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, **options)


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(paths)}


class Workbench:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.inbox, self.out = self.folder / "inbox", self.folder / "out"
        self.inbox.mkdir(parents=True, exist_ok=True)

    def write(self, files):
        """One document stands for {"a.xml": document}."""
        for name, content in (files if isinstance(files, dict) else {"a.xml": files}).items():
            path = self.inbox / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def run(self, spec, files=None, **options):
        self.write({} if files is None else files)
        return run(spec, self.out, source=self.inbox / "**", **options)

    def spec_file(self, spec):
        path = self.folder / "spec.yaml"
        data = spec.to_dict()
        data["batching"] = {**data.get("batching", {}), "source": "inbox/**"}
        path.write_text(yaml.safe_dump(data, sort_keys=False))
        return path

    def table(self, name):
        return open_store(self.out).table(name).collect()

    def tables(self):
        return {name: frame.collect() for name, frame in open_store(self.out).tables().items()}

    def rows(self, name, *columns):
        frame = self.table(name)
        return frame.select(columns or ~pl.selectors.starts_with("_")).rows()

    def column(self, table, name):
        return self.table(table)[name].to_list()

    def rebuilt(self, edited=None, **options):
        to, edits = self.folder / "rebuilt", self.folder / "edits"
        for folder in (to, edits):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        for name, frame in (edited or {}).items():
            frame.write_parquet(edits / f"{name}.parquet")
        report = rebuild(self.out, to, tables=edits if edited else None, **options)
        self.build_failures, self.changes = (
            report.failed,
            Changes(report.changed_cells, report.added_rows, report.removed_rows, report.documents),
        )
        return {name: data.decode() for name, data in files_in(to).items()}

    def assert_lossless(self):
        rebuilt, sources = self.rebuilt(original=True), files_in(self.inbox)
        assert not self.build_failures
        assert {name: canonical(text) for name, text in rebuilt.items()} == {
            name: canonical(data) for name, data in sources.items()
        }
