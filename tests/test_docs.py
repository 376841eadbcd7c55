"""The manual's examples do what it says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from typer.main import get_command

from tests.workbench import EXAMPLES, records_spec, treespec
from treespec_core import TreeSpec
from treespec_core.cli import app
from treespec_core.spec.models import Model

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
SPEC_PAGES = ["spec.md", "dedup.md", "fetch.md", "store.md", "contract.md"]


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(name):
    return re.findall(r"```(\w+)\n(.*?)```", page(name), re.DOTALL)


def output_of(language, code, folder):
    command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    process = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_the_tutorial_prints_what_it_shows(tmp_path):
    printed = ""
    for language, text in blocks("tutorial.md"):
        if language == "text":
            assert text in printed
        else:
            printed = output_of(language, text, tmp_path)


def test_the_python_examples_hold(tmp_path):
    treespec("init", cwd=tmp_path)
    code = "".join(text for language, text in blocks("python.md") if language == "python")
    assert output_of("python", f"{code}print('done')", tmp_path) == "done\n"


def test_the_spec_examples_are_valid():
    texts = (text for language, text in blocks("spec.md") if language == "yaml")
    whole, *fragments, code_lists = map(yaml.safe_load, texts)
    for fields in fragments:
        assert records_spec(fields["fields"]).nodes["o"].fields
    assert TreeSpec.from_dict(whole).meta.name == "orders"
    tenders = yaml.safe_load((EXAMPLES / "tenders/spec.yaml").read_text())
    dedup = yaml.safe_load(blocks("dedup.md")[0][1])
    assert TreeSpec.from_dict(tenders | code_lists | dedup).batching.dedup.history


def test_the_contract_examples_are_valid():
    whole, *_, checks = (yaml.safe_load(text) for _, text in blocks("contract.md")[:3])
    assert len(TreeSpec.from_dict(whole | checks).checks) == 2


def test_every_key_and_command_is_in_the_manual():
    words = set(
        re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", "".join(map(page, SPEC_PAGES)))))
    )
    fields = (each for model in Model.__subclasses__() for each in model.model_fields.items())
    assert {field.alias or name for name, field in fields} - words == set()
    listed = set(re.findall(r"^\| `treespec (\w+)", page("command-line.md"), re.MULTILINE))
    assert listed == set(get_command(app).commands)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings
            ]
