"""The code location that `treespec ui` serves."""

import json
import os

import dagster as dg

from treespec_core.pipeline import split_params
from treespec_dagster.definitions import build_definitions

ARGUMENTS_VARIABLE = "TREESPEC_UI_ARGUMENTS"


def definitions_of(arguments: str) -> dg.Definitions:
    given = json.loads(arguments)
    given["params"] = split_params(given["params"])
    return build_definitions(**given, executor=dg.in_process_executor)


@dg.definitions
def defs() -> dg.Definitions:
    return definitions_of(os.environ[ARGUMENTS_VARIABLE])
