PYTHON ?= python3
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

test-gpu: $(READY)
	$(BIN)/python -m pytest tests/test_devices.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
