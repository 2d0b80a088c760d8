PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Test processes. With 0, pytest runs the tests itself, as --pdb and -s need.
WORKERS ?= 2
PYTEST_FLAGS := --numprocesses $(WORKERS) --dist worksteal

.PHONY: demo test test-fast test-deployment lint format wheel floors bench notebooks

demo: $(VENV)/.core
	$(BIN)/langchain-memu demo

# Many tests start a new interpreter. uv installs no bytecode, so where the environment forbids
# writing it, each of them would compile every dependency again.
test test-fast test-deployment floors: export PYTHONDONTWRITEBYTECODE :=

test: $(VENV)/.dev
	$(BIN)/pytest $(PYTEST_FLAGS) $(ARGS)

test-fast: $(VENV)/.dev
	$(BIN)/pytest $(PYTEST_FLAGS) -m "not slow" $(ARGS)

# This environment has version 1 of the MCP SDK, and the main one has version 2.
test-deployment: .venv-deployment/.installed
	.venv-deployment/bin/pytest tests/deployment tests/mcp_server 'tests/test_docs.py::test_the_examples_run[deployment.md]' \
		'tests/test_docs.py::test_the_examples_run[mcp.md]' $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

notebooks: $(VENV)/.dev
	$(BIN)/python scripts/run_notebooks.py $(ARGS)

wheel: | $(BIN)/uv
	.ci/check-wheel $(BIN)/uv

floors: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-floors
	$(BIN)/uv pip compile --quiet --python $(BIN)/python pyproject.toml --all-extras \
		--resolution lowest-direct --no-deps --output-file .venv-floors/floors.txt
	$(BIN)/uv pip install --quiet --python .venv-floors/bin/python --editable '.[all]' --group dev \
		--constraint .venv-floors/floors.txt
	.venv-floors/bin/pytest $(PYTEST_FLAGS) $(ARGS)

bench: | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable . --group bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: run make with PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.core: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[all]' --group dev
	@touch $@

.venv-deployment/.installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-deployment
	$(BIN)/uv pip install --quiet --python .venv-deployment/bin/python --editable '.[agents,mcp]' --group deployment
	@touch $@
