"""The code location: one spec and its store, both named by the environment."""

import os

import dagster as dg
import yaml

from treespec_dagster import build_definitions

options = yaml.safe_load(os.environ.get("TREESPEC_OPTIONS", "")) or {}
if lease := os.environ.get("TREESPEC_LEASE_SECONDS"):
    options["lease_seconds"] = int(lease)

# A Celery worker's process may have no children.
defs = build_definitions(
    dg.EnvVar("TREESPEC_SPEC"),
    out=dg.EnvVar("TREESPEC_STORE"),
    workers=1,
    executor=dg.in_process_executor,
    **options,
)
