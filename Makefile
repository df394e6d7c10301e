PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: setup demo test lint pytest tasks docs benchmark check-device

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt lm_eval_stance.pth
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/lm_eval --model hf --model_args pretrained=google/flan-t5-base \
		--tasks stance_demo_context_analyze

test: $(INSTALLED)
	$(MAKE) --jobs 2 lint pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

check-device: $(INSTALLED)
	$(BIN)/python -m tests.check_device

tasks: $(INSTALLED)
	$(BIN)/python tasks/generate.py

docs: $(INSTALLED)
	$(BIN)/python docs/write_reference.py

benchmark: $(INSTALLED)
	$(BIN)/pip install --quiet --no-binary llama-cpp-python llama-cpp-python  # built for this CPU
	$(BIN)/pip install --quiet onnx onnxruntime openvino nncf
	$(BIN)/python benchmarks/encoder_speed.py
	$(BIN)/python benchmarks/speed.py
