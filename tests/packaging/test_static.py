"""The static library, beside a program's other libraries and in each kind of output."""

import subprocess

import pytest
from support import CC, CXX, SOURCE_DIR, dynamic_section, installed, pkg_config, run

# It unwinds through its own frames, and so needs its own copy of the standard library whole.
OTHER_RUST = """
#[no_mangle]
pub extern "C" fn catches_its_panic() -> bool {
    std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).is_err()
}
"""

# Only with the library's unwind tables intact does a walk get from a task to its thread's start.
WALKER = """
#include <actorrt/actorrt.hpp>
#include <unwind.h>
#include <cstdio>
#include <stdexcept>

extern "C" bool catches_its_panic();

static bool walksToTheThreadsStart() {
    bool isAtEnd = false;
    const auto note = [](_Unwind_Context* frame, void* isAtEnd) {
        *static_cast<bool*>(isAtEnd) = _Unwind_GetIP(frame) == 0;
        return _URC_NO_REASON;
    };
    _Unwind_Backtrace(note, &isAtEnd);
    return isAtEnd;
}

extern "C" int check() {
    actorrt::ThreadPool pool;
    std::printf("%d %d ", pool.submit(walksToTheThreadsStart).get(), catches_its_panic());
    try {
        pool.submit([] { throw std::range_error("thrown"); }).get();
    } catch (const std::range_error& error) {
        std::puts(error.what());
    }
    return 0;
}
"""

FORKER = """
#include <actorrt/actorrt.hpp>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

struct Oracle : actorrt::Actor {
    int answer() { return ask([] { return 42; }).get(); }
};

static const int registered = pthread_atfork(nullptr, nullptr, [] {
    alarm(10);
    _exit(actorrt::makeRetained<Oracle>()->answer());
});

int main() {
    actorrt::makeRetained<Oracle>()->answer();
    int status = 0;
    waitpid(fork(), &status, 0);
    return !WIFEXITED(status) || WEXITSTATUS(status) != 42;
}
"""


@pytest.fixture(scope="module")
def flags(lib_dir):
    flags = pkg_config(lib_dir, "--cflags", "--libs", "--static")
    return ["-l:libactorrt.a" if flag == "-lactorrt" else flag for flag in flags]


@pytest.fixture(scope="module")
def parts(prefix, tmp_path_factory):
    """An object that uses both Rust libraries, the other of those, and a `main` for the object."""
    root = tmp_path_factory.mktemp("static")
    (root / "other.rs").write_text(OTHER_RUST)
    (root / "walker.cpp").write_text(WALKER)
    (root / "main.c").write_text("int check(void); int main(void) { return check(); }")
    run(installed("rustc"), "--crate-type=staticlib", "other.rs", cwd=root)
    run(CXX, "-std=c++17", "-fPIC", f"-I{prefix}/include", "-c", "walker.cpp", cwd=root)
    run(CC, "-fPIC", "-c", "main.c", cwd=root)
    return root / "walker.o", root / "libother.a", root / "main.o"


def symbols(library, *options):
    listing = subprocess.check_output(["nm", "--portability", *options, library], text=True)
    return {line.split()[0] for line in listing.splitlines() if line and not line.endswith(":")}


def test_it_exports_what_the_shared_library_does(lib_dir):
    shared = symbols(lib_dir / "libactorrt.so.1", "--dynamic", "--defined-only")
    assert "actorrt_abi_version" in shared
    assert symbols(lib_dir / "libactorrt.a", "--extern-only", "--defined-only") == shared


def test_a_program_keeps_the_systems_maths(flags, tmp_path):
    source = tmp_path / "maths.c"
    source.write_text(
        "#include <actorrt.h>\n#include <errno.h>\n#include <math.h>\n"
        "int main(int argc, char** argv) {\n"
        "    volatile double root = (actorrt_abi_version(), errno = 0, sqrt(-argc));\n"
        "    return errno != EDOM;\n"
        "}\n"
    )
    run(CC, source, *flags, "-o", tmp_path / "maths")
    run(tmp_path / "maths")


def test_a_fork_handler_from_a_static_constructor_finds_a_fresh_runtime(flags, tmp_path):
    (tmp_path / "forker.cpp").write_text(FORKER)
    run(CXX, "-std=c++17", tmp_path / "forker.cpp", *flags, "-o", tmp_path / "forker")
    run(tmp_path / "forker")


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    "options",
    ["-pie", "-no-pie", "-Wl,--gc-sections", "-fuse-ld=gold", "-fuse-ld=lld -Wl,--gc-sections"],
)
def test_it_links_and_unwinds_beside_another_rust_library(
    flags, parts, tmp_path, options, is_first
):
    if options.startswith("-fuse-ld="):
        installed("ld." + options.split()[0].removeprefix("-fuse-ld="))
    walker, other, main = parts
    libraries = [*flags, other] if is_first else [other, *flags]
    run(CXX, *options.split(), main, walker, *libraries, "-o", tmp_path / "program")
    assert run(tmp_path / "program") == "1 1 thrown\n"


def test_it_works_in_a_shared_object_which_then_stays_loaded(flags, parts, tmp_path):
    walker, other, main = parts
    module = tmp_path / "module.so"
    run(CXX, "-shared", "-Wl,-z,defs", walker, other, *flags, "-o", module)
    run(CXX, main, module, "-o", tmp_path / "program")
    assert run(tmp_path / "program") == "1 1 thrown\n"
    assert "NODELETE" in dynamic_section(module)


def test_a_library_that_is_made_in_this_way_catches_its_own_panics(flags, parts, tmp_path):
    """No call makes actorrt itself panic, so a small library stands in for it."""
    (tmp_path / "small.rs").write_text(OTHER_RUST.replace("catches", "actorrt_catches"))
    run("rustc", "--crate-type=staticlib,cdylib", "small.rs", cwd=tmp_path)
    sealed = tmp_path / "lib/libsealed.a"
    sealed.parent.mkdir()
    files = {"ARCHIVE": tmp_path / "libsmall.a", "SHARED": tmp_path / "libsmall.so"}
    tools = {name.upper(): name for name in ["nm", "ld", "objcopy", "ar"]}
    settings = [f"-D{name}={value}" for name, value in {**files, **tools, "OUTPUT": sealed}.items()]
    run("cmake", *settings, "-P", SOURCE_DIR / "cmake/seal_archive.cmake")
    source = tmp_path / "both.c"
    source.write_text(
        "_Bool actorrt_catches_its_panic(void), catches_its_panic(void);\n"
        "int main(void) { return !actorrt_catches_its_panic() || !catches_its_panic(); }\n"
    )
    for libraries in [sealed, parts[1]], [parts[1], sealed]:
        run(CC, source, "-Wl,--gc-sections", *libraries, *flags, "-o", tmp_path / "both")
        run(tmp_path / "both")
