PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(abspath $(VENV))/tools/bin:$(PATH)
BIN = $(VENV)/bin

.PHONY: demo test lint bench fuzz fixtures schemas picture clean

demo: $(VENV)/.installed
	$(BIN)/selbuild merge fixtures/models -o build/demo/selection.yaml
	$(BIN)/selbuild emit build/demo/selection.yaml --target executorch -o build/demo/executorch
	$(BIN)/selbuild emit fixtures/selectors --target pytorch -o build/demo/pytorch/ATen
	$(BIN)/selbuild inspect fixtures/models

test: $(VENV)/.references
	sh tests/install_tools.sh "$(abspath $(VENV))/tools"
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.references
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.references
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/backward_share.py

SECONDS ?= 120
fuzz: $(VENV)/.references
	$(BIN)/python tests/fuzz.py --seconds $(SECONDS)

fixtures: $(VENV)/.references
	$(BIN)/python fixtures/make_fixtures.py
	$(BIN)/python fixtures/make_ptl.py
	$(BIN)/python fixtures/make_torch_builtins.py > selbuild/catalog/torch_builtins.txt

schemas: $(VENV)/.installed
	$(BIN)/python fixtures/make_schemas.py

picture: $(VENV)/.installed
	$(BIN)/python docs/make_picture.py

clean:
	rm -rf build dist "$(VENV)"

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q selbuild
	touch $@

# torch and executorch, which the tests compare against.
$(VENV)/.references: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@
