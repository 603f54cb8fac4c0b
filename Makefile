# Every target sets up what it needs in .venv. Only Python 3.11 or later and make are required.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal
DRAWS ?= 10
ONE_IN ?= 1

.PHONY: demo test test-long test-decoder test-models test-applications test-pytorch lint bench bench-language bench-pytorch gpu-kit runtime
.PRECIOUS: .venv/.has-%

demo: .venv/.has-demo
	$(BIN)/python examples/demo.py

test: lint
	$(PYTEST) -m 'not (long or exported_decoder or reference_models or applications)'

# What `make test` leaves out, with DRAWS times the random inputs, and one in ONE_IN of each test's cases.
test-long: .venv/.has-test
	LOOPWEAVE_DRAWS=$(DRAWS) $(PYTEST) --one-in $(ONE_IN) -m 'long and not (exported_decoder or reference_models or applications)'

# Exporting models needs PyTorch, which gets its own environment.
test-decoder: .venv/.has-test .venv/export/.ready
	.venv/export/bin/python benchmarks/make_models.py distilgpt2-cache
	$(BIN)/pytest -m exported_decoder

# The reference models take 2.7 GB.
test-models: .venv/.has-test .venv/export/.ready
	.venv/export/bin/python benchmarks/make_models.py
	$(BIN)/pytest -m 'exported_decoder or reference_models'

# Libraries that use ONNX Runtime, with loopweave in its place. They get their own environment.
test-applications: .venv/.has-test .venv/applications/.ready
	$(BIN)/pytest -m applications

# The back end for torch.compile, with one in ONE_IN of the architectures and of PyTorch's own samples.
test-pytorch: .venv/export/.tests
	LOOPWEAVE_ONE_IN=$(ONE_IN) .venv/export/bin/pytest --numprocesses auto --maxprocesses 8 --dist worksteal --confcutdir tests/pytorch tests/pytorch

lint: .venv/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The runtime's C, as the LLVM IR that is checked in.
runtime: .venv/.has-test
	$(BIN)/python tools/build_runtime.py

bench: .venv/.has-bench .venv/export/.ready
	.venv/export/bin/python benchmarks/make_models.py
	.venv/export/bin/python benchmarks/make_models.py --batch 8 minilm bert-base gpt2 vit-base resnet50 mobilenet-v2
	.venv/export/bin/python benchmarks/make_shipped_models.py
	$(BIN)/python benchmarks/run.py --plot docs/latency.svg
	$(BIN)/python benchmarks/shipped.py
	$(BIN)/python benchmarks/variations.py
	$(BIN)/python benchmarks/converted.py
	$(BIN)/python benchmarks/saved.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/concurrency.py
	$(BIN)/python benchmarks/python_kernels.py
	$(BIN)/python benchmarks/trees.py

# llama.cpp is built from source, for this processor.
bench-language: .venv/.has-bench .venv/export/.ready
	.venv/export/bin/python -m pip install --quiet onnxruntime-genai gguf
	.venv/export/bin/python benchmarks/make_language_models.py
	$(BIN)/python -m pip install --quiet onnxruntime-genai --no-binary llama-cpp-python llama-cpp-python
	$(BIN)/python benchmarks/language_models.py --quality
	$(BIN)/python benchmarks/language_models.py --prompt 4096 --rounds 1

bench-pytorch: .venv/export/.tests
	.venv/export/bin/python benchmarks/pytorch.py

# A folder that tests and times the target "cuda" on a machine with no network. KIT_PYTHON is that machine's version.
gpu-kit: | $(BIN)/python
	$(BIN)/python tools/make_gpu_kit.py build/gpu-kit $(if $(KIT_PYTHON),--python $(KIT_PYTHON))

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@

.venv/applications/.ready: tests/applications/requirements.txt pyproject.toml | $(BIN)/python
	$(PYTHON) -m venv .venv/applications
	.venv/applications/bin/python -m pip install --quiet --requirement $< --editable .
	touch $@

.venv/export/.ready: | $(BIN)/python
	$(PYTHON) -m venv .venv/export
	.venv/export/bin/python -m pip install --quiet torch==2.13.0 transformers onnx onnxscript pillow
	touch $@

# torchvision would bring another build of PyTorch with it, and stops transformers from loading if it is on the path.
.venv/export/.tests: pyproject.toml .venv/export/.ready
	.venv/export/bin/python -m pip install --quiet --editable . pytest pytest-xdist expecttest nvidia-cuda-runtime-cu12
	.venv/export/bin/python -m pip install --quiet --no-deps --upgrade --target .venv/export/vision torchvision==0.28.0
	touch $@
