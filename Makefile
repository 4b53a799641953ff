PYTHON ?= python3
VENV ?= .venv
LABEL_VENV ?= .venv-label
# MONAI Label needs numpy 1.26, which no later Python has.
LABEL_PYTHON ?= $(firstword $(foreach each,python3.12 python3.11,$(shell $(each) -c 'print("$(each)")' 2>/dev/null)))
# This release has no build for Python 3.15, where the latest that MONAI can use is taken.
TORCH ?= 'torch==2.13.0; python_version < "3.15"'
INSTALL ?= pip install --quiet
# One thread for each of the processes that share the tests.
PYTEST = OMP_NUM_THREADS=1 $(VENV)/bin/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-slow test-rare lint bundle label test-label

demo: $(VENV)/installed
	$(VENV)/bin/mastiseg demo

test: $(VENV)/installed-dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/installed-dev
	$(PYTEST) -m "slow and not rare"

test-rare: $(VENV)/installed-dev
	$(PYTEST) -m rare

lint: $(VENV)/installed-dev node_modules/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	npm run --silent lint

bundle: $(VENV)/installed
	$(VENV)/bin/mastiseg bundle --output dist

label: $(LABEL_VENV)/installed
	$(LABEL_VENV)/bin/mastiseg label "$(or $(STUDIES),$(error give the folder of scans: make label STUDIES=folder))" $(if $(PORT),--port $(PORT))

# MONAI Label's environment has numpy 1.26 and pydicom 2, so TESTS=tests runs the whole suite on those.
test-label: $(LABEL_VENV)/installed
	$(LABEL_VENV)/bin/$(INSTALL) pytest python-gdcm simpleitk
	$(LABEL_VENV)/bin/$(INSTALL) --no-deps --upgrade --target $(LABEL_VENV)/deploy monai-deploy-app-sdk==4.0.0
	OMP_NUM_THREADS=1 $(LABEL_VENV)/bin/pytest $(or $(TESTS),tests/interfaces/hosts)

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/$(INSTALL) $(TORCH)
	$(VENV)/bin/$(INSTALL) --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(VENV)/bin/$(INSTALL) --editable ".[dev]"
	touch $@

node_modules/installed: package.json
	npm install --no-package-lock --no-audit --no-fund
	touch $@

$(LABEL_VENV)/installed: pyproject.toml requirements/label.txt
	$(or $(LABEL_PYTHON),$(error MONAI Label needs Python 3.11 or 3.12; name one with LABEL_PYTHON=)) -m venv $(LABEL_VENV)
	$(LABEL_VENV)/bin/$(INSTALL) $(TORCH)
	$(LABEL_VENV)/bin/$(INSTALL) --requirement requirements/label.txt --editable .
	$(LABEL_VENV)/bin/$(INSTALL) --no-deps monailabel==0.8.5
	touch $@
