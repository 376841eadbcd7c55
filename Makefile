PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

export DAGSTER_DISABLE_TELEMETRY := 1

.PHONY: demo test test-servers lint bench bench-speed bench-store bench-load bench-contract

# Runs the example through all three stages as Dagster assets.
demo: $(VENV)/.installed
	$(BIN)/treespec materialize examples/patients/spec.yaml --out out/patients

# Everything that needs no server. Each core has a worker, so Polars' threads would only contend.
test: $(VENV)/.installed-dev
	POLARS_MAX_THREADS=1 $(BIN)/pytest -n auto --dist worksteal

# Needs PostgreSQL, Redis, OpenSearch, SeaweedFS and Chromium on PATH; .ci/run installs them.
test-servers: $(VENV)/.installed-dev
	$(BIN)/pytest --servers -m servers -n 3 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: bench-speed bench-store bench-contract

bench-contract: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.contract_cost $(BENCH)

# This needs the servers of test-servers on PATH.
bench-load: .venv-peers/.installed $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.loading $(BENCH)

bench-store: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.store $(BENCH)

# Options go in BENCH="...".
bench-speed: .venv-peers/.installed $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks --peers .venv-peers/bin/python $(BENCH)

# The peers get an environment of their own.
.venv-peers/.installed: benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet -r benchmarks/requirements.txt
	touch $@

BUILT_FROM := pyproject.toml constraints.txt setup.py $(wildcard treespec_core/flatten/compiled/*.p[yx][xi])

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(BUILT_FROM) | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

$(VENV)/.installed-dev: $(BUILT_FROM) | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ $(VENV)/.installed
