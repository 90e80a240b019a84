PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint models

demo: models
	rm -rf .demo
	$(BIN)/framelore replay examples/sample.mp4 --data .demo --questions examples/questions.jsonl

test: models
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

models: .venv/installed
	$(BIN)/framelore models

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --upgrade pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
