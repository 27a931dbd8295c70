PYTHON ?= python3
BIN := .venv/bin

STACKS ?= oldest newest

.PHONY: run test stacks test-releases test-live lint bench

run: .venv/.run
	$(BIN)/loopscope $(ARGS)

# Tests start many processes. Where Python may not write bytecode by itself, each would compile the package.
test: stacks node_modules/.installed
	$(BIN)/python -m compileall -q loopscope tests/support
	LOOPSCOPE_STACKS="$(STACKS)" $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

# Venvs with LangGraph and without Loopscope.
stacks: .venv/.dev
	$(BIN)/python tests/support/stacks.py $(STACKS)

# The parity, fork and answer tests, in a real venv for every supported minor release of LangGraph and of Python.
test-releases:
	$(MAKE) test STACKS="oldest 1.0 1.1 1.2 newest" ARGS="tests/debugger $(ARGS)"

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
