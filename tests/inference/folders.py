import polars as pl
import yaml

from treespec_core import run
from treespec_core.inference import infer_spec, observe
from treespec_core.inference.update import update_spec
from treespec_core.sources.finding import find_sources


class Folder:
    def __init__(self, path):
        self.path = path
        self.spec_path = path / "spec.yaml"
        (path / "data").mkdir(parents=True)

    def add(self, *texts, **named):
        first = len(self.files)
        for number, text in enumerate(texts, first):
            named[f"{number}.{'json' if text[:1] in ('{', '[') else 'xml'}"] = text
        for name, text in named.items():
            (self.path / "data" / name).write_text(text, encoding="utf-8")

    @property
    def files(self):
        return find_sources(["data/*"], self.path).files

    def infer(self, **options):
        return self.write(infer_spec(observe(self.files), "test", ["data/*"], **options))

    def write(self, text):
        self.spec_path.write_text(text, encoding="utf-8")
        return text

    def update(self, *texts):
        """Reads only the new documents, or with none given, all."""
        old = self.files if texts else []
        self.add(*texts)
        summary = observe(file for file in self.files if file not in old)
        return self.write(update_spec(self.text, self.path, summary))

    @property
    def text(self):
        return self.spec_path.read_text("utf-8") if self.spec_path.exists() else self.infer()

    @property
    def nodes(self):
        return {node["table"]: node for node in yaml.safe_load(self.text)["nodes"].values()}

    def types(self, table):
        fields = self.nodes[table]["fields"].items()
        return {
            name: f.get("type", "string") if isinstance(f, dict) else "string" for name, f in fields
        }

    def tables(self):
        """The users' columns of every table, after a run that must leave nothing behind."""
        assert self.text
        run(self.spec_path, self.path / "out", workers=1)
        tables = clean_tables(self.path / "out")
        return {
            name: table.sort("_file", "_id").select(pl.exclude("^_.*$")).to_dicts()
            for name, table in tables.items()
        }


def clean_tables(out):
    tables = {path.stem: pl.read_parquet(path) for path in (out / "tables").glob("*.parquet")}
    assert tables.pop("_rejects").to_dicts() == []
    assert tables.pop("_unmapped").to_dicts() == []
    return {name: table for name, table in tables.items() if not name.startswith("_")}
