PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench-partitions bench-splitting
.PHONY: demo test lint kafka faults cluster-faults releases paper bench bench-throughput bench-latency bench-scaling bench-rekeying bench-features

demo: .venv/installed
	$(BIN)/spep demo

# Tests on Kafka mostly wait, so several run at once. They share the kernels that are compiled first.
test: .venv/installed-dev
	$(BIN)/python -m spep.api.kernels
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A real Kafka on 127.0.0.1:9092, until Ctrl-C. PORT=0 picks a free port.
PORT ?= 9092
kafka: .venv/installed-dev
	$(BIN)/python -m tests.broker --port $(PORT)

# The long run of the fault harness.
faults: .venv/installed-dev
	$(BIN)/python -m tests.kafka.faults $(ARGS)

# The same on three brokers, with faults of the cluster too.
cluster-faults: .venv/installed-dev
	$(BIN)/python -m tests.kafka.cluster_faults $(ARGS)

# The quick start on older releases of Kafka.
releases: .venv/installed-dev
	$(BIN)/python -m tests.kafka.quick_start $(ARGS)

# Benchmarks take DATA=folder, and options such as ARGS="--sets fifa --events 200000".
BENCH_ARGS = $(or $(DATA),$(error Name the folder of data sets: make $@ DATA=folder)) $(ARGS)
QUIX := .kafka/quix

bench: bench-throughput bench-latency bench-scaling bench-rekeying bench-features

bench-throughput: .venv/installed-dev $(QUIX)/installed
	$(BIN)/python -m benchmarks.kafka.throughput $(BENCH_ARGS) --quix $(QUIX)/bin/python

bench-latency bench-scaling bench-partitions bench-splitting bench-rekeying bench-features bench-forecasts: .venv/installed-dev
	$(BIN)/python -m benchmarks.kafka.$(@:bench-%=%) $(BENCH_ARGS)

# Any other: `make bench-error-bound` runs benchmarks/error_bound.py.
bench-%: .venv/installed-dev
	$(BIN)/python -m benchmarks.$(subst -,_,$*) $(BENCH_ARGS)

paper: bench-paper

# Quix Streams has an environment of its own: it pins confluent-kafka, and its rocksdict has no build for 3.15.
QUIX_PYTHON ?= python3.14
$(QUIX)/installed:
	$(QUIX_PYTHON) -m venv $(QUIX)
	$(QUIX)/bin/pip install --quiet --disable-pip-version-check quixstreams==3.28.2
	@touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("spep needs Python 3.15 or later. Name one: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/installed
