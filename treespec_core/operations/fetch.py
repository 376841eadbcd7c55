"""Fetches what a spec's `fetch` names."""

import logging
from pathlib import Path

from treespec_core.errors import TreespecError
from treespec_core.fetching.outcome import FetchReport
from treespec_core.operations.job import PreparedJob
from treespec_core.operations.survey import Survey
from treespec_core.progress import Progress, no_progress
from treespec_core.sources.storage import is_url
from treespec_core.spec.tree_spec import SpecLike, as_spec
from treespec_core.spec.variables import fill_variables


def fetch(spec: SpecLike, *, progress: Progress | None = None) -> FetchReport:
    """Puts what is new at the spec's URLs into its folder. A URL that fails is in the report."""
    from treespec_core.fetching.fetcher import fetch_origins  # Most runs need no HTTP client.

    spec = as_spec(spec)
    if not (config := spec.fetch):
        raise TreespecError("there is nothing to fetch: the spec has no fetch part")
    into = fill_variables(config.into, "fetch.into")
    into = into if is_url(into) else str(spec.folder / Path(into).expanduser())
    return fetch_origins(config, into, spec.meta.namespaces, progress or no_progress)


def fetch_for(job: PreparedJob) -> tuple[FetchReport, bool]:
    """Fetches before a run. Also returns False if a failure has left the run with no files."""
    report = fetch(job.spec, progress=job.progress)
    if report.ok and not report.files:
        return report, True
    files = Survey(job).listing.files
    read = {file.location.rpartition("/")[2] for file in files}
    if unread := [name for name in report.files if name not in read]:
        message = "%s was fetched, but the source does not match it; name %s as the source"
        logging.getLogger(__name__).warning(message, unread[0], report.into)
    return report, bool(files)
