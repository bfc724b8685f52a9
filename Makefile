# Each target installs what it needs, into .venv, .tools and the cache folder.

PYTHON ?= $(firstword $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name; done))
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# Downloads go on while llama.cpp compiles.
TOGETHER := $(MAKE) --no-print-directory --silent --jobs 2

.PHONY: help run cuda test test-long test-citus lint format proto requirements setup llama tools buf \
	weights topics docs manifests bench bench-compare bench-years bench-documents bench-peers profile chaos

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-14s%s\n", $$1, $$2 }' Makefile

run: ## Start the server; ARGS holds flags for `backstory up`
	@$(TOGETHER) .venv/.server $(if $(filter --no-model --upstream%,$(ARGS)),,llama)
	@exec $(BIN)/backstory up $(ARGS)

cuda: .venv/.server ## Compile llama.cpp for NVIDIA GPUs; `make run` then uses them
	$(BIN)/python -m scripts.install_llama --cuda

test: setup ## Run the tests; ARGS holds arguments for pytest
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-long: setup tests/gateway/vercel/node_modules ## Run the tests that take minutes each
	$(BIN)/pytest -m long $(ARGS)

test-citus: setup ## Run the memory service's tests on Citus; CITUS is a cluster's URL or an installation
	$(BIN)/pytest --citus $(or $(ARGS),tests/citus tests/memory)

lint: setup ## Check style, types, imports, the contracts and their stubs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd clients/typescript && npm run --silent lint
	.tools/bin/buf lint protos
	.tools/bin/buf format --diff --exit-code protos
	@rm -rf .tools/stubs && mkdir .tools/stubs && scripts/generate_stubs.sh .tools/stubs
	@diff -rq -x __init__.py -x __pycache__ .tools/stubs/backstory/v1 backstory/v1 \
		|| { echo "The stubs are stale; run make proto"; exit 1; }

format: .venv/.dev ## Apply Ruff's fixes and layout
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

proto: buf ## Generate the stubs after a change in protos/
	.tools/bin/buf format --write protos
	.tools/bin/buf lint protos
	scripts/generate_stubs.sh .

LOCK := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
	--no-emit-package llama-cpp-python pyproject.toml
requirements: .venv/.dev ## Pin the dependencies again after a change in pyproject.toml
	$(LOCK) --all-extras --group dev --output-file requirements-dev.txt
	$(LOCK) --extra server --extra tracing --constraint requirements-dev.txt --output-file requirements.txt

weights: .venv/.dev ## Fit the built-in ranking weights; DATA names folders of labelled conversations
	$(BIN)/python -m benchmarks.datasets $(DATA) | $(BIN)/backstory fit /dev/stdin \
		--output memory_service/backstory_memory/recall/ranking/weights.json

topics: .venv/.dev ## Fit the built-in labels of statements; DATA names sets of ordinary conversations
	$(BIN)/python -m scripts.fit_topics $(DATA)

docs: .venv/.dev ## Generate the reference pages, openapi.json, and the record of the public surface
	$(BIN)/python -m scripts.reference

manifests: .venv/.dev ## Generate the Kustomize folders in k8s/ after a change to the chart
	@$(BIN)/python -m scripts.install_tools helm
	$(BIN)/python -m scripts.manifests

bench: setup ## Measure recall and speed; DATA names sets of labelled conversations
	$(BIN)/python -m benchmarks $(DATA) $(ARGS)

bench-compare: setup ## Time this checkout against an earlier commit, turn about
	$(BIN)/python -m benchmarks.compare $(DATA) $(ARGS)

bench-years: setup ## Score contexts and facts on made-up years of four people's chats
	$(BIN)/python -m benchmarks.years $(ARGS)

bench-documents: setup ## Measure collections; DATA names a manual, its questions and conversations
	$(BIN)/python -m benchmarks.documents $(DATA) $(ARGS)

bench-peers: setup ## Measure other memory systems beside Backstory
	$(BIN)/python -m benchmarks.peers $(DATA) $(ARGS)

profile: setup ## Show where a request's time goes
	$(BIN)/python -m benchmarks.profile $(DATA) $(ARGS)

chaos: setup ## Break services and connections under load, then check the store
	$(BIN)/python -m benchmarks.chaos $(ARGS)

setup: ## Install all that the checks need; the other targets do it by themselves
	@$(TOGETHER) llama tools

llama: $(BIN)/python
	@$(BIN)/python -m scripts.install_llama

tools: .venv/.dev examples/node/node_modules clients/typescript/node_modules
	@$(BIN)/python -m scripts.install_tools

buf: .venv/.dev
	@$(BIN)/python -m scripts.install_tools buf

%/node_modules: %/package.json | .venv/.dev
	@$(BIN)/python -m scripts.install_tools node
	@cd $* && npm install --no-package-lock --no-audit --no-fund --ignore-scripts
	@touch $@

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "Backstory needs Python 3.11 or later; name one with PYTHON=..."; exit 1; }
	@$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

# The lists leave out llama-cpp-python, which `llama` installs.
.venv/.server: requirements.txt
.venv/.dev: requirements-dev.txt
.venv/.server .venv/.dev: pyproject.toml | $(BIN)/python
	@echo "Installing the Python packages of $(filter %.txt,$^)"
	@$(PIP) install --quiet --requirement $(filter %.txt,$^) --editable '.[memory,inference,gateway]'
	@touch $@
