# The everyday commands. They need Rust, a C++ compiler and Python, and fetch the other tools
# from PyPI into .tools/.

PYTHON ?= python3
BUILD ?= build
# What `make demo` counts. Naming the tracked files keeps build output out of it.
FILES ?= $(or $(shell git ls-files 2>/dev/null),$(filter-out build target,$(wildcard *)))
# Part of what `make test`, `make test-core` or `make loom` runs: make test ONLY=cpp.batcher
ONLY ?=
CTEST_ARGS ?=
# How many tests run at once. Many of them mostly wait.
JOBS ?= $(shell echo $$(($$(nproc) + 1)))
BENCH_ARGS ?=
# What `make test-pythons` runs on: the oldest and the newest version, and one without a GIL.
PYTHONS ?= 3.10 3.15 3.14t
# What `make sanitize` runs under.
SANITIZERS ?= address thread
# How long `make soak` runs.
SOAK_SECONDS ?= 60

TOOLS := .tools
export PATH := $(CURDIR)/$(TOOLS)/bin:$(PATH)

CARGO_DIR := $(abspath $(BUILD))/cargo
CONFIGURE := cmake -S . -G Ninja --log-level=WARNING -Wno-unused-cli -DACTORRT_BUILD_PYTHON=ON \
	-DACTORRT_CARGO_TARGET_DIR="$(CARGO_DIR)" -DPython3_EXECUTABLE="$(CURDIR)/$(TOOLS)/bin/python"
CTEST := ctest --output-on-failure --no-tests=error --parallel $(JOBS)
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check \
	--constraint requirements-tools.txt
PYTEST := cython prometheus-client pytest pytest-timeout setuptools trustme
CLIPPY := PYO3_NO_PYTHON=1 PYO3_BUILD_EXTENSION_MODULE=1 cargo clippy --all-targets --locked
REGENERATE := ACTORRT_WRITE_HEADER=1 cargo test --locked --target-dir "$(CARGO_DIR)"
LOOM := RUSTFLAGS="--cfg loom" cargo test --package actorrt-core --lib --locked \
	--profile quick --target-dir "$(CARGO_DIR)/loom"
WITH_PACKAGE := PYTHONPATH="$(abspath $(BUILD))/dev/python"
SANITIZE_BIN := $(CURDIR)/$(TOOLS)/sanitize/bin
RUST_HOST = $(shell rustc --print host-tuple)
SANITIZED_CTEST = \
	TSAN_OPTIONS="atexit_sleep_ms=0 die_after_fork=0" \
	$(CTEST) --test-dir $(BUILD)/$@ -L native $(CTEST_ARGS)
MICROMAMBA = @command -v micromamba >/dev/null || { \
	echo "This needs tools from conda-forge: install micromamba and put it on PATH." >&2; exit 1; }; \
	micromamba create --yes --quiet --override-channels --channel conda-forge

sources = $(shell find $(wildcard bench bindings docs examples include tests) \
	-name target -prune -o -name '$(1)' -print)
C_SOURCES = $(filter-out include/actorrt.h,$(call sources,*.[ch]) $(call sources,*.[ch]pp))
TYPED_PYTHON = $(filter-out tests/%,$(call sources,*.py) $(call sources,*.pyi))
# The binding and the benchmarks are projects of their own, to keep their dependencies apart.
MANIFESTS = Cargo.toml bindings/python/Cargo.toml $(filter bench/%,$(call sources,Cargo.toml))

# What must be built for the tests that ONLY names, which are <directory>.<file>[.<case>].
only = $(word $(1),$(subst ., ,$(ONLY)))
NEEDS.binding := binding_tests
NEEDS.compile_fail := actorrt_cargo
NEEDS.guest := guest.reload guest.plugin
NEEDS.python := examples actorrt_python guest.checked
NEEDS.rust := actorrt_cargo
NEEDED = $(or $(NEEDS.$(call only,1)), \
	$(if $(wildcard $(addprefix tests/$(call only,1)/$(call only,2),.c .cpp)), \
		$(call only,1).$(call only,2),all))

.PHONY: build examples demo test test-core check test-slow loom test-release test-packaging \
	test-pythons sanitize soak bench bench-smoke lint lint-rust lint-cpp lint-python lint-ruby \
	format header docs clean
.NOTPARALLEL:

build: $(BUILD)/dev/build.ninja
	cmake --build $(BUILD)/dev

examples: $(BUILD)/dev/build.ninja
	cmake --build $(BUILD)/dev --target examples actorrt_python

demo: $(BUILD)/dev/build.ninja
	cmake --build $(BUILD)/dev --target word_count
	@$(BUILD)/dev/examples/word_count $(FILES)

