PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test test-quick test-slow lint

demo: .venv/installed-train
	test -e demo/liver/params.yaml || $(BIN)/lesionboard init demo/liver
	$(BIN)/lesionboard run demo/liver
	$(BIN)/lesionboard predict demo/liver demo/liver/data/simulated/images/simulated-0001-0.png \
		--out demo/answer.csv --masks demo/found
	@echo 'From one image alone:' && cat demo/answer.csv

test: lint test-quick

# The tests start hundreds of processes, which may not be allowed to write bytecode.
test-quick: .venv/installed-dev
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed-%: pyproject.toml constraints.txt
	test -e $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
