"""The examples of docs/dagster.md."""

import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import dagster as dg
import polars as pl
import pytest
import yaml
from typer.testing import CliRunner

from tests.workbench import EXAMPLES, files_in
from treespec_core import open_store
from treespec_core.cli import app
from treespec_dagster import TreespecComponent, build_definitions

PAGE = (EXAMPLES.parent / "docs/dagster.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_first_command_and_the_python_examples(shop, monkeypatch):
    shutil.copytree(EXAMPLES, shop.folder / "examples")
    monkeypatch.chdir(shop.folder)
    materialize, ui = blocks("sh")[0].splitlines()
    assert materialize in (EXAMPLES.parent / "Makefile").read_text()
    done = CliRunner().invoke(app, shlex.split(materialize)[1:], catch_exceptions=False)
    assert done.exit_code == 0
    assert done.stdout.endswith(f": {ui}\n")
    assert len(files_in(shop.out / "patients/trees")) == 3

    namespace = {}
    plain, by_environment, downstream, testing, several = blocks("python")
    exec(plain + by_environment + downstream + testing, namespace)
    dg.Definitions.validate_loadable(namespace["by_environment"])
    namespace["test_cost_by_ward"](shop.folder / "tested")
    assert files_in(shop.folder / "tested/trees") == files_in(shop.out / "patients/trees")
    shop.definitions = namespace["defs"]
    assert shop.materialize(dg.AssetKey("cost_by_ward")).success
    costs = pl.read_parquet("out/patients/derived/cost_by_ward.parquet")["cost"]
    assert costs.sum() == open_store("out/patients").table("encounters").collect()["cost"].sum() > 0

    exec(several, namespace)
    dg.Definitions.validate_loadable(namespace["defs"])
    keys = {spec.key.to_user_string() for spec in namespace["defs"].resolve_all_asset_specs()}
    assert {"lake/patients/trees", "tenders/trees"} < keys


def test_the_destinations_become_assets(shop):
    shop.edit(**yaml.safe_load(blocks("yaml")[1]))
    jobs = {job.name for job in shop.load().repository.get_all_jobs()}
    assert {"shop_load_warehouse", "shop_load_laptop"} < jobs


def test_every_argument_is_listed_and_the_component_has_it():
    arguments = inspect.signature(build_definitions).parameters.keys()
    table = PAGE.partition("| Argument |")[2].partition("\n\n")[0]
    assert re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.M))) == [*arguments]
    assert arguments ^ TreespecComponent.model_fields.keys() == {
        "get_asset_spec",
        "executor",
        "in_process",
    }


@pytest.mark.servers
def test_dg_scaffolds_checks_and_lists_the_component(shop):
    project = shop.folder / "project"
    (project / "src/lake/defs").mkdir(parents=True)
    (project / "src/lake/__init__.py").touch()
    (project / "src/lake/defs/__init__.py").touch()
    (project / "src/lake/definitions.py").write_text(
        "import pathlib, dagster\n"
        "defs = dagster.load_from_defs_folder(path_within_project=pathlib.Path(__file__).parent)\n"
    )
    (project / "pyproject.toml").write_text(
        '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "lake"\n'
    )
    (shop.folder / "dg.toml").write_text("[cli.telemetry]\nenabled = false\n")
    (shop.folder / "dagster.yaml").write_text("telemetry: {enabled: false}\n")

    def run_dg(line):
        env = os.environ | {
            "PYTHONPATH": str(project / "src"),
            "DG_CLI_CONFIG": str(shop.folder / "dg.toml"),
            "DAGSTER_HOME": str(shop.folder),
        }
        command = [Path(sys.executable).with_name("dg"), *shlex.split(line)[1:]]
        done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    scaffold, check = blocks("sh")[1].splitlines()
    run_dg(scaffold)
    shutil.copy(shop.spec, project / "src/lake/defs/orders")
    run_dg(check)
    (project / "src/lake/defs/orders/defs.yaml").write_text(blocks("yaml")[0])
    listed = run_dg("dg list defs --json")
    assert all(each in listed for each in ("shop/combined/orders", "faithful_rebuild", "0 2 * * *"))
