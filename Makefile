PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint format

demo: $(VENV)/.installed
	$(BIN)/octaflow demo --out demo

test: $(VENV)/.developing
	$(BIN)/python -m pytest -q -n 2 --dist loadfile

# mypy cannot follow the package's extended path, so it checks a copy laid out as the wheel is.
lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -Rp octaflow_jax build/typed/ && cp -Rp datasets launch build/typed/octaflow_jax/
	cd build/typed && "$(abspath $(BIN))/mypy" --config-file ../../pyproject.toml -p octaflow_jax

format: $(VENV)/.developing
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .

$(VENV)/.installed: setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@
