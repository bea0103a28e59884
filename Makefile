PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test quick test-bounds test-opengl lint lint-js docs

run: .venv/installed
	$(BIN)/lodviz $(ARGS)

test: .venv/installed-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

quick: .venv/installed-test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile -m "not (browser or emulated or gpu or slow)" $(ARGS)

test-bounds: .venv/installed-test
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.venv/numba-bounds $(BIN)/python -m pytest tests/kernels/ops/conformance tests/kernels/backends/cpu/test_sequence_kernels.py

# Without a Vulkan driver wgpu takes the OpenGL adapter, whose compiler treats NaN differently.
test-opengl: .venv/installed-test
	WGPU_BACKEND_TYPE=OpenGL $(BIN)/python -m pytest -q -m "webgpu and not slow" tests/kernels/ops/conformance tests/kernels/backends/webgpu

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python docs/make_api.py > docs/api.md

# The only target that needs Node.
lint-js: .ci/node_modules
	npm --prefix .ci run --silent lint

.ci/node_modules: .ci/package-lock.json
	npm --prefix .ci ci --no-audit --no-fund
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

.venv/installed-test: .venv/installed
	$(BIN)/python -m pip install -e ".[test]"
	touch $@
