PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist worksteal
BIOME := npx --yes @biomejs/biome@2.6.12

.PHONY: demo test test-slow lint bench

demo: .venv/installed
	$(BIN)/irisgrid demo

test: .venv/installed-test
	$(PYTEST) -m "not slow"

test-slow: .venv/installed-test
	$(PYTEST) -m slow

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIOME) lint --error-on-warnings

# MANIFESTS lists the real data sets, and OPTIONS goes to the command as it is.
bench: .venv/installed-bench .venv/open-iris/installed
	$(BIN)/python -m benchmarks.speed --open-iris .venv/open-iris/bin/python $(OPTIONS) $(MANIFESTS)

# The peer pins its own versions of NumPy and OpenCV.
.venv/open-iris/installed: | $(BIN)/pip
	$(PYTHON) -m venv .venv/open-iris
	.venv/open-iris/bin/pip install --quiet open-iris==1.11.2
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
