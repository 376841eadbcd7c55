"""The workers' settings. dagster-celery imports this module by its name."""

import os

broker_url = result_backend = os.environ["TREESPEC_REDIS_URL"]

# One run at a time, and none held in reserve, where it would be lost with the worker.
worker_concurrency = 1
worker_disable_prefetch = True

# Workers outlast a restart of Redis, however long it takes.
broker_connection_max_retries = None
