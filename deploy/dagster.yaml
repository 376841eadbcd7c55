storage:
  postgres:
    postgres_url: {env: TREESPEC_POSTGRES_URL}

run_launcher:
  module: dagster_celery.launcher
  class: CeleryRunLauncher
  config:
    broker: {env: TREESPEC_REDIS_URL}
    backend: {env: TREESPEC_REDIS_URL}

run_queue:
  max_concurrent_runs: {env: TREESPEC_RUNS_AT_ONCE}
  dequeue_interval_seconds: 1

# A worker's disk is its own, so the UI could not read what is captured there.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

retention:
  sensor:
    purge_after_days: {skipped: 1}

telemetry: {enabled: false}
nux: {enabled: false}
