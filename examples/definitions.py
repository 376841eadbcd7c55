"""Two specs in one code location, and an asset of your own below a combined table.

From the project's folder: dagster dev
"""

from pathlib import Path

import dagster as dg
import polars as pl

from treespec_dagster import build_definitions

EXAMPLES = Path(__file__).parent
OUT = EXAMPLES.parent / "out"


@dg.asset(
    ins={"encounters": dg.AssetIn(["patients", "combined", "encounters"])},
    io_manager_key="patients_io_manager",
    automation_condition=dg.AutomationCondition.eager(),
    group_name="reports",
    kinds={"polars"},
)
def cost_by_ward(encounters: pl.LazyFrame) -> pl.LazyFrame:
    """What the encounters cost in each ward."""
    return encounters.group_by("ward").agg(pl.col("cost").sum()).sort("ward")


reports = dg.AutomationConditionSensorDefinition(
    "reports", target=[cost_by_ward], default_status=dg.DefaultSensorStatus.RUNNING
)

defs = dg.Definitions.merge(
    build_definitions(EXAMPLES / "patients/spec.yaml", out=OUT / "patients"),
    build_definitions(EXAMPLES / "tenders/spec.yaml", out=OUT / "tenders"),
    dg.Definitions(assets=[cost_by_ward], sensors=[reports]),
)
