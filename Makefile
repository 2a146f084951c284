PYTHON ?= python3
# Some defects need the asyncio of Python 3.12.
MATRIX_PYTHON ?= python3.12
# Eager tasks came with Python 3.12.
EAGER_PYTHON ?= python3.12
BIN := .venv/bin
PACKAGES := model invariants conformance engine audit simulation cli $(wildcard descriptions/*)
READY := .venv/ready
PYTEST_ON_TWO := $(BIN)/pytest -q -n 2 --dist worksteal

.PHONY: check explore test lint format specs test-ray test-dynamo test-live test-tools \
	test-all test-slow test-engine test-pools test-pool-matrix test-described test-described-all \
	bench score regressions coverage evidence mutants proof-mutants matrix environments

check: $(READY)
	$(BIN)/schedref check --strict --cases 1000

# Two halves, side by side.
explore: $(READY)
	printf '%s\n' 'coordinator delay policy pool probe scaler' \
		'balancer capacity queue reconciler workqueue' \
		| xargs -P 2 -L 1 $(BIN)/schedref explore --target engine --strict

# Many of these wait for a child or a timeout, and a third worker fills those gaps.
test: $(READY)
	$(BIN)/pytest -q -n 3 --dist worksteal

# One test at a time, so that the long proofs start first on both workers.
test-slow: $(READY)
	$(BIN)/pytest -q -n 2 --dist load --maxschedchunk 1 -m slow

lint: $(READY) build/links
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy $(addprefix -p schedref.,$(notdir $(PACKAGES)))
	$(BIN)/mypy benchmarks tools
	PYTHONPATH=build/links $(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

specs: $(READY)
	$(BIN)/python -m tools.specs specs
	$(BIN)/python -m tools.api

ASYNCIO_TESTS = $(shell grep -l asyncio tests/engine/test_*.py)

test-engine: .environments/loops/ready
	ENGINE_LOOP=eager $(<D)/bin/pytest -q $(ASYNCIO_TESTS)
	ENGINE_LOOP=uvloop $(<D)/bin/pytest -q $(filter-out %/test_cancellation.py,$(ASYNCIO_TESTS))
	$(<D)/bin/pytest -q -m install tests/engine/test_package.py

ON_RAY := SCHEDREF_RAY_PYTHON=$(CURDIR)/.environments/ray-2.61.0/bin/python $(PYTEST_ON_TWO)

test-ray: $(READY) .environments/ray-2.61.0/ready
	$(ON_RAY) -m "ray and not matrix"

test-dynamo: $(READY) .environments/ai-dynamo-runtime-1.6.1/ready
	SCHEDREF_DYNAMO_PYTHON=$(CURDIR)/.environments/ai-dynamo-runtime-1.6.1/bin/python \
		$(BIN)/pytest -q -m dynamo

test-live: $(READY) .environments/live/ready
	SCHEDREF_LIVE_PYTHON=$(CURDIR)/.environments/live/bin/python $(BIN)/pytest -q -m live

# The releases on either side of each fixed bug in specs/pool/defects.toml. The old ones need an
# environment of their own, on Python 3.10.
OLD_PYTHON ?= python3.10
pool_releases = $(1:%=.environments/pools/releases/%/ready)
OLD_POOL_RELEASES := $(call pool_releases,aiohttp-3.6.2 aiohttp-3.7.0 aiomysql-0.0.22)
POOL_RELEASES := $(call pool_releases,aiohttp-3.10.10 aiohttp-3.10.11 aiomysql-0.1.0 redis-5.0.1 \
	redis-5.0.2 httpcore-0.16.1 httpcore-0.16.3 \
	$(addprefix anyio-,4.1.0 4.2.0 4.9.0 4.10.0 4.14.1 4.14.2 4.15.0) \
	$(addprefix psycopg-pool-,3.1.6 3.1.7 3.3.0 3.3.1))
POOLS_READY := .environments/pools/ready
ON_POOLS := SCHEDREF_POOLS_PYTHON=$(CURDIR)/.environments/pools/bin/python $(PYTEST_ON_TWO)

NODE_PACKAGES := async-mutex@0.5.0 generic-pool@3.9.0 p-limit@7.3.3 tarn@3.1.2
NODE_READY := .environments/node/ready
ON_NODE := SCHEDREF_NODE_MODULES=$(CURDIR)/.environments/node/node_modules $(BIN)/pytest -q

$(NODE_READY): Makefile
	npm install --silent --no-package-lock --ignore-scripts --prefix $(@D) $(NODE_PACKAGES)
	touch $@

test-pools: $(READY) $(POOLS_READY)
	$(ON_POOLS) -m "pools and not matrix"

test-pool-matrix: $(READY) $(POOLS_READY) $(POOL_RELEASES) $(OLD_POOL_RELEASES) $(NODE_READY)
	$(ON_POOLS) -m "pools and matrix"
	$(ON_NODE) -m "node and matrix"

$(OLD_POOL_RELEASES): .environments/pools/releases/%/ready: | $(POOLS_READY)
	$(OLD_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q pytest $$(echo $* | sed 's/-\([0-9]\)/==\1/')
	touch $@

# Real queues, balancers and scalers, each in a folder that a test puts on PYTHONPATH.
described = $(1:%=.environments/described/%/ready)
DESCRIBED_READY := $(call described,queuelib-1.9.0 queuelib-1.10.0 elastic-transport-9.6.2 \
	parsl-2026.11.30)
DESCRIBED_ALL_READY := $(DESCRIBED_READY) $(call described,boltons-26.2.0 cassandra-driver-3.30.1 \
	celery-5.6.3 celery-5.7.0 distributed-2026.11.0 litellm-1.115.1 parsl-2024.12.30 parsl-2025.1.6 \
	skypilot-0.13.0 skypilot-0.14.0 skypilot-0.14.3)

# With no network, since an import may open a socket.
test-described: $(READY) $(DESCRIBED_READY)
	unshare -rn $(PYTEST_ON_TWO) -m described

test-described-all: $(READY) $(DESCRIBED_ALL_READY)
	unshare -rn $(PYTEST_ON_TWO) -m "described or matrix" tests/described

# What test-pools, test-described and test-ray install, for CI to fetch while other tests run.
environments: $(POOLS_READY) $(DESCRIBED_READY) .environments/ray-2.61.0/ready

# All that CI runs, and then every other library and release, and the longest searches.
test-all:
	.ci/run
	$(MAKE) explore test-described-all test-pool-matrix
	$(ON_RAY) -m matrix tests/conformance tests/tools

test-tools: $(READY) $(NODE_READY)
	$(ON_NODE) -m "(browser or node) and not matrix"

bench: .environments/live/ready .environments/pools/ready $(call described,queuelib-1.9.0 \
	frontrun-0.7.0 httpcore-0.16.1 httpcore-1.0.9 sqlalchemy-2.1.10)
	.environments/live/bin/python -m benchmarks

score: $(READY)
	$(BIN)/python -m tools.score

regressions: $(READY) .environments/ray-2.61.0/ready
	$(BIN)/python -m tools.regressions

coverage: $(READY) .environments/ray-2.61.0/ready
	$(BIN)/python -m tools.reach

evidence: $(READY)
	$(BIN)/python -m tools.evidence $(COMPONENTS)

mutants: $(READY)
	$(BIN)/python -m tools.mutate engine $(SAMPLE:%=--sample %) $(SEED:%=--seed %)

proof-mutants: $(READY)
	$(BIN)/python -m tools.mutate models $(SAMPLE:%=--sample %) $(SEED:%=--seed %)
	$(BIN)/python -m tools.mutate models --target engine $(SAMPLE:%=--sample %) $(SEED:%=--seed %)

matrix: $(READY)
	$(BIN)/python -m tools.matrix

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".[dev]"
	touch $@

.environments/live/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -e ".[ray]"
	touch $@

.environments/loops/ready: pyproject.toml
	$(EAGER_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -e . uvloop==0.24.0
	touch $@

.environments/pools/ready: tests/pools/current.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -r $<
	touch $@

# A test puts one of these in front of the current release, with PYTHONPATH.
.environments/pools/releases/%/ready: | .environments/pools/ready
	.environments/pools/bin/pip install -q --no-deps --target $(@D) \
		$$(echo $* | sed 's/-\([0-9]\)/==\1/')
	touch $@

.environments/described/%/ready: | $(READY)
	$(BIN)/pip install -q --no-compile --no-warn-conflicts --upgrade --target $(@D) $$(echo $* | sed 's/-\([0-9]\)/==\1/')
	touch $@

.environments/matrix/%: override PYTHON = $(MATRIX_PYTHON)

.environments/matrix/full-ray-%/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q "ray[default,data,serve]==$*"
	touch $@

# An environment named PACKAGE-VERSION holds that upstream release and nothing of ours.
.environments/%/ready:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q $$(echo $(notdir $*) | sed 's/-\([0-9]\)/==\1/')
	touch $@

# mypy and import-linter look for packages on disk, under the names that they install as.
build/links: Makefile
	mkdir -p $@/schedref
	for package in $(PACKAGES); do ln -sfn ../../../$$package $@/schedref/$${package##*/}; done
	touch $@
