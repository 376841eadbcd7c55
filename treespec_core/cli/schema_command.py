import json

import treespec_core


def schema() -> None:
    """Print the spec's JSON Schema, with which an editor can complete and check a spec."""
    print(schema_text())


def schema_text() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | treespec_core.TreeSpec.model_json_schema(), indent=2)
