"""Awards by buyer and month. Try: treespec run spec.yaml --out store --param min_amount=100000"""

from decimal import Decimal

import polars as pl

from treespec_core.pipeline import (
    ParamSpec,
    PipelineBuilder,
    Relation,
    StepContext,
    relation,
    step,
)

# The codes of the list TenderResultCode that mean awarded or signed.
# Void and withdrawn lots can carry an amount too.
AWARDED = ["1", "2", "8", "9", "11"]

# A name alone does not tell buyers apart: many are just "the mayor".
BUYER = ["buyer_parent", "buyer"]

MIN_AMOUNT = ParamSpec(
    "min_amount",
    Decimal,
    default=Decimal(0),
    description="the smallest award to count, before tax; 0 or more",
    validate=lambda amount: amount >= 0,
)


@step(depends_on=["tenders", "results"], params=[MIN_AMOUNT])
def awards(context: StepContext) -> Relation:
    """One row for each awarded lot of at least the minimum amount."""
    tenders = context.inputs["tenders"].select(*BUYER, "updated", tender_id="id")
    # Many feeds give no award date. The tender's last update is then the nearest thing to one.
    day = pl.coalesce("award_date", pl.col("updated").dt.date())
    return (
        relation(context.inputs["results"])
        .params("min_amount")
        .filter(pl.col("result_code").is_in(AWARDED), pl.col("amount") >= pl.col("min_amount"))
        .join(tenders, on="tender_id", maintain_order="left")
        .select("tender_id", "lot", *BUYER, "amount", month=day.dt.month_start())
    )


@step(depends_on=["awards"])
def awards_by_buyer_and_month(context: StepContext) -> pl.LazyFrame:
    """How many lots each buyer awarded each month, and for how much."""
    return (
        context.inputs["awards"]
        .group_by(*BUYER, "month")
        .agg(awards=pl.len(), amount=pl.sum("amount"))
        .sort(*BUYER, "month")
    )


pipeline = (
    PipelineBuilder("tender_awards", version="1", tables=["tenders", "results"])
    .step("awards", awards)
    .step("awards_by_buyer_and_month", awards_by_buyer_and_month)
    .build()
)
