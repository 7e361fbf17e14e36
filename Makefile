# Every target sets up what it needs in .venv. Choose the Python with: make demo PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin
REAL := .venv-frameworks
COURSE_SIDE := $(addprefix tests/padgrade/,authoring cli course formats lms marks modules plugin publish reports submission workflow)
# Where this is set, every process that the tests start would compile padlib again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo lab site test test-slow test-windows lint notebooks recordings benchmarks

demo: .venv/.installed
	@$(BIN)/padgrade demo

lab: .venv/.installed
	$(BIN)/padgrade learn

site: .venv/.installed-site
	$(BIN)/padgrade site padlib-site
	$(BIN)/python -m http.server --bind 127.0.0.1 --directory padlib-site

test: .venv/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m "not slow"

test-slow: .venv/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile -m slow

# Dask waits for Windows' clock to stand still between two ticks, and Wine's never does.
test-windows:
	rm -rf .venv-windows/demo
	.ci/windows padgrade demo .venv-windows/demo
	.ci/windows pytest -m "not slow" -k "not test_no_cluster" $(COURSE_SIDE)

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

notebooks: .venv/.installed-dev
	$(BIN)/python -m padcourse.building.messages
	$(BIN)/python -m padcourse.building.lessons

recordings: $(REAL)/.installed
	$(REAL)/bin/python -m recorder
	TF_ENABLE_ONEDNN_OPTS=0 $(REAL)/bin/pytest tests/real_frameworks/*.py

benchmarks: .venv/.installed-tensors $(REAL)/.installed
	$(BIN)/python benchmarks/notebook_speed.py
	$(BIN)/python benchmarks/grading.py
	$(BIN)/python benchmarks/sandboxes.py
	$(BIN)/python benchmarks/modules.py
	$(REAL)/bin/python benchmarks/operations.py
	$(REAL)/bin/python benchmarks/inspecting.py
	$(BIN)/python benchmarks/browser_speed.py
	$(BIN)/python benchmarks/personal_rules.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/screen_speed.py
	$(BIN)/python benchmarks/platforms.py
	$(BIN)/python benchmarks/mutants.py
	$(BIN)/python benchmarks/diagnosis.py

$(REAL)/.installed: pyproject.toml
	$(PYTHON) -m venv $(REAL)
	$(REAL)/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[dev,frameworks]'
	touch $@

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "padlib needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12")'
	@echo "Installing padlib in .venv, once."
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[wasm]'
	@touch $@

.venv/.installed-site: .venv/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[site]'
	touch $@

.venv/.installed-tensors: .venv/.installed-dev
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[tensors]'
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
