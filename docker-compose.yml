# Dagster with Celery workers on one store in S3. See docs/deployment.md.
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
    AWS_ENDPOINT_URL: ${TREESPEC_S3_URL:-http://s3:8333}
    AWS_ACCESS_KEY_ID: ${TREESPEC_S3_KEY:-treespec}
    AWS_SECRET_ACCESS_KEY: ${TREESPEC_S3_SECRET:-${TREESPEC_PASSWORD}}
    TREESPEC_STORE: ${TREESPEC_STORE:-s3://treespec/store}
    TREESPEC_SPEC: /project/${TREESPEC_SPEC_FILE:-spec.yaml}
    TREESPEC_OPTIONS: ${TREESPEC_OPTIONS:-}
    TREESPEC_RUNS_AT_ONCE: ${TREESPEC_RUNS_AT_ONCE:-4}
    TREESPEC_LEASE_SECONDS: ${TREESPEC_LEASE_SECONDS:-120}
  volumes:
    - ${TREESPEC_PROJECT:-./examples/patients}:/project:ro
    - ${TREESPEC_OUT:-store}:/out

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 port asks for a key, so the others stay inside the container.
    entrypoint: [weed]
    command: >-
      server -s3 -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3.ip.bind=0.0.0.0
      -s3.port=8333 -s3.port.grpc=8334 -s3.port.iceberg=0 -s3.iam=false
      -master.port=9333 -master.port.grpc=9334 -master.telemetry=false -master.electionTimeout=1s
      -volume.port=8080 -volume.port.grpc=8081 -volume.max=1000 -master.volumeSizeLimitMB=1024
      -filer.port=8888 -filer.port.grpc=8889
      -filer.localSocket=/data/filer.sock -s3.localSocket=/data/s3.sock
    environment: &own-s3
      AWS_ENDPOINT_URL: http://s3:8333
      AWS_ACCESS_KEY_ID: treespec
      AWS_SECRET_ACCESS_KEY: ${TREESPEC_PASSWORD}
    ports:
      - 127.0.0.1:${TREESPEC_S3_PORT:-8333}:8333
    volumes:
      - s3:/data
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, "-", "http://127.0.0.1:8333/healthz"]

  bucket:
    build: .
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('treespec', exist_ok=True)"]
    environment: *own-s3
    depends_on:
      s3: {condition: service_healthy}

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
      bucket: {condition: service_completed_successfully}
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
  postgres:
  redis:
  s3:
  store:
