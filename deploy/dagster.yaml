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

# Fails a run whose lease has lapsed (see dagster_celery_config.py), or that no worker has started.
# The sensors then ask for its work again, so no run is resumed or retried.
run_monitoring:
  enabled: true
  poll_interval_seconds: 5
  start_timeout_seconds: 300

compute_logs:
  module: dagster._core.storage.local_compute_log_manager
  class: LocalComputeLogManager
  config:
    base_dir: {env: TREESPEC_LOGS}

local_artifact_storage:
  module: dagster._core.storage.root
  class: LocalArtifactStorage
  config:
    base_dir: {env: TREESPEC_LOGS}

retention:
  sensor:
    purge_after_days: {skipped: 1}

telemetry: {enabled: false}
nux: {enabled: false}
