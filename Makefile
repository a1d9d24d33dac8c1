PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv-oldest

.PHONY: fuzz test oldest lint

fuzz: .venv/cpu.installed
	$(BIN)/kerneldiff fuzz --for 60s

# The tests start dozens of interpreters. Where none may write bytecode, each would compile the package again.
test: .venv/dev.installed
	$(BIN)/python -m compileall -q harness kernels oracles strategies
	$(BIN)/pytest -n auto

# A short run with each requirement at its lower bound.
oldest: $(OLDEST)/installed
	$(OLDEST)/bin/pytest -q -n 2 tests/package/test_first_use.py tests/campaign/test_cluster.py::test_campaign_outlives_a_worker \
		tests/plugin/test_pytest_plugin.py::test_xdist_workers_share_a_seed_and_a_regression_file_and_pass_options_on \
		tests/cli/test_replay.py::test_regression_fails_until_the_kernel_is_fixed_in_a_moved_project \
		tests/findings/test_own_strategies.py tests/strategies/test_declarations.py

# mypy and import-linter cannot follow the map from folders to packages, so they check an installed copy.
lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(BIN)/pip install --quiet --no-deps --target build/installed .
	cd build/installed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --strict -p kerneldiff
	cd build/installed && PYTHONPATH=. ../../$(BIN)/lint-imports --no-cache ../../pyproject.toml

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[cpu,$*]'
	touch $@

# Without isolation, the package is built by the oldest setuptools too.
$(OLDEST)/installed: pyproject.toml .ci/oldest.py
	$(PYTHON) -m venv --clear $(OLDEST)
	$(PYTHON) .ci/oldest.py cpu cluster > $(OLDEST)/requirements.txt
	$(OLDEST)/bin/pip install --quiet --no-compile --requirement $(OLDEST)/requirements.txt
	$(OLDEST)/bin/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
