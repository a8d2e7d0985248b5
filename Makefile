PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL ?= $(BIN)/pip install

# Without bytecode, each of the many processes that the tests start would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: example test test-all lint reference

example: $(VENV)/installed
	$(BIN)/rulemill run config/quality.yaml

# The workers share the cores, so an idle thread of OpenMP or OpenBLAS should sleep rather than spin.
test test-all: export OMP_WAIT_POLICY = passive
test test-all: export OPENBLAS_THREAD_TIMEOUT = 4
test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto --dist loadgroup -m "not slow"

test-all: $(VENV)/installed-dev
	$(BIN)/pytest -n auto --dist loadgroup

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: $(VENV)/installed
	$(BIN)/python docs/reference.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet uv

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --quiet --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(INSTALL) --quiet --editable '.[dev]'
	touch $@
