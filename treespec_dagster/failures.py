"""How a run tells the sensors whether trying again could help."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

import dagster as dg

from treespec_core import TreespecError

FAILURE_TAG = "treespec/failure"
"""A failed run without it has died, or was cancelled."""

FailureKind = Literal["passing", "lasting", "bad-files"]
"""After bad files, the store says of each whether it is still behind."""
Context = dg.AssetExecutionContext | dg.OpExecutionContext

RETRY_POLICY = dg.RetryPolicy(max_retries=2, delay=1, backoff=dg.Backoff.EXPONENTIAL)


def failure(
    context: Context,
    kind: FailureKind,
    description: str,
    *,
    retry: bool = False,
    metadata: Mapping[str, Any] | None = None,
) -> dg.Failure:
    context.instance.add_run_tags(context.run.run_id, {FAILURE_TAG: kind})
    return dg.Failure(description, metadata, allow_retries=retry)


@contextmanager
def explained_failures(context: Context) -> Iterator[None]:
    """Faults of storage are retried. What is wrong with the spec or the data stays wrong."""
    try:
        yield
    except TreespecError as error:
        raise failure(context, "lasting", str(error)) from error
    except OSError as error:
        raise failure(context, "passing", str(error), retry=True) from error


@dg.failure_hook
def mark_lasting(context: dg.HookContext) -> None:
    """Tells the sensors not to retry a step, which has used up its own retries by now."""
    context.instance.add_run_tags(context.run_id, {FAILURE_TAG: "lasting"})
