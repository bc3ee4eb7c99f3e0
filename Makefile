PYTHON ?= python3
VENV ?= .venv
CONSTRAINTS ?= constraints.txt
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint $(CONSTRAINTS) --editable

.PHONY: test test-quick demo lint docs test-gpu test-lowest test-installs

# Each worker gets one thread, so that they do not fight over the cores.
test: $(VENV)/dev-installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

test-quick: $(VENV)/dev-installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal -m "not slow"

demo: $(VENV)/installed
	$(BIN)/python -m benchmarks.demo $(if $(TRAIN),--train "$(TRAIN)") $(if $(TEST),--test $(TEST))

lint: $(VENV)/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/dev-installed
	$(BIN)/sphinx-build --fail-on-warning --quiet docs docs/_build

# Downloads no model and no data. To use an environment of your own: make test-gpu GPU_PYTHON=python
GPU_PYTHON ?= $(BIN)/python
test-gpu: export HF_HUB_OFFLINE = 1
test-gpu: $(if $(filter $(BIN)/python,$(GPU_PYTHON)),$(VENV)/dev-installed)
	$(GPU_PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch finds no CUDA GPU.')"
	$(GPU_PYTHON) -m pytest tests/neural/test_cuda.py
	rm -rf build/gpu/speed
	$(GPU_PYTHON) -m benchmarks speed --preset gpu --device cuda --output build/gpu

test-lowest:
	$(MAKE) test VENV=build/venv-lowest CONSTRAINTS=constraints-lowest.txt

test-installs:
	PYTHON=$(PYTHON) bash tests/installs.sh

# The pip that Python 3.11 brings takes three times as long to resolve the dependencies.
$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$@ -m pip install --quiet "pip>=26,<27"

$(VENV)/installed: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) ".[excel]"
	touch $@

$(VENV)/dev-installed: pyproject.toml $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ $(VENV)/installed
