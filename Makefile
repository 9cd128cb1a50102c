PYTHON ?= python3
SHELL := bash
.SHELLFLAGS := -o pipefail -c
BIN := .venv/bin
READY := .venv/.ready

.PHONY: install demo test test-all test-gpu lint

install: $(READY)

# mmengine asks for the desktop build of OpenCV, which needs libGL. Servers often lack that.
$(READY): pyproject.toml setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e '.[dev]'
	$(BIN)/python -c 'import cv2' 2>/dev/null || { \
		$(BIN)/python -m pip uninstall -y opencv-python opencv-python-headless && \
		$(BIN)/python -m pip install opencv-python-headless; }
	touch $@

demo: $(READY)
	$(BIN)/mmvid demo

# One thread for each worker uses the cores better than threads do.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4

test: $(READY)
	$(PYTEST) --dist loadfile -m 'not slow'

test-all: test
	$(PYTEST) --dist worksteal -m slow

# `make test-gpu DEVICE=cpu` tries the same steps without a GPU, on tiny frames.
DEVICE ?= cuda
PEER ?= peer
SPEED_TABLE := work_dirs/speed_$(DEVICE).md
SPEED_ROWS := selsa selsa-infer selsa-training troialign fgfa dff s-selsa ssd ssd-training
SPEED_FLAGS := --device $(DEVICE) $(if $(wildcard $(PEER)/mmtrack),--peer $(PEER))
TRACK_FLAGS := --precision fp16 --random-weights 1500
ifeq ($(DEVICE),cpu)
SPEED_FLAGS += --small --repeats 1
TRACK_FLAGS := --precision int8 --random-weights 10
test-gpu: export CUDA_VISIBLE_DEVICES :=
endif

test-gpu: $(READY)
	$(BIN)/python -c 'import torch; torch.ones(1, device="$(DEVICE)")'
	HF_HUB_OFFLINE=1 $(BIN)/python -m pytest tests/test_devices.py tests/test_models_on_device.py
	mkdir -p $(dir $(SPEED_TABLE))
	$(BIN)/python benchmarks/speed.py $(SPEED_FLAGS) --only $(SPEED_ROWS) | tee $(SPEED_TABLE)
	$(BIN)/python benchmarks/headline.py --device $(DEVICE) $(TRACK_FLAGS) | tee -a $(SPEED_TABLE)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
