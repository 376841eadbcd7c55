"""When the automation asks for a fetch."""

import dagster as dg

from treespec_dagster.automation.run_history import UNFINISHED


def fetch_request(job: str, instance: dg.DagsterInstance) -> dg.RunRequest | dg.SkipReason:
    if instance.get_run_records(dg.RunsFilter(job_name=job, statuses=UNFINISHED), limit=1):
        return dg.SkipReason("The last fetch has not ended.")
    return dg.RunRequest()


def first_fetch(job: str, instance: dg.DagsterInstance) -> dg.RunRequest | None:
    """Asks for a fetch if there has never been one, so that a new store need not wait an hour."""
    has_run = instance.get_run_records(dg.RunsFilter(job_name=job), limit=1)
    return None if has_run else dg.RunRequest(job_name=job)
