PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv-lowest

.PHONY: demo test test-lowest lint

demo: .venv/.core
	$(BIN)/antehoc demo

test: .venv/.everything
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# The core tests on the lowest versions that pyproject.toml admits. Browser tests skip themselves there.
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest --ignore tests/test_packaging.py --ignore tests/concepts/test_naming.py

lint: .venv/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[review]"
	touch $@

.venv/.everything: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dicom,export,heif,name,review,tensorboard,dev]"
	touch $@ .venv/.core

# Made afresh, since uv keeps an installed version that a lowered floor still admits.
# The name extra stays out, because transformers would lift the floors of the core.
$(LOWEST)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install uv
	$(BIN)/uv venv --clear --python 3.11 $(LOWEST)
	$(BIN)/uv pip install --python $(LOWEST) --resolution lowest-direct \
		-e ".[dicom,export,heif,review,tensorboard]" "hypothesis>=6.100" "pytest>=8" "scikit-learn>=1.4"
	touch $@
