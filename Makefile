VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

export SQLMESH__DISABLE_ANONYMIZED_ANALYTICS := true
export DO_NOT_TRACK := 1
export DBT_SEND_ANONYMOUS_USAGE_STATS := false

# `make PYTHON=/path/to/python` chooses the interpreter for a new environment.
PYTHON ?= python3 python3.14 python3.13 python3.12 python3.11 python

.PHONY: demo test lint soundness bench install

demo: $(INSTALLED)
	$(BIN)/python -m scripts.demo

test: $(INSTALLED)
	$(BIN)/python -m pytest -n auto

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soundness: $(INSTALLED)
	$(BIN)/python -m tests.soundness --edits 10000

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.planning
	$(BIN)/python -m benchmarks.compare
	$(BIN)/python -m benchmarks.report

install: $(INSTALLED)

$(INSTALLED): pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[test,lint]'
	@touch $@

# The target is pip because `venv` leaves a python behind even when it fails for want of ensurepip.
$(BIN)/pip:
	@for python in $(PYTHON); do \
	  if "$$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then \
	    echo "$$python -m venv $(VENV)"; \
	    exec "$$python" -m venv $(VENV); \
	  fi; \
	done; \
	echo "Found no Python 3.11 or newer (tried: $(PYTHON))." >&2; \
	echo "Install one, or name it: make PYTHON=/path/to/python" >&2; \
	exit 1
