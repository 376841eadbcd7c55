"""The body of the asset `trees`."""

from collections.abc import Sequence

import dagster as dg

from treespec_core import Failure, build_trees
from treespec_dagster.assets.file_stage import Outcome
from treespec_dagster.settings import Settings


def build(settings: Settings, keys: Sequence[str], force: bool) -> Outcome:
    report, outcome = build_trees(settings.job(), keys), Outcome()
    for key, size in report.built.items():
        outcome.done[key] = {"bytes": size, "path": dg.MetadataValue.path(report.locations[key])}
    for key in report.removed:
        outcome.done[key] = {"note": "The tables have no row of this file, so it has no tree."}
    outcome.failed = {key: Failure(cause) for key, cause in report.failed.items()}
    return outcome
