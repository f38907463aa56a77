PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(if $(shell command -v python$(PYTHON_VERSION)),python$(PYTHON_VERSION),python3)
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
# Wheels only: a library without a build for this Python fails in seconds, instead of being compiled.
PIP_INSTALL := -m pip install --only-binary :all:

.PHONY: run test test-quick lint constraints check-python

run: .venv/.run
	$(BIN)/lcmodels app

test: .venv/.test
	$(BIN)/python -m pytest -n 2 --dist=loadfile

test-quick: .venv/.test
	$(BIN)/python -m pytest -n 2 --dist=loadfile -m "not slow"

lint: .venv/.lint .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins the latest release of every library that has a wheel. macOS installs xgboost, at the version of xgboost-cpu.
constraints: check-python
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python $(PIP_INSTALL) --only-final :all: --editable ".[test,lint]"
	echo '# The versions that are tested together, which make installs. Regenerate with `make constraints`.' > constraints.txt
	$(BIN)/python -m pip list --format=freeze --exclude lcmodels --exclude pip \
		| sed '/^xgboost-cpu==/{p;s/-cpu//;}' >> constraints.txt

check-python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(PYTHON_VERSION)".split("."))))' || { \
		echo "lcmodels needs Python $(PYTHON_VERSION) or later, and $(PYTHON) is older or missing." \
			"Install it from https://www.python.org/downloads/ and run make again, or pass PYTHON=/path/to/python."; \
		exit 1; }

# Cleared first, as the environment may be that of an older Python.
.venv/.created: .python-version | check-python
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/.run: .venv/.created requirements.txt constraints.txt pyproject.toml
	$(BIN)/python $(PIP_INSTALL) --constraint constraints.txt --editable .
	touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.run
	$(BIN)/python $(PIP_INSTALL) --constraint constraints.txt --editable ".[$*]"
	touch $@
