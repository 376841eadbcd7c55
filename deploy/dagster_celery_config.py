"""The workers' settings. dagster-celery imports this module by its name.

Dagster takes a run to be alive while Redis says that its task has started, and a worker that is
killed never says otherwise. So that record is a lease: it expires unless the run renews it.
"""

import os
import threading
from contextlib import suppress
from typing import Any

from celery import Task, signals
from redis import RedisError

broker_url = result_backend = os.environ["TREESPEC_REDIS_URL"]
result_expires = int(os.environ["TREESPEC_LEASE_SECONDS"])

# One run at a time, and none held in reserve, where it would be lost with the worker.
worker_concurrency = 1
worker_disable_prefetch = True

# Workers outlast a restart of Redis, however long it takes.
broker_connection_max_retries = None

_RENEWALS_PER_LEASE = 6
_has_ended: dict[str, threading.Event] = {}


@signals.task_prerun.connect
def _hold_lease(task_id: str, task: Task, **_: Any) -> None:
    backend = task.backend
    has_ended = _has_ended[task_id] = threading.Event()

    def renew() -> None:
        while not has_ended.wait(result_expires / _RENEWALS_PER_LEASE):
            with suppress(RedisError):
                backend.expire(backend.get_key_for_task(task_id), result_expires)

    threading.Thread(target=renew, daemon=True).start()


@signals.task_postrun.connect
def _release_lease(task_id: str, **_: Any) -> None:
    _has_ended.pop(task_id).set()
