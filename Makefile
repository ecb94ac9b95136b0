# The everyday commands. They need Rust, a C++ compiler and Python, and fetch the other tools
# from PyPI into .tools/.

PYTHON ?= python3
BUILD ?= build
# What `make demo` counts. Naming the tracked files keeps build output out of it.
FILES ?= $(or $(shell git ls-files 2>/dev/null),$(filter-out build target,$(wildcard *)))
# For example: make test CTEST_ARGS='-R cpp.batcher'
CTEST_ARGS ?=
BENCH_ARGS ?=
# What `make test-pythons` runs on: the oldest supported version, and one without a GIL.
PYTHONS ?= 3.10 3.14t

TOOLS := .tools
export PATH := $(CURDIR)/$(TOOLS)/bin:$(PATH)

CARGO_DIR := $(abspath $(BUILD))/cargo
CONFIGURE := cmake -S . -G Ninja --log-level=WARNING -Wno-unused-cli -DACTORRT_BUILD_PYTHON=ON \
	-DACTORRT_CARGO_TARGET_DIR="$(CARGO_DIR)" -DPython3_EXECUTABLE="$(CURDIR)/$(TOOLS)/bin/python"
CTEST := ctest --output-on-failure --no-tests=error
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check \
	--constraint requirements-tools.txt
PYTEST := pytest pytest-timeout
CLIPPY := PYO3_NO_PYTHON=1 PYO3_BUILD_EXTENSION_MODULE=1 cargo clippy --all-targets --locked
REGENERATE := ACTORRT_WRITE_HEADER=1 cargo test --locked --target-dir "$(CARGO_DIR)"

sources = $(shell find $(wildcard bench bindings docs examples include tests) \
	-name target -prune -o -name '$(1)' -print)
C_SOURCES = $(filter-out include/actorrt.h,$(call sources,*.[ch]) $(call sources,*.[ch]pp))
TYPED_PYTHON = $(filter-out tests/%,$(call sources,*.py) $(call sources,*.pyi))
# The binding and the benchmarks are projects of their own, to keep their dependencies apart.
MANIFESTS = Cargo.toml bindings/python/Cargo.toml $(filter bench/%,$(call sources,Cargo.toml))

.PHONY: build demo test test-pythons bench lint lint-rust lint-cpp lint-python format header clean
.NOTPARALLEL:

build: $(BUILD)/dev/build.ninja
	cmake --build $(BUILD)/dev

demo: $(BUILD)/dev/build.ninja
	cmake --build $(BUILD)/dev --target word_count
	@$(BUILD)/dev/examples/word_count $(FILES)

test: build $(TOOLS)/test.stamp
	$(CTEST) --test-dir $(BUILD)/dev $(CTEST_ARGS)

test-pythons: $(PYTHONS:%=test-python-%)

test-python-%: $(TOOLS)/python-%/ready $(TOOLS)/build.stamp $(TOOLS)/test.stamp
	$(CONFIGURE) -B $(BUILD)/python-$* -DCMAKE_BUILD_TYPE=RelWithDebInfo \
		-DPython3_EXECUTABLE="$(abspath $(<D))/bin/python"
	cmake --build $(BUILD)/python-$* --target binding_tests
	$(CTEST) --test-dir $(BUILD)/python-$* -L each-python $(CTEST_ARGS)

bench: $(TOOLS)/build.stamp $(TOOLS)/bench.stamp
	$(CONFIGURE) -B $(BUILD)/release -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF \
		-DACTORRT_BUILD_BENCHMARKS=ON
	cmake --build $(BUILD)/release
	PYTHONPATH="$(abspath $(BUILD))/release/python" \
		python bench/run.py --build-dir $(BUILD)/release $(BENCH_ARGS)

lint: lint-rust lint-cpp lint-python

lint-rust:
	for manifest in $(MANIFESTS); do \
		cargo fmt --manifest-path $$manifest --all --check && \
		$(CLIPPY) --manifest-path $$manifest --workspace --target-dir "$(CARGO_DIR)" \
			-- -D warnings || exit; \
	done
	RUSTFLAGS="--cfg loom" $(CLIPPY) --package actorrt-core --target-dir "$(CARGO_DIR)/loom" \
		-- -D warnings

lint-cpp: $(TOOLS)/build.stamp $(TOOLS)/lint.stamp
	@clang-format --dry-run --Werror $(C_SOURCES)
	$(CONFIGURE) -B $(BUILD)/lint -DCMAKE_BUILD_TYPE=Debug -DACTORRT_BUILD_BENCHMARKS=ON
	run-clang-tidy.py -quiet -p $(BUILD)/lint

lint-python: $(BUILD)/dev/build.ninja $(TOOLS)/lint.stamp $(TOOLS)/bench.stamp
	ruff format --check
	ruff check
	mypy --strict --python-version 3.10 $(TYPED_PYTHON)
	cmake --build $(BUILD)/dev --target actorrt_python
	cd $(BUILD)/dev/python && python -m mypy.stubtest actorrt

format: $(TOOLS)/lint.stamp
	for manifest in $(MANIFESTS); do cargo fmt --manifest-path $$manifest --all || exit; done
	@clang-format -i $(C_SOURCES)
	ruff check --select I --fix
	ruff format

header: $(TOOLS)/test.stamp
	$(REGENERATE) --package actorrt-ffi --test header
	LIBCLANG_PATH="$$(python -c 'import clang.native as n; print(*n.__path__)')" $(REGENERATE) \
		--manifest-path bindings/python/generator/Cargo.toml

clean:
	rm -rf $(BUILD) target

$(BUILD)/dev/build.ninja: Makefile | $(TOOLS)/build.stamp
	$(CONFIGURE) -B $(@D) -DCMAKE_BUILD_TYPE=RelWithDebInfo

$(TOOLS)/build.stamp: PACKAGES := cmake ninja
$(TOOLS)/test.stamp: PACKAGES := auditwheel build libclang patchelf pkgconf $(PYTEST)
$(TOOLS)/bench.stamp: PACKAGES := pykka
$(TOOLS)/lint.stamp: PACKAGES := clang-format clang-tidy mypy ruff
$(TOOLS)/%.stamp: requirements-tools.txt | $(TOOLS)/bin/pip
	$(TOOLS)/bin/python $(PIP_INSTALL) $(PACKAGES)
	@touch $@

$(TOOLS)/bin/pip:
	$(PYTHON) -m venv $(TOOLS)

# Make would otherwise delete these as intermediate files.
.PRECIOUS: $(TOOLS)/python-%/ready $(TOOLS)/python-%/bin/pip

$(TOOLS)/python-%/ready: requirements-tools.txt | $(TOOLS)/python-%/bin/pip
	$(@D)/bin/python $(PIP_INSTALL) $(PYTEST)
	@touch $@

$(TOOLS)/python-%/bin/pip:
	@command -v micromamba >/dev/null || { \
		echo "Python $* comes from conda-forge: install micromamba and put it on PATH." >&2; \
		exit 1; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(TOOLS)/python-$*" \
		--override-channels --channel conda-forge \
		pip $(if $(filter %t,$*),python-freethreading=$(*:t=),python=$*)
