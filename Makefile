PYTHON ?= python3
BIN := .venv/bin
DEV := .venv/.dev
DEMO := build/demo

.PHONY: demo test test-slow faults lint generate

## Trains real models on real genomes, rejects some, promotes some, and asks the live one a question.
demo: .venv/.train
	rm -rf $(DEMO)
	mkdir -p build && cp -R examples/quickstart $(DEMO)
	$(BIN)/dogma --store $(DEMO)/.dogma run $(DEMO)
	$(BIN)/dogma --store $(DEMO)/.dogma verify dna
	$(BIN)/dogma --store $(DEMO)/.dogma generate dna "What is the central dogma?"
	@echo "To look around: . $(BIN)/activate && cd $(DEMO) && dogma status dna"

test: $(DEV)
	$(BIN)/pytest --numprocesses=3 --dist=loadfile -m 'not slow'

## Those that train for long or need a heavy server.
test-slow: $(DEV)
	$(BIN)/pytest --numprocesses=3 --dist=loadfile -m slow

## The long fault campaign.
faults: $(DEV)
	DOGMA_FAULTS=$${DOGMA_FAULTS:-1000} $(BIN)/pytest --capture=no --override-ini=faulthandler_timeout=0 tests/faults

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --explicit-package-bases images argocd
	$(BIN)/lint-imports

## Rewrites what is generated from the pydantic models and the commands. A test fails when it is out of date.
generate: $(DEV)
	$(BIN)/python -m dogma.kube.crds crds
	$(BIN)/python argocd/generate.py
	$(BIN)/python -m dogma_protocol.schemas schemas
	$(BIN)/python -m dogma.cli.reference docs/reference/api.md

## Installs one extra, so that the demo does not wait for the tools of development.
.venv/.train $(DEV): .venv/.%: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@

include cluster.mk
include bench.mk
