PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
# On Linux, torch comes with gigabytes of CUDA. For the CPU build:
# make demo TORCH_INDEX=https://download.pytorch.org/whl/cpu
TORCH_INDEX ?=
BIN := $(VENV)/bin

export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test lint

demo: $(VENV)/.train
	$(BIN)/fewrisk demo

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# One marker for each extra that has been installed.
$(VENV)/.%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
ifdef TORCH_INDEX
	$(BIN)/pip install torch --index-url '$(TORCH_INDEX)'
else
	@echo 'On Linux, torch can bring 3 GB of CUDA; the README shows how to leave that out.'
endif
	$(BIN)/pip install --editable '.[$*]'
	touch $@