test: $(BUILD)/dev/build.ninja $(TOOLS)/test.stamp
	cmake --build $(BUILD)/dev --target $(strip $(NEEDED))
	$(CTEST) --test-dir $(BUILD)/dev $(CTEST_ARGS) \
		$(if $(ONLY),-LE packaging -R '^$(ONLY)(\.|$$)',-LE 'packaging|slow')

test-slow: build $(TOOLS)/test.stamp
	$(CTEST) --test-dir $(BUILD)/dev -L slow $(CTEST_ARGS)

test-core:
	cargo test --package actorrt-core --lib --locked --target-dir "$(CARGO_DIR)" $(ONLY)

check: test test-slow loom test-release test-packaging test-pythons sanitize soak bench-smoke

# Loom's flag would make a shared target directory rebuild on every switch.
loom:
	$(LOOM) $(or $(ONLY),loom) -- --list | grep ': test$$' >/dev/null
	$(LOOM) $(or $(ONLY),loom)

test-release: $(BUILD)/shipped/build.ninja $(TOOLS)/test.stamp
	cmake --build $(BUILD)/shipped
	$(CTEST) --test-dir $(BUILD)/shipped -LE packaging -E '^rust\.' $(CTEST_ARGS)

test-packaging: $(BUILD)/shipped/build.ninja $(TOOLS)/test.stamp
	cmake --build $(BUILD)/shipped --target actorrt_python
	$(CTEST) --test-dir $(BUILD)/shipped -L packaging $(CTEST_ARGS)

test-pythons: $(PYTHONS:%=test-python-%)

test-python-%: $(TOOLS)/python-%/ready $(TOOLS)/build.stamp $(TOOLS)/test.stamp
	$(CONFIGURE) -B $(BUILD)/python-$* -DCMAKE_BUILD_TYPE=RelWithDebInfo \
		-DPython3_EXECUTABLE="$(abspath $(<D))/bin/python"
	cmake --build $(BUILD)/python-$* --target binding_tests
	$(CTEST) --test-dir $(BUILD)/python-$* -L each-python $(CTEST_ARGS)

sanitize: $(SANITIZERS:%=sanitize-%)

# The suites run twice: against the library as it is shipped, and against an instrumented one.
sanitize-%: $(TOOLS)/sanitize/ready $(TOOLS)/build.stamp $(TOOLS)/test.stamp
	$(CONFIGURE) -B $(BUILD)/$@ -DACTORRT_BUILD_PYTHON=OFF -DCMAKE_BUILD_TYPE=Sanitize \
		-DCMAKE_C_COMPILER="$(SANITIZE_BIN)/gcc" -DCMAKE_CXX_COMPILER="$(SANITIZE_BIN)/g++" \
		$(foreach it,C CXX,-DCMAKE_$(it)_FLAGS_SANITIZE="-g1 -fsanitize=$*") \
		-DCMAKE_EXE_LINKER_FLAGS=-Wl,--enable-new-dtags
	cmake --build $(BUILD)/$@ --target native_tests
	$(SANITIZED_CTEST)
	PATH="$(SANITIZE_BIN):$$PATH" RUSTC_BOOTSTRAP=1 \
		RUSTFLAGS="--cfg instrumented -Zsanitizer=$* -Zexternal-clangrt -Cdebug-assertions" \
		cargo build -Zbuild-std --target $(RUST_HOST) --package actorrt-ffi --profile sanitize \
		--locked --target-dir "$(CARGO_DIR)/$@"
	mkdir -p $(BUILD)/$@/instrumented
	cp "$(CARGO_DIR)/$@/$(RUST_HOST)/sanitize/libactorrt.so" $(BUILD)/$@/instrumented/libactorrt.so.1
	export LD_LIBRARY_PATH="$(abspath $(BUILD))/$@/instrumented" && \
		ldd $(BUILD)/$@/tests/c.actor | grep instrumented/libactorrt && $(SANITIZED_CTEST)

soak: $(BUILD)/shipped/build.ninja
	cmake --build $(BUILD)/shipped --target soak.soak
	printf '%s\n' on_1_worker on_2_workers on_16_workers | \
		GLIBC_TUNABLES=glibc.malloc.tcache_count=0 SOAK_SECONDS="$(SOAK_SECONDS)" \
		xargs -n 1 -P 3 $(BUILD)/shipped/tests/soak.soak

bench: $(TOOLS)/build.stamp $(TOOLS)/bench.stamp
	$(CONFIGURE) -B $(BUILD)/release -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF \
		-DACTORRT_BUILD_BENCHMARKS=ON
	cmake --build $(BUILD)/release
	PYTHONPATH="$(abspath $(BUILD))/release/python" \
		python bench/run.py --build-dir $(BUILD)/release $(BENCH_ARGS)

bench-smoke:
	$(MAKE) bench BENCH_ARGS=--smoke

lint: lint-rust lint-cpp lint-python lint-ruby

