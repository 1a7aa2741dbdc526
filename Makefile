# Each target makes its environment and installs what it needs the first time.
PYTHON ?= python3
KAFKA_PORT ?= 9092
# The folder of public data for the quality benchmarks: see docs/quality.md.
DATA ?=
# Parts and options of the benchmarks, such as "estimators detector --seed 7", or --help.
BENCH ?=
# How many processes run the tests; 0 runs them in pytest's own.
WORKERS ?= 2
# For `compat`: the oldest and newest supported Python, and where their environments go.
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.14
COMPAT ?= .venv-compat

BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check
UV := $(BIN)/uv --quiet
PARALLEL := --numprocesses $(WORKERS) --dist loadfile
QUICK := not (kafka or registry or browser or spark or slow)

.PHONY: install demo test quick lint kafka chaos bench compat compat-oldest compat-newest compat-kafka

install: .venv/.product

demo: .venv/.product
	$(BIN)/stream-iforest demo $(if $(DEMO_SECONDS),--seconds $(DEMO_SECONDS))

test: lint
	$(BIN)/pytest $(PARALLEL)

quick: .venv/.development
	$(BIN)/pytest $(PARALLEL) -m "$(QUICK)"

lint: .venv/.development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

kafka: .venv/.development
	$(BIN)/python -m tests.support.broker --port $(KAFKA_PORT)

chaos: .venv/.development
	CHAOS_FAULTS=200 $(BIN)/pytest -s --timeout 0 tests/kafka/test_chaos.py

compat: compat-oldest compat-newest compat-kafka

# tests/deploy checks files with outside tools, which need newer libraries than our floors.
compat-oldest compat-newest: compat-%: $(COMPAT)/%/.installed
	NUMBA_CACHE_DIR=$(abspath $(<D))/kernels \
		$(<D)/bin/pytest $(PARALLEL) -m "not (kafka or registry or browser)" --ignore tests/deploy

compat-kafka: $(COMPAT)/oldest/.installed
	KAFKA_VERSION=2.8.2 KAFKA_BOOTSTRAP_SERVERS= NUMBA_CACHE_DIR=$(abspath $(<D))/kernels \
		$(<D)/bin/pytest $(PARALLEL) -m "kafka and not registry" \
		$(addprefix tests/kafka/test_,service.py restarts.py check_and_explain.py)

# The peers pin other versions of our dependencies, so they get an environment of their own.
bench: .venv-bench/.peers
	@.venv-bench/bin/python -m benchmarks $(if $(DATA),--data $(DATA)) $(BENCH)

.venv/.product: pyproject.toml constraints.txt
	@echo "Installing into .venv; this takes a minute the first time."
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) --constraint constraints.txt --editable .
	@touch $@

.venv/.development: .venv/.product
	$(BIN)/python $(INSTALL) --constraint constraints.txt --editable ".[dev]"
	@touch $@

# Each floor is taken by itself, so floors that do not fit together fail to install.
$(COMPAT)/oldest/.installed: pyproject.toml | .venv/.development
	$(UV) venv --clear --no-python-downloads --python $(OLDEST_PYTHON) $(@D)
	$(UV) pip compile --python $(@D) --extra spark --no-deps --resolution lowest-direct \
		--output-file $(@D)/floors.txt pyproject.toml
	$(UV) pip install --python $(@D) --constraint $(@D)/floors.txt --editable ".[dev]"
	@touch $@

$(COMPAT)/newest/.installed: pyproject.toml | .venv/.development
	$(UV) venv --clear --no-python-downloads --python $(NEWEST_PYTHON) $(@D)
	$(UV) pip install --python $(@D) --editable ".[dev]"
	@touch $@

.venv-bench/.peers: pyproject.toml benchmarks/requirements.txt
	test -x .venv-bench/bin/python || $(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python $(INSTALL) --requirement benchmarks/requirements.txt --editable .
	.venv-bench/bin/python $(INSTALL) --no-deps drain3==0.9.11
	@touch $@
