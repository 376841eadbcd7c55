import json
import shlex

import jsonschema
import pytest
import yaml
from typer.testing import CliRunner

from tests.objects.test_python_api import PATIENTS
from tests.workbench import EXAMPLES, files_in, treespec
from treespec_core.cli import app


def test_init_writes_an_example_that_runs_as_it_says(tmp_path):
    advice = treespec("init", "my año", cwd=tmp_path).stdout.splitlines()
    report = json.loads(treespec(*shlex.split(advice[1])[1:], "--json", cwd=tmp_path).stdout)
    assert report["tables"]["patients"]["rows"] == 3

    again = treespec("init", "my año", cwd=tmp_path)
    assert (again.returncode, "already there" in again.stderr) == (2, True)


@pytest.mark.parametrize("name", [path.parent.name for path in EXAMPLES.glob("*/spec.yaml")])
def test_init_starts_from_any_ready_spec(tmp_path, name):
    assert CliRunner().invoke(app, ["init", str(tmp_path), "--from", name]).exit_code == 0
    written, ready = files_in(tmp_path), files_in(EXAMPLES / name)
    assert written["spec.yaml"].endswith(ready["spec.yaml"])
    assert {path for path in ready if "__pycache__" not in path} < written.keys()


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(treespec("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_the_json_schema_accepts_every_example(validator):
    texts = [PATIENTS, *(path.read_text() for path in EXAMPLES.glob("*/spec.yaml"))]
    assert len(texts) > 3
    for text in texts:
        validator.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("primary_key", "primary"), ("first_wins", "first"), (", cardinality: many", "")],
)
def test_the_json_schema_finds_mistakes(validator, right, wrong):
    assert not validator.is_valid(yaml.safe_load(PATIENTS.replace(right, wrong)))
