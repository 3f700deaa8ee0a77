PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.core
	$(BIN)/antehoc demo

test: .venv/.everything
	$(BIN)/pytest

lint: .venv/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/.everything: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[export,name,tensorboard,dev]"
	touch $@ .venv/.core
