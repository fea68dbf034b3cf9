PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: demo test lint install install-dev

demo: install
	$(BIN)/doorkeep demo --port $(PORT)

test: install-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal $(ARGS)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --package doorkeep --package benchmarks
	$(BIN)/mypy wsgi.py
	$(BIN)/lint-imports

install: .venv/installed
install-dev: .venv/installed-dev

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: setup.cfg pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed
