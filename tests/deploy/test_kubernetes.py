"""The manual's settings for Kubernetes, against Dagster's schemas. No cluster is asked."""

import re

import yaml
from dagster._config import validate_config
from dagster._core.instance.config import dagster_instance_config_schema
from dagster_k8s import K8sRunLauncher

from tests.deploy.stack import ROOT


def test_the_instance_and_its_launcher_fit_their_schemas():
    [block] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)
    instance = yaml.safe_load(block)
    assert validate_config(dagster_instance_config_schema(), instance).success
    launcher = instance["run_launcher"]
    assert (launcher["module"], launcher["class"]) == ("dagster_k8s", K8sRunLauncher.__name__)
    assert validate_config(K8sRunLauncher.config_type(), launcher["config"]).success
    assert validate_config(K8sRunLauncher.config_type(), launcher["config"] | {"typo": 1}).errors

    needed = re.findall(r'EnvVar\("(\w+)"\)', (ROOT / "deploy/definitions.py").read_text())
    assert {each.partition("=")[0] for each in launcher["config"]["env_vars"]} >= set(needed)
