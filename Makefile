PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-gpu lint bench

demo: $(VENV)/has-core $(VENV)/fresh-kernels
	$(BIN)/oddsmith demo

test: $(VENV)/has-test $(VENV)/fresh-kernels
	@# Otherwise each of the two processes would compile every kernel.
	$(BIN)/python -c "from oddsmith.cli.console import load_kernels; load_kernels()"
	$(BIN)/pytest -q --numprocesses 2 --dist worksteal

test-gpu: $(VENV)/has-test $(VENV)/has-gpu $(VENV)/fresh-kernels
	$(BIN)/pytest -q --device cuda tests/test_gpu*.py tests/test_*_conformance.py tests/test_kde*.py \
		tests/test_mixture.py tests/test_logistic_*.py tests/test_functions.py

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
