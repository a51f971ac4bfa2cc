PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(abspath $(VENV))/tools/bin:$(PATH)
BIN = $(VENV)/bin
CONDA ?= $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))

.PHONY: demo test test-conda lint bench fuzz fixtures schemas picture clean

demo: $(VENV)/.installed
	$(BIN)/selbuild merge fixtures/models -o build/demo/selection.yaml
	$(BIN)/selbuild emit build/demo/selection.yaml --target executorch -o build/demo/executorch
	$(BIN)/selbuild emit fixtures/selectors --target pytorch -o build/demo/pytorch/ATen
	$(BIN)/selbuild inspect fixtures/models

test: $(VENV)/.references
	sh tests/install_tools.sh
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m 'not conda'

test-conda: $(VENV)/.references $(VENV)/tools/bin/actionlint
	$(BIN)/pytest -m conda

lint: $(VENV)/.references
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.references
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/binaries.py
	$(BIN)/python benchmarks/backward_share.py

SECONDS ?= 120
fuzz: $(VENV)/.references
	$(BIN)/python tests/fuzz.py --seconds $(SECONDS)

fixtures: $(VENV)/.references
	$(BIN)/python fixtures/make_fixtures.py
	$(BIN)/python fixtures/make_delegated.py
	$(BIN)/python fixtures/make_vulkan.py
	$(BIN)/python fixtures/make_ptl.py
	$(BIN)/python fixtures/make_torch_builtins.py > selbuild/catalog/torch_builtins.txt

schemas: $(VENV)/.installed
	$(BIN)/python fixtures/make_schemas.py

picture: $(VENV)/.installed
	$(BIN)/python docs/make_picture.py

clean:
	rm -rf build dist "$(VENV)"

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -c 'import ensurepip' 2>/dev/null || sh tests/install_tools.sh python3-venv
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q selbuild
	touch $@

# torch and executorch, which the tests compare against.
$(VENV)/.references: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@

# What apt does not have: actionlint, and the lowest supported Python.
$(VENV)/tools/bin/actionlint: | $(VENV)/.installed
	$(or $(CONDA),$(error This needs micromamba, mamba or conda)) create --yes --quiet \
	  --prefix "$(abspath $(VENV))/tools" --override-channels -c conda-forge actionlint python=3.10
