"""Every supported way to use the library from another project."""

import shutil
from pathlib import Path

import pytest
from support import (
    CARGO_DIR,
    CARGO_DIR_FOR_COPIES,
    CC,
    CXX,
    SOURCE_DIR,
    VERSION,
    dynamic_section,
    pkg_config,
    run,
)

NO_CXX_COMPILER = {"CXX": "/no/such/compiler"}
SHARED_CARGO_BUILD = f"-DACTORRT_CARGO_TARGET_DIR={CARGO_DIR}"

each_generator = pytest.mark.parametrize(
    "generator",
    [
        pytest.param(name, marks=pytest.mark.skipif(not shutil.which(tool), reason=f"no {tool}"))
        for name, tool in [("Ninja", "ninja"), ("Unix Makefiles", "make")]
    ],
)
each_language = pytest.mark.parametrize("language", ["C", "CXX"])


def check_program(program, *, shared):
    assert run(program) == "count: 5050\n"
    assert ("libactorrt.so.1" in dynamic_section(program)) == shared


class Consumer:
    """A copy of the project in consumer/, outside the source tree."""

    def __init__(self, root):
        self.source_dir = shutil.copytree(Path(__file__).parent / "consumer", root / "consumer")
        self.build_dir = root / "build"

    def configure(self, language, *options, **run_options):
        command = ["cmake", "-S", self.source_dir, "-B", self.build_dir, f"-DLANGUAGE={language}"]
        return run(
            *command, *options, **run_options, **(NO_CXX_COMPILER if language == "C" else {})
        )

    def build_and_run(self):
        run("cmake", "--build", self.build_dir)
        check_program(self.build_dir / "counter_shared", shared=True)
        check_program(self.build_dir / "counter_static", shared=False)

    def build_times(self):
        return {path: path.stat().st_mtime_ns for path in self.build_dir.glob("counter_*")}

    def compile(self, language, *flags):
        """Builds the program without CMake."""
        compiler, standard, source = {
            "C": (CC, "-std=c99", "counter.c"),
            "CXX": (CXX, "-std=c++17", "counter.cpp"),
        }[language]
        program = self.source_dir / "counter"
        run(compiler, standard, self.source_dir / source, *flags, "-o", program)
        return program


@pytest.fixture
def consumer(tmp_path):
    return Consumer(tmp_path)


@each_language
def test_find_package(consumer, prefix, language):
    consumer.configure(language, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DWANTED_VERSION={VERSION}")
    consumer.build_and_run()


def test_find_package_refuses_a_version_that_is_too_old(consumer, prefix):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DWANTED_VERSION=999"]
    assert f"version: {VERSION}" in consumer.configure("C", *options, succeeds=False)


@each_generator
@each_language
def test_add_subdirectory(consumer, tmp_path, generator, language):
    consumer.configure(
        language, "-G", generator, f"-DSUBDIRECTORY={SOURCE_DIR}", SHARED_CARGO_BUILD
    )
    consumer.build_and_run()

    before = consumer.build_times()
    consumer.build_and_run()
    assert consumer.build_times() == before, "a build with nothing to do relinked"

    run("cmake", "--install", consumer.build_dir, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists(), "the subproject added to its parent's install"


@each_language
def test_fetch_content(consumer, repository, language):
    cargo_build = f"-DACTORRT_CARGO_TARGET_DIR={CARGO_DIR_FOR_COPIES}"
    consumer.configure(language, f"-DREPOSITORY={repository}", cargo_build)
    consumer.build_and_run()


@each_language
def test_pkg_config_shared(consumer, lib_dir, language):
    flags = pkg_config(lib_dir, "--cflags", "--libs")
    check_program(consumer.compile(language, *flags, f"-Wl,-rpath,{lib_dir}"), shared=True)


@each_language
def test_pkg_config_static(consumer, lib_dir, language):
    # The linker prefers the shared library beside the archive, unless given the file's name.
    flags = pkg_config(lib_dir, "--cflags", "--libs", "--static")
    flags[flags.index("-lactorrt")] = "-l:libactorrt.a"
    check_program(consumer.compile(language, *flags), shared=False)


def test_pkg_config_version(lib_dir):
    assert pkg_config(lib_dir, "--modversion") == [VERSION]


@each_language
def test_plain_compiler_flags(consumer, prefix, lib_dir, language):
    flags = [f"-I{prefix}/include", f"-L{lib_dir}", "-lactorrt", f"-Wl,-rpath,{lib_dir}"]
    check_program(consumer.compile(language, *flags), shared=True)


def test_the_library_alone_needs_neither_python_nor_a_cxx_compiler(tmp_path):
    options = ["-DBUILD_TESTING=OFF", "-DCMAKE_DISABLE_FIND_PACKAGE_Python3=ON", SHARED_CARGO_BUILD]
    run("cmake", "-S", SOURCE_DIR, "-B", tmp_path / "build", *options, **NO_CXX_COMPILER)
    run("cmake", "--build", tmp_path / "build")
    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "prefix")
    installed = {path.name for path in (tmp_path / "prefix").rglob("libactorrt*")}
    assert installed == {"libactorrt.a", "libactorrt.so", "libactorrt.so.1"}


def test_a_missing_cargo_is_explained(consumer):
    options = [f"-DSUBDIRECTORY={SOURCE_DIR}", "-DACTORRT_CARGO=OFF"]
    assert "cargo was not found" in consumer.configure("C", *options, succeeds=False)


def test_missing_binutils_are_explained(consumer):
    options = [f"-DSUBDIRECTORY={SOURCE_DIR}", "-DACTORRT_OBJCOPY=OFF"]
    printed = consumer.configure("C", *options, succeeds=False)
    assert "objcopy was not found" in " ".join(printed.split())
