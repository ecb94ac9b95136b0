# The everyday commands. They need Rust, a C++ compiler and Python, and fetch the other tools
# from PyPI into .tools/.

PYTHON ?= python3
BUILD ?= build
# What `make demo` counts. Naming the tracked files keeps build output out of it.
FILES ?= $(or $(shell git ls-files 2>/dev/null),$(filter-out build target,$(wildcard *)))
# For example: make test CTEST_ARGS='-R cpp.batcher'
CTEST_ARGS ?=
BENCH_ARGS ?=

TOOLS := .tools
export PATH := $(CURDIR)/$(TOOLS)/bin:$(PATH)

CARGO_DIR := $(abspath $(BUILD))/cargo
CONFIGURE := cmake -S . -G Ninja --log-level=WARNING -Wno-unused-cli -DACTORRT_BUILD_PYTHON=ON \
	-DACTORRT_CARGO_TARGET_DIR="$(CARGO_DIR)" -DPython3_EXECUTABLE="$(CURDIR)/$(TOOLS)/bin/python"
CLIPPY := cargo clippy --all-targets --locked
REGENERATE := ACTORRT_WRITE_HEADER=1 cargo test --locked --target-dir "$(CARGO_DIR)"

sources = $(shell find $(wildcard bench bindings docs examples include tests) \
	-name target -prune -o -name '$(1)' -print)
C_SOURCES = $(filter-out include/actorrt.h,$(call sources,*.[ch]) $(call sources,*.[ch]pp))
TYPED_PYTHON = $(filter-out tests/%,$(call sources,*.py))
# The benchmarks' Rust is a project of its own, to keep its dependencies out of the library's.
MANIFESTS = Cargo.toml $(filter bench/%,$(call sources,Cargo.toml))

.PHONY: build demo test bench lint lint-rust lint-cpp lint-python format header clean
.NOTPARALLEL:

build: $(BUILD)/dev/build.ninja
	cmake --build $(BUILD)/dev

demo: $(BUILD)/dev/build.ninja
	cmake --build $(BUILD)/dev --target word_count
	@$(BUILD)/dev/examples/word_count $(FILES)

test: build $(TOOLS)/test.stamp
	ctest --test-dir $(BUILD)/dev --output-on-failure --no-tests=error $(CTEST_ARGS)

bench: $(TOOLS)/build.stamp
	$(CONFIGURE) -B $(BUILD)/release -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF \
		-DACTORRT_BUILD_BENCHMARKS=ON
	cmake --build $(BUILD)/release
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

lint-python: $(TOOLS)/lint.stamp
	ruff format --check
	ruff check
	mypy --strict $(TYPED_PYTHON)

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
$(TOOLS)/test.stamp: PACKAGES := libclang pkgconf pytest
$(TOOLS)/lint.stamp: PACKAGES := clang-format clang-tidy mypy ruff
$(TOOLS)/%.stamp: requirements-tools.txt | $(TOOLS)/bin/pip
	$(TOOLS)/bin/pip install --quiet --disable-pip-version-check --constraint $< $(PACKAGES)
	@touch $@

$(TOOLS)/bin/pip:
	$(PYTHON) -m venv $(TOOLS)
