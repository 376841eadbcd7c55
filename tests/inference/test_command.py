import json
import os
import re
import shlex
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from tests.inference.test_xsd import DOCUMENT, SHOP, schema
from treespec_core.cli import app
from treespec_core.errors import TreespecError
from treespec_core.operations import infer


@pytest.fixture
def here(folder, monkeypatch):
    made = folder()
    monkeypatch.chdir(made.path)
    return made


def treespec(line):
    return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


def test_a_saved_spec_finds_its_sources_from_its_own_folder(here):
    here.add("<r><n>1</n></r>")
    result = treespec("infer 'data/*' -o specs/shop.yaml")
    assert (result.exit_code, result.stdout) == (0, "Wrote specs/shop.yaml: 1 table, 1 column.\n")
    spec = yaml.safe_load(Path("specs/shop.yaml").read_text())
    assert (spec["meta"]["name"], spec["batching"]["source"]) == ("shop", "../data/*")
    assert treespec("run specs/shop.yaml --out out").exit_code == 0


def test_a_spec_that_is_inferred_again_keeps_its_names(here):
    here.add('{"id": 1, "buyer": {"city": "Alby"}}')
    treespec("infer data -o s.yaml")
    here.add('{"id": 2, "city": "Depot"}')
    treespec("infer data -o s.yaml")
    fields = yaml.safe_load(Path("s.yaml").read_text())["nodes"]["Record"]["fields"]
    assert (fields["city"], fields["city_value"]) == ("buyer/city", "city")


def test_a_bad_file_gives_status_1_and_the_spec_is_still_printed(here):
    here.add("<r><n>1</n></r>", "<r><n>")
    result = treespec("infer data")
    assert result.exit_code == 1
    assert re.match(r"left out: 1\.xml: .*cut off", result.stderr)
    assert list(yaml.safe_load(result.stdout)["nodes"]) == ["R"]


def test_a_sample_is_spread_over_the_files(here):
    here.add(*(f"<r><{name}/></r>" for name in "abcde"))
    assert json.loads(treespec("infer data --sample 3 --json").stdout)["tables"] == {"r": [*"ace"]}


def test_update_reads_the_specs_own_source_and_says_what_changed(here):
    here.add("<r><n>1</n></r>")
    here.infer()
    here.add("<r><m>1</m></r>")
    assert treespec("infer --update spec.yaml").stdout == "r: new column m\nUpdated spec.yaml.\n"
    assert treespec("infer --update spec.yaml").stdout == "Found nothing to add to spec.yaml.\n"


@pytest.mark.parametrize("target", ["data/0.xml", "spec.yaml"])
def test_a_document_or_an_edited_spec_is_replaced_only_by_force(here, target):
    here.add("<r><n>1</n></r>")
    here.write(here.text.replace("table: r ", "table: s "))
    before = Path(target).read_text()
    with pytest.raises(TreespecError, match="--force"):
        treespec(f"infer data -o {target}")
    assert Path(target).read_text() == before
    assert treespec(f"infer data -o {target} --force").exit_code == 0
    assert "table: r " in Path(target).read_text()


@pytest.mark.parametrize("force", ["", "--force"])
def test_only_a_regular_file_is_replaced(here, force):
    here.add("<r><n>1</n></r>")
    os.mkfifo("pipe")
    with pytest.raises(TreespecError, match="not a regular file"):
        treespec(f"infer data -o pipe {force}")
    assert Path("pipe").is_fifo()


def test_an_update_does_not_make_an_edited_spec_replaceable(here):
    here.add("<r><n>1</n></r>")
    for line in ["infer data -o spec.yaml", "infer --update spec.yaml"] * 2:
        here.add(f"<r><n{len(here.files)}/></r>")
        assert treespec(line).exit_code == 0
    here.write(here.text.replace("nodes:", "# mine\nnodes:"))
    here.add("<r><m/></r>")
    treespec("infer --update spec.yaml")
    with pytest.raises(TreespecError, match="--force"):
        treespec("infer data -o spec.yaml")


def test_an_edit_saved_during_an_update_is_not_overwritten(here, monkeypatch):
    here.add("<r><n>1</n></r>")
    edited, update_spec = here.text + "# mine\n", infer.update_spec
    here.add("<r><m>1</m></r>")

    def while_the_user_saves(*arguments, **options):
        here.write(edited)
        return update_spec(*arguments, **options)

    monkeypatch.setattr(infer, "update_spec", while_the_user_saves)
    with pytest.raises(TreespecError, match="edited just now"):
        treespec("infer --update spec.yaml")
    assert here.text == edited


def test_init_does_not_write_through_a_link(here):
    Path("spec.yaml").symlink_to("elsewhere.yaml")
    with pytest.raises(TreespecError, match="already there"):
        treespec("init")


def test_entities_come_from_a_dtd(here):
    here.add("<r><n>caf&eacute;</n></r>")
    Path("entities.dtd").write_text('<!ENTITY eacute "&#233;">')
    treespec("infer data --dtd entities.dtd -o spec.yaml")
    assert here.tables() == {"r": [{"n": "café"}]}


def test_a_schema_needs_no_documents(here):
    schema(here, SHOP)
    assert treespec("infer --xsd schema.xsd -o spec.yaml").exit_code == 0
    here.add(DOCUMENT)
    report = json.loads(treespec("run spec.yaml --source data --out out --json").stdout)
    assert (report["tables"]["part"]["rows"], report["unmapped"]) == (2, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give a source"),
        ("'data/*'", "no files match"),
        ("data --root a", "give --xsd too"),
        ("--xsd missing.xsd", "missing.xsd: cannot read the schema"),
        ("--xsd schema.xsd --root shoq", "did you mean 'shop'"),
    ],
)
def test_a_wrong_call_is_refused(here, arguments, message):
    schema(here, SHOP)
    with pytest.raises(TreespecError, match=message):
        treespec(f"infer {arguments}")


def test_the_manuals_example(here):
    page = (Path(__file__).parents[2] / "docs" / "inference.md").read_text("utf-8")
    blocks = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)))
    Path("exports").mkdir()
    Path("exports/march.xml").write_text(blocks["xml"])
    for line in blocks["sh"].splitlines():
        result = treespec(line.removeprefix("treespec ").partition("#")[0])
        assert result.exit_code == 0
    assert Path("orders.yaml").read_text().startswith(blocks["yaml"])
    assert result.stdout == blocks["mermaid"]
