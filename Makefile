PYTHON ?= python3
BIN := .venv/bin

.PHONY: fuzz test lint

fuzz: .venv/cpu.installed
	$(BIN)/kerneldiff fuzz --for 60s

test: .venv/dev.installed
	$(BIN)/pytest -n auto

# mypy cannot follow the map from folders to packages, so it checks an installed copy.
lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(BIN)/pip install --quiet --no-deps --target build/installed .
	cd build/installed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --strict -p kerneldiff

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[cpu,$*]'
	touch $@
