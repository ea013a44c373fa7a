# Each target sets up .venv first. `make PYTHON=python3.13 ...` chooses the interpreter for a new one.
PYTHON ?= python3
BENCH ?=
CHAOS ?=
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test bench chaos lint constraints settings

run: $(INSTALLED)
	@exec $(BIN)/python -m services.demo examples/study.yaml

test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

bench: $(INSTALLED)
	$(BIN)/python -m tests.bench $(BENCH)

chaos: $(INSTALLED)
	$(BIN)/python -m tests.chaos $(CHAOS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Refreshes the reference after a change to a flag.
settings: $(INSTALLED)
	$(BIN)/python -m services.settings_reference > docs/settings.md

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/pip install --quiet --editable '.[dev]'
	build/constraints/bin/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("Headrace needs Python 3.11 or newer: try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@
