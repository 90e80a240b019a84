PYTHON ?= python3
BIN := .venv/bin
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
INSTALL := $(BIN)/uv pip install --python .venv --constraint constraints.txt
# Compiling every library ahead takes longer than installing them, so the demo compiles only what it imports, once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-logic test-daemon test-core test-page test-streams test-models test-thorough test-lowest test-pythons test-install test-resolve lint models bench-tracking bench-chapters

# The replay fetches the models that it needs.
demo: .venv/runnable
	rm -rf .demo
	$(BIN)/framelore replay examples/sample.mp4 --data .demo --questions examples/questions.jsonl

# Model workers are nice, and starve beside other jobs. So with -j add APART="setsid --wait": Linux shares the cores
# among sessions first.
test: test-streams test-models test-page test-logic

test-logic: test-daemon test-core

test-daemon: .venv/installed
	$(BIN)/pytest -m "not real" --durations=5 tests/daemon

test-core: .venv/installed
	$(BIN)/pytest -m "not real" --durations=5 --ignore tests/daemon

test-page: .venv/installed
	$(BIN)/pytest -m "real and not thorough" --durations=5 tests/daemon/page

test-streams: .venv/installed .venv/fetched
	$(APART) $(BIN)/pytest -m "real and not thorough" --durations=15 tests/daemon --ignore tests/daemon/page

test-models: .venv/installed .venv/fetched
	$(APART) $(BIN)/pytest -m "real and not thorough" --durations=5 --ignore tests/daemon

test-thorough: .venv/installed .venv/fetched
	$(BIN)/pytest -m thorough

test-install: .venv/installed .venv/fetched
	$(APART) .ci/install

# vLLM pins many libraries that framelore uses too.
test-resolve: .venv/installed
	for version in $$(.ci/python-range); do \
	    $(BIN)/uv pip compile -q pyproject.toml --all-extras --python-version $$version | grep '^vllm==' || exit; \
	done

# Downloads the newest libraries, for the oldest and the newest Python.
test-pythons: .venv/installed .venv/fetched
	.ci/pythons

# Downloads the oldest libraries that are allowed. Run it after changing a bound, or using something new of a library.
test-lowest: .venv/installed
	.ci/lowest -m "not real"

# The trackers library asks for opencv-python, which would overwrite the files of our headless build.
bench-tracking: .venv/installed .venv/fetched
	echo opencv-python | $(INSTALL) --group tracking --excludes -
	$(BIN)/python -m bench.tracking $(FOOTAGE)

bench-chapters: .venv/installed .venv/fetched
	$(INSTALL) --group chapters
	$(BIN)/python -m bench.chapters $(FOOTAGE)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry config models ingest memory query daemon

models: .venv/fetched

.venv/fetched: .venv/runnable config/models.py models/runtime/network.py
	$(BIN)/framelore models
	touch $@

.venv/installed: .venv/runnable
	UV_COMPILE_BYTECODE=$${UV_COMPILE_BYTECODE:-true} $(INSTALL) --editable '.[dev]'
	touch $@

# PyTorch's usual build brings 4 GB of CUDA libraries. Where its CPU build is installed first, uv keeps that.
.venv/runnable: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	@test -z "$(TORCH_INDEX)" || test -e /dev/nvidiactl || command -v nvidia-smi >/dev/null || { \
	    echo "Looking for PyTorch's CPU build."; \
	    UV_HTTP_RETRIES=0 UV_HTTP_CONNECT_TIMEOUT=3 \
	        $(INSTALL) --no-deps --default-index "$(TORCH_INDEX)" torch torchvision 2>/dev/null || true; }
	$(INSTALL) --editable .
	touch $@
