# Dagster with Celery workers on one shared store. See docs/deployment.md.
name: treespec

x-health: &health
  interval: 30s
  timeout: 20s
  retries: 3
  start_period: 2m
  start_interval: 3s

x-treespec: &treespec
  build: .
  init: true
  restart: unless-stopped
  env_file:
    - {path: .env, required: false}
  environment:
    DAGSTER_HOME: /deploy
    PYTHONPATH: /deploy
    DAGSTER_EVENT_BATCH_SIZE: "100"
    TREESPEC_POSTGRES_URL: postgresql+psycopg2://treespec:${TREESPEC_PASSWORD:?set it to letters and digits}@postgres:5432/postgres
    TREESPEC_REDIS_URL: redis://:${TREESPEC_PASSWORD}@redis:6379/0
    TREESPEC_CODE_HOST: code
    TREESPEC_CODE_PORT: "4000"
    TREESPEC_LOGS: /logs
    TREESPEC_STORE: /store
    TREESPEC_SPEC: /project/${TREESPEC_SPEC_FILE:-spec.yaml}
    TREESPEC_OPTIONS: ${TREESPEC_OPTIONS:-}
    TREESPEC_RUNS_AT_ONCE: ${TREESPEC_RUNS_AT_ONCE:-4}
    TREESPEC_LEASE_SECONDS: ${TREESPEC_LEASE_SECONDS:-60}
  volumes:
    - ${TREESPEC_PROJECT:-./examples/patients}:/project:ro
    - ${TREESPEC_OUT:-store}:/store
    - logs:/logs

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: treespec
      POSTGRES_PASSWORD: ${TREESPEC_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, treespec]

  redis:
    image: redis:7
    restart: unless-stopped
    command: redis-server --bind 0.0.0.0 --port 6379 --appendonly yes --requirepass ${TREESPEC_PASSWORD}
    environment:
      REDISCLI_AUTH: ${TREESPEC_PASSWORD}
    volumes:
      - redis:/data
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, -e, -h, 127.0.0.1, -p, "6379", ping]

  code:
    <<: *treespec
    command: dagster code-server start --host 0.0.0.0 --port 4000 --python-file /deploy/definitions.py
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, dagster, api, grpc-health-check, --host, 127.0.0.1, --port, "4000"]

  webserver:
    <<: *treespec
    command: dagster-webserver --host 0.0.0.0 --port 3000 --workspace /deploy/workspace.yaml
    # The UI has no login.
    ports:
      - 127.0.0.1:${TREESPEC_UI_PORT:-3000}:3000
    depends_on:
      code: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:3000/server_info')"]

  daemon:
    <<: *treespec
    command: dagster-daemon run --workspace /deploy/workspace.yaml
    # The webserver goes first, so that only one process makes Dagster's tables.
    depends_on:
      webserver: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, dagster-daemon, liveness-check]

  worker:
    <<: *treespec
    command: sh -c 'exec celery --app dagster_celery.app worker --hostname worker@$$HOSTNAME --loglevel info'
    scale: 2
    # A worker that is told to stop finishes its run first.
    stop_grace_period: 5m
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, celery --app dagster_celery.app inspect ping --timeout 5 --destination worker@$$HOSTNAME]

volumes:
  logs:
  postgres:
  redis:
  store:
