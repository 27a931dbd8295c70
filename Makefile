PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

STACKS ?= oldest newest

.PHONY: run test test-slow stacks compiled test-live lint types bench

run: .venv/.run
	$(BIN)/loopscope $(ARGS)

# Needs only Python. The journeys in Chromium are skipped where there is none.
test: compiled
	$(PYTEST) -m "not slow" $(ARGS)

# All the rest. STACKS="oldest 1.0 1.1 1.2 newest" tries every supported minor release of LangGraph and Python.
test-slow: compiled stacks node_modules/.installed
	LOOPSCOPE_STACKS="$(STACKS)" $(PYTEST) -m slow $(ARGS)

# Tests start many processes. Where Python may not write bytecode by itself, each would compile the package.
compiled: .venv/.dev
	$(BIN)/python -m compileall -q loopscope tests/support

# Venvs with LangGraph and without Loopscope.
stacks: .venv/.dev
	$(BIN)/python tests/support/stacks.py $(STACKS) server

# Calls the real model in LOOPSCOPE_LIVE_MODEL, at LOOPSCOPE_LIVE_BASE_URL if that is set.
test-live: .venv/.dev
	$(BIN)/pytest live_tests $(ARGS)

lint: .venv/.dev node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	node_modules/.bin/eslint components
	node_modules/.bin/tsc --checkJs
	node_modules/.bin/prettier --check components

# The browser's types, from the Python records.
types: .venv/.dev
	$(BIN)/python tests/support/typedefs.py
	PYTHONPATH=tests $(BIN)/python -m support.list_typedefs

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

.venv/.dev: requirements.txt requirements-dev.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -r requirements-dev.txt -e .
	touch $@ .venv/.run

# Without npm, only the Mermaid test is skipped.
node_modules/.installed: package.json
	-npm install --no-package-lock --no-audit --no-fund --loglevel error && touch $@
