PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile
# The folder of open data sets for tests and benchmarks; see docs/benchmarks.md.
export LACUNA_DATA ?= $(abspath $(wildcard ../shared/data))

.PHONY: run test test-all lint bench

run: $(INSTALLED)
	@$(BIN)/lacuna $(ARGS)

test: $(INSTALLED)
	$(PYTEST) -m "not exhaustive" $(ARGS)

test-all: $(INSTALLED)
	$(PYTEST) $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

$(INSTALLED): pyproject.toml constraints.txt
	@echo "Installing Lacuna into .venv; the first time takes a few minutes."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install -qq --constraint constraints.txt --editable ".[dev]"
	@touch $@
