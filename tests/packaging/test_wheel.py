"""The wheel, and C++ code that shares a process and a runtime with it."""

import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from environments import Environment, pip
from support import BUILD_DIR, CARGO_DIR, CXX, SOURCE_DIR, VERSION, dynamic_section, run

EXTENSION_DIR = Path(__file__).parent / "extension"
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))

each_package = pytest.mark.parametrize("package", ["built", "repaired", "staged"], indirect=True)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    pip(sys.executable, "wheel", "--wheel-dir", directory, SOURCE_DIR, cargo_dir=CARGO_DIR)
    (wheel,) = directory.glob("*.whl")
    return wheel


@pytest.fixture(scope="session")
def built(tmp_path_factory, wheel):
    return Environment(tmp_path_factory.mktemp("built")).install(wheel)


@pytest.fixture(scope="session")
def repaired(tmp_path_factory, wheel):
    directory = tmp_path_factory.mktemp("wheelhouse")
    run("auditwheel", "repair", "--wheel-dir", directory, wheel)
    (manylinux,) = directory.glob("*manylinux*.whl")
    return Environment(tmp_path_factory.mktemp("repaired")).install(manylinux)


@pytest.fixture(scope="session")
def staged(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("staged"), python_path=BUILD_DIR / "python")


@pytest.fixture
def package(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def link(tmp_path_factory, built):
    """Links the C++ library, which is compiled once against the wheel's headers."""
    unit = tmp_path_factory.mktemp("unit") / "doubler.o"
    flags = ["-std=c++17", "-fPIC", f"-I{built.evaluate('actorrt.get_include()')}"]
    run(CXX, *flags, "-c", EXTENSION_DIR / "doubler.cpp", "-o", unit)

    def link(lib_dir, *flags):
        library = tmp_path_factory.mktemp("library") / "libdoubler.so"
        run(CXX, "-shared", unit, f"-L{lib_dir}", "-lactorrt", *flags, "-o", library)
        return library

    return link


def check_one_runtime(package, library, when, lib_dir=None):
    expected = (lib_dir or package.directory("library")) / "libactorrt.so.1"
    assert package.python(EXTENSION_DIR / "host.py", when, library) == str(expected.resolve())


def files_in(directory):
    return {path.relative_to(directory).as_posix() for path in directory.rglob("*.*")}


def test_one_wheel_serves_every_interpreter_with_a_gil(wheel):
    ours = "cp{}{}".format(*sys.version_info)
    tags = f"{ours}-{ours}t" if FREE_THREADED else "cp310-abi3"
    assert wheel.name.startswith(f"actorrt-{VERSION}-{tags}-")


def test_holds_the_package_and_nothing_else(wheel):
    sources = files_in(SOURCE_DIR / "bindings/python/actorrt")
    suffix = sysconfig.get_config_var("EXT_SUFFIX") if FREE_THREADED else ".abi3.so"
    expected = {
        f"_native{suffix}",
        *(name for name in sources if "__pycache__" not in name),
        *(f"include/{name}" for name in files_in(SOURCE_DIR / "include")),
        "lib/libactorrt.so",
        "lib/libactorrt.so.1",
        *(f"lib/cmake/actorrt/actorrt{n}.cmake" for n in ["Config", "ConfigVersion", "Targets"]),
    }
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert names == {f"actorrt/{name}" for name in expected}


def test_offers_its_fixture_to_pytest(built):
    found = "importlib.metadata.entry_points(group='pytest11')"
    assert built.evaluate(f"{found}['actorrt'].value") == "actorrt._pytest_plugin"


def test_holds_the_same_library_as_the_c_build(built):
    library = built.directory("library") / "libactorrt.so.1"
    assert library.read_bytes() == (BUILD_DIR / "lib/libactorrt.so.1").read_bytes()


@pytest.mark.parametrize("package", ["built", "repaired"], indirect=True)
def test_installs_and_finds_its_library_by_a_relative_path(package):
    package.check_installed()
    section = dynamic_section(package.evaluate("sys.modules['actorrt._native'].__file__"))
    assert "Shared library: [libactorrt.so.1]" in section
    assert "path: [$ORIGIN/lib]" in section
    assert "libpython" not in section


@pytest.mark.skipif(not FREE_THREADED, reason="the interpreter has a GIL")
def test_importing_leaves_the_gil_off(built):
    assert built.evaluate("sys._is_gil_enabled()") == "False"


@each_package
def test_the_command_line_agrees_with_the_functions(package):
    assert str(package.directory("include")) == package.evaluate("actorrt.get_include()")
    assert str(package.directory("library")) == package.evaluate("actorrt.get_library_dir()")


def test_the_command_line_needs_an_option(built):
    assert "--cmake-dir" in built.python("-m", "actorrt", succeeds=False)


@each_package
def test_a_library_built_with_the_cmake_package(package, tmp_path):
    source_dir = shutil.copytree(EXTENSION_DIR, tmp_path / "extension")
    run("cmake", "-S", source_dir, "-B", tmp_path, f"-Dactorrt_DIR={package.directory('cmake')}")
    run("cmake", "--build", tmp_path)
    check_one_runtime(package, tmp_path / "libdoubler.so", "before")
    check_one_runtime(package, tmp_path / "libdoubler.so", "after")


@each_package
def test_a_library_built_with_plain_flags(package, link):
    lib_dir = package.directory("library")
    library = link(lib_dir, f"-Wl,-rpath,{lib_dir}")
    check_one_runtime(package, library, "before")
    check_one_runtime(package, library, "after")


@each_package
def test_a_library_loaded_after_the_import_needs_no_rpath(package, link):
    check_one_runtime(package, link(package.directory("library")), "after")


@each_package
def test_of_two_copies_only_the_first_is_loaded(package, link, tmp_path):
    shutil.copytree(package.directory("library"), tmp_path / "lib")
    library = link(tmp_path / "lib", f"-Wl,-rpath,{tmp_path / 'lib'}")
    check_one_runtime(package, library, "before", tmp_path / "lib")
    check_one_runtime(package, library, "after")
