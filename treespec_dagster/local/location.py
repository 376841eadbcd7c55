"""The code location that `treespec ui` serves."""

import json
import os

import dagster as dg

from treespec_core.pipeline import split_params
from treespec_dagster.definitions import build_definitions

ARGUMENTS_VARIABLE = "TREESPEC_UI_ARGUMENTS"


def definitions_of(arguments: str) -> dg.Definitions:
    given = json.loads(arguments)
    return build_definitions(**given | {"params": split_params(given["params"])})


@dg.definitions
def defs() -> dg.Definitions:
    return definitions_of(os.environ[ARGUMENTS_VARIABLE])
