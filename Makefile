PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := app baselines cli data scorer templates worker
TEST_EXTRAS := baselines,readers,geant4,kaggle,postgres,s3,dev
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --config-settings editable_mode=strict

.PHONY: demo test lint wheel constraints always

demo: $(VENV)/base.installed
	$(BIN)/caloarena demo $(ARGS)

test: $(VENV)/test.installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: $(VENV)/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: $(BIN)/python
	rm -rf build/lib
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

# Pins what is installed now. To upgrade, upgrade packages in the environment first.
constraints: $(VENV)/test.installed
	$(BIN)/python -m pip list --format freeze --exclude caloarena --exclude pip | sed 's/+.*//' > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "CaloArena needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# The install links files one by one from build/, so it is repeated when their list changes or build/ is gone.
$(VENV)/files: always | $(BIN)/python
	@find $(PACKAGES) -type f -not -path '*/__pycache__/*' | sort > $@.new
	@if cmp -s $@.new $@ && test -d build; then rm $@.new; else mv $@.new $@; fi

$(VENV)/base.installed: pyproject.toml constraints.txt $(VENV)/files
	@echo "Installing into $(VENV). The first time, this takes a minute or two."
	@$(INSTALL) --editable .
	@touch $@

$(VENV)/test.installed: pyproject.toml constraints.txt $(VENV)/files
	$(INSTALL) --editable '.[$(TEST_EXTRAS)]'
	@touch $@ $(VENV)/base.installed
