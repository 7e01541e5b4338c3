PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Modules are compiled when first imported, and that must be kept: many tests start a process.
unexport PYTHONDONTWRITEBYTECODE

# A strict editable install links each source file, so it is made again when a file comes or goes.
SOURCES := $(shell find app spec solver verify -name '*.py' -o -name '*.jinja' | sort | cksum | cut -d' ' -f1)

.PHONY: example test lint package bench
.PRECIOUS: $(VENV)/installed-%-$(SOURCES)

example: $(VENV)/installed-base-$(SOURCES)
	$(BIN)/decispec check examples/biopsy/spec.yaml --scores examples/biopsy/scores.csv
	$(BIN)/decispec decode examples/biopsy/spec.yaml examples/biopsy/scores.csv

test: $(VENV)/installed-dev-$(SOURCES)
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/installed-dev-$(SOURCES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

package:
	PYTHON=$(PYTHON) bash .ci/package

bench: $(VENV)/installed-bench-$(SOURCES)
	$(BIN)/python benchmarks/run.py

$(VENV)/installed-%-$(SOURCES): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --editable '.$(if $(filter base,$*),,[$*])' --config-settings editable_mode=strict
	touch $@
