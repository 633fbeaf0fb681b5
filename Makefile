PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet -c constraints.txt -e
PYTEST := $(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder
OUT ?= outputs/first-run_$(shell date +%Y-%m-%d_%H-%M-%S)
OUT := $(OUT)

.PHONY: install run test test-all lint wheel-check

install: .venv/installed

run: .venv/installed
	$(BIN)/python -m train.takeoff out="$(OUT)/takeoff"
	$(BIN)/python -m eval.swatter trials=4 policy.takeoff="$(OUT)/takeoff" out="$(OUT)/swatter"

test: .venv/installed-dev
	$(PYTEST) -m 'not slow'

test-all: .venv/installed-dev
	$(PYTEST)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel-check: .venv/installed-dev
	.ci/wheel $(abspath $(BIN)/python)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("flyloop needs Python 3.11 or later: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, which takes a minute or two"
	@$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, which takes a minute or two"
	@$(INSTALL) '.[dev]'
	@touch $@ .venv/installed
