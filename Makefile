# A thin cover over scripts/bootstrap and the CMake preset.

BIN := .venv/bin
BUILD := $(BIN)/cmake --build --preset default
SOURCES = $(shell git ls-files -co --exclude-standard '*.c' '*.cpp' '*.h')
# What builds and runs the tests' programs for other platforms.
EMULATORS := gcc-arm-none-eabi gcc-mingw-w64-x86-64-win32 gcc-riscv64-unknown-elf nodejs \
             qemu-system-arm qemu-system-misc wine wine64
export PYTHONPATH := $(CURDIR)/build/python
# ONNX Runtime would otherwise send usage statistics.
export ORT_DISABLE_TELEMETRY := 1

.PHONY: build demo examples docs configure product lint format fuzz gpu-pack gpu-rehearse wheels \
        test test-models test-package test-platforms test-cuda test-random bench bench-training bench-language \
        bench-matmul bench-sweep bench-footprint bench-growth bench-accuracy bench-quantized \
        bench-generation bench-operators bench-platforms bench-scaling bench-trees

build: configure
	$(BUILD)

demo: product
	mkdir -p build/demo
	build/bin/dlc examples/digits/digits.onnx -o build/demo/digits.o
	clang-22 -Ibuild/demo examples/digits/classify.c build/demo/digits.o -lm -o build/demo/classify
	build/demo/classify examples/digits/sample.pgm

examples: product
	@scripts/bootstrap dataset-fashion-mnist dict-gcide espeak-ng wordnet-base
	python=$$($(BIN)/python benchmarks/suite.py) && \
	  $$python -m pip install --quiet -r examples/requirements.txt && examples/run $$python $(ARGS)

test: lint
	@scripts/bootstrap $(EMULATORS)
	$(BUILD) --target check-lit
	$(BIN)/ctest --test-dir build --parallel --output-on-failure --no-tests=error
	$(BIN)/pytest -q --numprocesses auto

lint: build
	@clang-format-22 --dry-run --Werror $(wildcard $(SOURCES))
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python scripts/tidy.py build $(ARGS)

format:
	@scripts/bootstrap
	@clang-format-22 -i $(wildcard $(SOURCES))
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: build
	$(BIN)/python scripts/operators.py > docs/operators.md
	cp build/reference/*.md docs/reference

# These pass ARGS on, as in: make bench ARGS="--models resnet50 --threads 1"
test-models: product
	$(BIN)/pytest benchmarks/test_*.py $(ARGS)

test-package: product
	$(BIN)/pytest -s scripts/test_package.py $(ARGS)

test-platforms: product
	@scripts/bootstrap $(EMULATORS) chromium python/tests/requirements-platforms.txt
	$(BIN)/pytest -q --numprocesses auto --stride=10 python/tests/test_platform*.py \
	  python/tests/platform_checks.py $(ARGS)

test-cuda: build
	$(BIN)/pytest -q --numprocesses auto --cuda=all $(ARGS)

# In batches, since LLVM gets slower with each file that a process has written.
test-random: export LD_LIBRARY_PATH := $(CURDIR)/build/test/libcuda
test-random: CHECK = build/bin/dlc-check --one-way --random-schedules=1 $(ARGS)
test-random: build
	seq 0 1000 19000 | xargs -P$$(nproc) -I{} $(CHECK) --random-graphs=1000 --seed={}
	$(CHECK) --random-graphs=1000 --gpu=sm_80
	$(CHECK) --random-graphs=1000 --gradients
	$(BIN)/pytest -q --numprocesses auto --graphs 1000 python/tests/test_onnx_random.py \
	  python/tests/test_onnx_variants.py python/tests/test_mutations.py

fuzz: product
	$(BIN)/python scripts/fuzz.py $(ARGS)

# One wheel of the compiler, and one of the runtime for each of PYTHONS.
PYTHONS := $(BIN)/python
wheels:
	@scripts/bootstrap scripts/requirements-wheels.txt
	rm -rf build/wheels
	DLC_SEPARATE_RUNTIME=1 $(BIN)/pip wheel --quiet --no-deps --wheel-dir=build/wheels .
	for python in $(PYTHONS); do \
	  $$python -m pip wheel --quiet --no-deps --wheel-dir=build/wheels ./python || exit; done
	PATH=$(BIN):$$PATH auditwheel repair --wheel-dir=$(or $(DIST),dist) build/wheels/*.whl

gpu-pack: product
	PYTHONPATH=$$PYTHONPATH:benchmarks:scripts $(BIN)/python benchmarks/gpu/pack.py $(ARGS)

gpu-rehearse: build
	tar -xf build/gpu-check.tar.xz -C build
	LD_LIBRARY_PATH=build/test/libcuda $$($(BIN)/python benchmarks/suite.py) \
	  build/gpu-check/check.py --rehearse $(or $(ARGS),verdict)

bench: product
	@scripts/bootstrap benchmarks/requirements.txt
	$(BIN)/python benchmarks/race.py $(ARGS)
	$(if $(ARGS),,$(MAKE) bench-quantized bench-generation bench-training bench-language)

bench-quantized: RACE = $(BIN)/python benchmarks/race.py --peers onnxruntime openvino $(ARGS)
bench-quantized: product
	@scripts/bootstrap benchmarks/requirements.txt
	$(RACE) --models quantized
	$(RACE) --models others-quantized
	$(RACE) --models resnet50 bert vit minilm --bf16
	$(BIN)/python benchmarks/quantized.py

bench-operators: product
	PYTHONPATH=$$PYTHONPATH:benchmarks $(BIN)/python benchmarks/operators/compare.py $(ARGS)

bench-scaling: product
	PYTHONPATH=$$PYTHONPATH:benchmarks $(BIN)/python benchmarks/operators/scaling.py $(ARGS)

bench-platforms: product
	@scripts/bootstrap $(EMULATORS)
	PYTHONPATH=$$PYTHONPATH:python/tests $(BIN)/python benchmarks/platforms.py $(ARGS)

bench-trees: product
	@scripts/bootstrap benchmarks/requirements-trees.txt
	$(BIN)/python benchmarks/trees.py $(ARGS)

bench-generation: product
	$$($(BIN)/python benchmarks/decoders.py) benchmarks/generation.py $(ARGS)

bench-training bench-language: bench-%: product
	PYTHONPATH=$$PYTHONPATH:benchmarks $$($(BIN)/python benchmarks/suite.py) \
	  benchmarks/$*.py $(ARGS)

bench-matmul bench-sweep bench-footprint bench-growth bench-accuracy: bench-%: product
	$(BIN)/python benchmarks/$*.py $(ARGS)

product: configure
	$(BUILD) --target dlc _native

configure:
	@scripts/bootstrap
	@test -f build/build.ninja || $(BIN)/cmake --preset default
