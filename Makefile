PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
FIRST_RUN := $(abspath $(VENV))/first-run
LOWEST ?= $(VENV)/lowest

.PHONY: demo test test-gpu test-install test-lowest lint bench

demo: $(VENV)/has-core $(VENV)/fresh-kernels
	$(BIN)/oddsmith demo

# The test of the first run compiles every kernel, and the others share what it leaves.
# Many tests start a process, which would otherwise compile the source again where bytecode is not being written.
test: $(VENV)/has-test
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -q --basetemp "$(FIRST_RUN)" tests/test_first_run.py
	NUMBA_CACHE_DIR="$(FIRST_RUN)/kernels" $(BIN)/pytest -q --numprocesses 2 --dist worksteal \
		--ignore tests/test_first_run.py

test-gpu: $(VENV)/has-test $(VENV)/has-gpu $(VENV)/fresh-kernels
	$(BIN)/pytest -q --device cuda tests/test_gpu*.py tests/test_*_conformance.py tests/test_kde*.py \
		tests/test_mixture.py tests/test_logistic_*.py tests/test_functions.py

test-install: $(VENV)/has-test $(VENV)/has-package
	$(BIN)/pytest -q tests/installation.py

# The tests, on the lowest version of each dependency that pyproject.toml allows.
test-lowest: $(VENV)/has-package
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[test]"
	@touch $(LOWEST)/has-test
	$(MAKE) test VENV=$(LOWEST)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ONLY=softmax` runs the rows whose names match that regular expression.
bench: $(VENV)/has-bench $(VENV)/fresh-kernels
	$(BIN)/python -m benchmarks "$(ONLY)"

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	@touch $@

# Numba's cache does not notice an edit to a function that a kernel calls in another file.
$(VENV)/fresh-kernels: $(wildcard src/oddsmith/kernels/*.py) | $(BIN)/python
	@rm -f src/oddsmith/kernels/__pycache__/*.nb[ic]
	@touch $@
