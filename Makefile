PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
HERE := $(dir $(lastword $(MAKEFILE_LIST)))

.PHONY: demo test install benchmark

demo: install
	$(BIN)/reacher train
	$(BIN)/reacher table --episodes 1000

test: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

benchmark: install
	$(BIN)/python scripts/benchmark.py

install: $(VENV)/.installed

$(VENV)/.installed: $(HERE)pyproject.toml $(HERE)constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c $(HERE)constraints.txt -e '$(HERE)[test]'
	touch $@
