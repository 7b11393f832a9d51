# make demo   train a model          make lint    check formatting, types and layers
# make test   run all the tests      make format  rewrite the formatting
# make docs   build the manual
PYTHON ?= python3
VENV ?= .venv
BUILD := build/dev
PEERS ?= build/peers
RECORDS ?= build/records
# One GPU architecture, where a wheel has several. It matters only where nvcc is found.
CUDAARCHS ?= $(shell nvidia-smi -L >/dev/null 2>&1 && echo native || echo 90)
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
# Python compiles the few modules that are used, once, sooner than pip compiles them all.
unexport PYTHONDONTWRITEBYTECODE
# Ninja cannot use the job server of a make before 4.4.
unexport MAKEFLAGS

CPP = $(shell find include src bindings tests examples -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')
GOOGLETEST := $(abspath build/googletest/usr/src/googletest)

.PHONY: demo test test-cuda-shim test-stand-in-gpu test-libtorch test-differential docs build googletest
.PHONY: record-dgl compare-with-dgl dgl-peer lint tidy-core lint-rest format clean

demo: build
	$(BIN)/edgewise train

test: TESTS = -Ccmake.define.EDGEWISE_TESTS=ON \
  -Ccmake.define.FETCHCONTENT_SOURCE_DIR_GOOGLETEST=$$(test ! -d $(GOOGLETEST) || echo $(GOOGLETEST))
test: googletest build
	$(BIN)/ctest --test-dir $(BUILD) --output-on-failure
	OMP_WAIT_POLICY=passive $(BIN)/pytest -q -n 2 --dist loadfile

# The CUDA kernels' source on the CPU. It needs GoogleTest from the system.
test-cuda-shim: build
	tests/cuda_shim/run

# The Python side's GPU branches, on a stand-in for the device.
test-stand-in-gpu: build
	EDGEWISE_TEST_GPU=stand-in OMP_NUM_THREADS=1 $(BIN)/pytest -q tests/gpu tests/kernels/test_op_table.py

# The C++ front end and its example, against the installed package.
test-libtorch: build
	tests/libtorch/run

# The same programs under the original DGL and under Edgewise.
test-differential: build dgl-peer
	differential/run $(PEERS)

# Its two halves. Recording needs no build, and so can run beside one.
record-dgl: dgl-peer
	differential/run --record $(RECORDS) $(PEERS)

compare-with-dgl: build
	differential/run --compare $(RECORDS)

dgl-peer:
	benchmarks/make-peers $(PEERS) dgl

build: $(VENV)/.installed
	$(BIN)/pip install --quiet --no-build-isolation --editable . -Cbuild-dir=$(BUILD) \
	  -Ccmake.define.CMAKE_CUDA_ARCHITECTURES='$(CUDAARCHS)' $(or $(TESTS),-Ccmake.define.EDGEWISE_TESTS=OFF)
	$(BIN)/pip install --quiet --no-deps ./packaging/dgl

# Enough for tidy-core, which can then run while the rest is installed.
$(VENV)/.tools: requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --upgrade 'pip>=23.1' --constraint $< clang-tidy nanobind
	touch $@

# ogb brings `outdated`, with which each import of it would ask PyPI for its latest version.
$(VENV)/.installed: $(VENV)/.tools
	$(BIN)/pip install --quiet --no-compile --requirement requirements-dev.txt
	$(BIN)/pip uninstall --quiet --yes outdated
	touch $@

# The system's copy, else Debian's source package unpacked here. CMake's last resort is GitHub.
googletest:
	@test -d $(GOOGLETEST) || echo '#include <gtest/gtest.h>' | $(CXX) -x c++ -std=c++20 -E - >/dev/null 2>&1 || \
	  (mkdir -p build/googletest && cd build/googletest && \
	   (apt-get download googletest || (apt-get update && apt-get download googletest)) && \
	   dpkg --extract googletest_*.deb .) || echo "Debian's GoogleTest is not to be had."

lint: tidy-core lint-rest

tidy-core: $(VENV)/.tools
	scripts/clang-tidy

# mypy reads the types of the packages that the build installs.
lint-rest: build
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	scripts/check-docstrings
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	tests/libtorch/clang-tidy

# The manual and the API reference, in build/site. A broken link or formula fails it.
docs: build
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site

format: $(VENV)/.installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CPP)

clean:
	rm -rf build
