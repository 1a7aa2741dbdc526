# Each target makes its environment and installs what it needs the first time.
PYTHON ?= python3
KAFKA_PORT ?= 9092
# The folder of public data for the quality benchmarks: see docs/quality.md.
DATA ?=
# Parts and options of the benchmarks, such as "estimators detector --seed 7", or --help.
BENCH ?=

BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check

.PHONY: install demo test lint kafka chaos bench

install: .venv/.product

demo: .venv/.product
	$(BIN)/stream-iforest demo $(if $(DEMO_SECONDS),--seconds $(DEMO_SECONDS))

test: lint
	$(BIN)/pytest

lint: .venv/.development
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

kafka: .venv/.development
	$(BIN)/python -m tests.support.broker --port $(KAFKA_PORT)

chaos: .venv/.development
	CHAOS_FAULTS=200 $(BIN)/pytest -s --timeout 0 tests/kafka/test_chaos.py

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

.venv-bench/.peers: pyproject.toml benchmarks/requirements.txt
	test -x .venv-bench/bin/python || $(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python $(INSTALL) --requirement benchmarks/requirements.txt --editable .
	@touch $@
