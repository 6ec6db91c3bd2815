PYTHON ?= python3
BIN := .venv/bin
BUILD_SITE := $(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . site

.PHONY: demo docs test lint pytest

demo: .venv/.base
	$(BIN)/python -m sims demo --out results

docs: .venv/.docs
	$(BUILD_SITE)
	cp site/README.html site/index.html
	@echo Open site/index.html

test: .venv/.test
	$(MAKE) --jobs=2 lint pytest

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BUILD_SITE)

pytest: .venv/.test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.docs .venv/.test: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
