PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
LOWEST ?= build/lowest

.PHONY: example test lint lowest reference

example: $(VENV)/installed
	$(BIN)/rulemill run config/quality.yaml

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto --dist loadgroup

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tracked example, with each dependency at its lower bound.
lowest: $(VENV)/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable '.[dask,postgres]'
	$(LOWEST)/bin/python .ci/lowest.py

reference: $(VENV)/installed
	$(BIN)/python docs/reference.py

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
