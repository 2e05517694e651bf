PYTHON ?= python3
# DVC takes each stage's `python` from PATH.
IN_VENV = PATH="$$PWD/.venv/bin:$$PATH"

.PHONY: repro check-results test test-unit lint

repro: .venv/installed
	$(IN_VENV) dvc repro --force

# `dvc status` cannot judge a fresh clone, whose cache is empty. A rebuild can: it rewrites
# dvc.lock if that is stale, and any committed result that the code no longer gives.
RESULTS = dvc.lock data/summary metrics plots report
check-results: repro
	@if [ -n "$$(git status --porcelain -- $(RESULTS))" ]; then \
		git status --short -- $(RESULTS); \
		echo "These results are stale. Run 'make repro' and commit them." >&2; \
		exit 1; \
	fi

# The workers take whole files, in the order that tests/conftest.py sets.
test: .venv/installed-dev
	$(IN_VENV) pytest -n 2 --dist loadfile --no-loadscope-reorder

test-unit: .venv/installed-dev
	$(IN_VENV) pytest -n 2 --dist worksteal -m "not slow"

lint: .venv/installed-dev
	$(IN_VENV) ruff check .
	$(IN_VENV) ruff format --check .
	$(IN_VENV) mypy
	$(IN_VENV) lint-imports --no-cache

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(IN_VENV) python -m pip install --quiet -r requirements.txt
	$(IN_VENV) python -m pip install --quiet --no-deps --editable .
	touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(IN_VENV) python -m pip install --quiet -r requirements-dev.txt
	touch $@
