PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-logic test-real lint models

demo: .venv/fetched
	rm -rf .demo
	$(BIN)/framelore replay examples/sample.mp4 --data .demo --questions examples/questions.jsonl

# With -j2 the first half runs while the models are fetched.
test: test-logic test-real

test-logic: .venv/installed
	$(BIN)/pytest -m "not real"

test-real: .venv/fetched
	$(BIN)/pytest -m real --durations=10

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

models: .venv/fetched

.venv/fetched: .venv/installed config/models.py models/network.py
	$(BIN)/framelore models
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --upgrade pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