lint-rust:
	for manifest in $(MANIFESTS); do \
		cargo fmt --manifest-path $$manifest --all --check && \
		$(CLIPPY) --manifest-path $$manifest --workspace --target-dir "$(CARGO_DIR)" \
			-- -D warnings || exit; \
	done
	cargo clippy --locked --package actorrt-ffi --no-default-features --target-dir "$(CARGO_DIR)" \
		-- -D warnings
	RUSTFLAGS="--cfg loom" $(CLIPPY) --package actorrt-core --target-dir "$(CARGO_DIR)/loom" \
		-- -D warnings

lint-cpp: $(TOOLS)/build.stamp $(TOOLS)/lint.stamp
	@clang-format --dry-run --Werror $(C_SOURCES)
	$(CONFIGURE) -B $(BUILD)/lint -DCMAKE_BUILD_TYPE=Debug -DACTORRT_BUILD_BENCHMARKS=ON \
		-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
	run-clang-tidy.py -quiet -p $(BUILD)/lint

lint-python: $(BUILD)/dev/build.ninja $(TOOLS)/lint.stamp $(TOOLS)/bench.stamp $(TOOLS)/docs.stamp
	ruff format --check
	ruff check
	mypy --strict --python-version 3.10 $(TYPED_PYTHON)
	cmake --build $(BUILD)/dev --target actorrt_python
	cd $(BUILD)/dev/python && python -m mypy.stubtest actorrt

lint-ruby:
	rubocop --cache false examples/ruby

format: $(TOOLS)/lint.stamp
	for manifest in $(MANIFESTS); do cargo fmt --manifest-path $$manifest --all || exit; done
	@clang-format -i $(C_SOURCES)
	ruff check --select I --fix
	ruff format
	rubocop --cache false --fix-layout examples/ruby

header: $(TOOLS)/test.stamp
	$(REGENERATE) --package actorrt-ffi --test header
	LIBCLANG_PATH="$$(python -c 'import clang.native as n; print(*n.__path__)')" $(REGENERATE) \
		--manifest-path bindings/python/generator/Cargo.toml
	ACTORRT_WRITE_HEADER=1 python -m pytest -q -p no:cacheprovider tests/python/test_abi.py -k addition_is_in

# It starts afresh, since Sphinx checks the links only of the pages that have changed.
docs: export DOCS_DIR := $(abspath $(BUILD))/docs
docs: $(BUILD)/dev/build.ninja $(TOOLS)/docs.stamp
	@command -v doxygen >/dev/null || { \
		echo "This needs Doxygen on PATH: on Debian, apt-get install doxygen." >&2; exit 1; }
	cmake --build $(BUILD)/dev --target actorrt_python
	rm -rf "$(DOCS_DIR)"
	$(WITH_PACKAGE) python docs/site/sources.py "$(DOCS_DIR)"
	$(WITH_PACKAGE) sphinx-build --quiet --fail-on-warning --jobs auto --conf-dir docs/site \
		--doctree-dir "$(DOCS_DIR)/doctrees" "$(DOCS_DIR)/sources" "$(DOCS_DIR)/site"
	cp "$(DOCS_DIR)/site/README.html" "$(DOCS_DIR)/site/index.html"
	@echo "The site is at $(DOCS_DIR)/site/index.html"

clean:
	rm -rf $(BUILD) target

$(BUILD)/dev/build.ninja: Makefile | $(TOOLS)/build.stamp
	$(CONFIGURE) -B $(@D) -DCMAKE_BUILD_TYPE=Debug -DACTORRT_CARGO_PROFILE=quick \
		-DCMAKE_C_FLAGS_DEBUG=-g1 -DCMAKE_CXX_FLAGS_DEBUG=-g1

$(BUILD)/shipped/build.ninja: Makefile | $(TOOLS)/build.stamp
	$(CONFIGURE) -B $(@D) -DCMAKE_BUILD_TYPE=RelWithDebInfo

$(TOOLS)/build.stamp: PACKAGES := cmake ninja
$(TOOLS)/test.stamp: PACKAGES := auditwheel build fastapi libclang patchelf pkgconf uvicorn \
	$(PYTEST)
$(TOOLS)/bench.stamp: PACKAGES := matplotlib pykka
$(TOOLS)/docs.stamp: PACKAGES := breathe furo myst-parser sphinx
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
	$(MICROMAMBA) --prefix "$(CURDIR)/$(TOOLS)/python-$*" \
		pip $(if $(filter %t,$*),python-freethreading=$(*:t=),python=$*)

# Instrumenting Rust takes the source of its standard library, and a recent sanitizer runtime.
$(TOOLS)/sanitize/ready:
	$(MICROMAMBA) --prefix "$(abspath $(@D))" rust=1.95 rust-src=1.95 gcc=16 gxx=16
	@touch $@
