# Shortcuts around CMake. Each target first installs the packages that it needs (cmake/packages.sh).

BUILD ?= build
JOBS ?= $(shell nproc)
export CMAKE_GENERATOR ?= Ninja

configure = cmake -S . -B $(BUILD) --log-level=WARNING -DCMAKE_UNITY_BUILD=ON $(CMAKE_FLAGS)
compile = cmake --build $(BUILD) --parallel $(JOBS)

# A Python with PyTorch and safetensors; `make bench ARGS=--install` makes this one.
PYTHON ?= $(or $(GRADUS_PEERS),.cache/peers)/torch/bin/python

.PHONY: run examples test data bench bench-cores bench-wide bench-resources random-programs lint coverage test-aarch64 fuzz package

run:  # the experiments and their report
	@cmake/packages.sh build
	$(configure) -DGRADUS_BUILD_TESTS=OFF
	$(compile) --target gradus_command
	$(BUILD)/bin/gradus reproduce $(ARGS)

examples:  # into build/bin
	@cmake/packages.sh build
	$(configure) -DGRADUS_BUILD_TESTS=OFF
	$(compile) --target examples

test:
	@cmake/packages.sh build test
	$(configure) -DGRADUS_BUILD_TESTS=ON
	$(compile)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --progress --output-on-failure $(ARGS)

data:  # into data/sets, and Fashion-MNIST from Debian
	@cmake/packages.sh data
	cmake -DSOURCES=data/sources.txt -DFOLDER=data/sets -P cmake/download.cmake
	@cmake/packages.sh fashion

bench:  # ARGS=--help lists the filters, and ARGS=--install gets the peers
	@cmake/packages.sh build
	$(configure) -DGRADUS_BUILD_TESTS=OFF
	$(compile) --target bench
	$(BUILD)/bin/bench $(ARGS)

bench-cores:  # the simulated speed-up on 2 to 64 cores, and what caps it; ARGS=--help lists the options
	@cmake/packages.sh build
	$(configure) -DGRADUS_BUILD_TESTS=OFF
	$(compile) --target bench_cores
	$(BUILD)/bin/bench_cores $(ARGS)

bench-wide:  # every op, layer, optimizer, reader and writer beside PyTorch; ARGS=--help lists the options
	@cmake/packages.sh build test
	$(configure) -DGRADUS_BUILD_TESTS=ON
	$(compile) --target time_programs
	$(PYTHON) tests/op_table/benchmark/wide.py $(BUILD)/tests/op_table/time_programs $(ARGS)

bench-resources:  # latency, and the growth of time and memory
	@cmake/packages.sh build
	$(configure)
	$(compile) --target bench_resources
	$(BUILD)/bin/bench_resources $(ARGS)

random-programs:  # 20,000 of them, against PyTorch
	@cmake/packages.sh build test
	$(configure) -DGRADUS_BUILD_TESTS=ON
	$(compile) --target check_programs
	$(PYTHON) tests/op_table/random_programs.py $(BUILD)/tests/op_table/check_programs $(ARGS)

lint:
	.ci/run format tidy

coverage:  # of the library's lines
	.ci/run coverage

test-aarch64:  # the kernels' tests, cross-compiled and run under qemu
	.ci/run aarch64

fuzz:  # libFuzzer on each reader for ten minutes; READERS="npy idx" and SECONDS=60 narrow it
	@cmake/packages.sh build clang
	@# Not a unity build: instrumented files take the place of single ones in the library.
	cmake -S . -B $(BUILD)-fuzz --log-level=WARNING -DGRADUS_BUILD_APPS=OFF -DGRADUS_BUILD_TESTS=OFF
	cmake --build $(BUILD)-fuzz --parallel $(JOBS) --target gradus
	$(MAKE) --jobs $(JOBS) -f tests/fuzz/fuzz.mk BUILD=$(BUILD)-fuzz

package:  # a .deb and a tarball, into build/packages
	@cmake/packages.sh build package mpi
	$(configure) -DGRADUS_BUILD_TESTS=OFF
	$(compile) --target gradus_command gradus_distributed
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/packages
