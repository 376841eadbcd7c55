"""The code location: one spec and its store, both named by the environment."""

import os

import yaml

from treespec_dagster import build_definitions

options = yaml.safe_load(os.environ["TREESPEC_OPTIONS"]) or {}

# A Celery worker's process may have no children.
defs = build_definitions(
    os.environ["TREESPEC_SPEC"], out=os.environ["TREESPEC_STORE"], workers=1, **options
)
