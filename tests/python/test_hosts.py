"""The headers among other libraries' macros, and under other compilers and flags than ours."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HOSTS = ROOT / "tests/hosts"
LIBRARY_DIR = Path(os.environ["ACTORRT_BUILD_DIR"]) / "lib"
FLAGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT / 'include'}"]
COMPILERS = [
    pytest.param(it, marks=pytest.mark.skipif(not shutil.which(it), reason=f"{it} is missing"))
    for it in ("g++", "clang++")
]


def compile_text(compiler, text, *flags):
    command = [compiler, *FLAGS, *flags, "-fsyntax-only", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_program_without_rtti_uses_a_library_that_hides_its_symbols(compiler, tmp_path):
    """Where both compilers are there, the library is the other one's."""
    other = shutil.which("g++" if compiler == "clang++" else "clang++") or compiler
    script, library = tmp_path / "symbols", tmp_path / "libhidden.so"
    script.write_text("{ global: *putAll*; *8Exported*; local: *; };")
    common = [*FLAGS, "-std=c++20", "-fvisibility=hidden"]
    link = [f"-L{LIBRARY_DIR}", "-lactorrt", f"-Wl,-rpath,{LIBRARY_DIR}"]
    shared = ["-shared", "-fPIC", f"-Wl,--version-script={script}"]
    for command in (
        [other, *common, *shared, HOSTS / "library.cpp", "-o", library, *link],
        [compiler, *common, "-fno-rtti", HOSTS / "program.cpp", library, *link],
        [tmp_path / "a.out"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True, timeout=300)


def test_each_header_sets_the_macros_aside_by_itself():
    headers = sorted((ROOT / "include/actorrt").rglob("*.hpp"))
    for header in (it for it in headers if not it.stem.endswith(("_macros", "actorrt"))):
        includes = [it for it in header.read_text().splitlines() if it.startswith("#include")]
        assert "push_macros" in includes[0], header
        assert header.read_text().endswith("pop_macros.hpp>\n"), header


def test_the_c_header_compiles_among_the_macros():
    text = '#include "macros.h"\n#include <actorrt.h>\n'
    result = compile_text(os.environ["CC"], text, "-xc", "-std=c99", f"-I{HOSTS}")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("header", ["actorrt", "compat/kthreadpool"])
def test_without_exceptions_there_is_one_error(compiler, header):
    text = f"#include <actorrt/{header}.hpp>\nactorrt::Error error;\n"
    result = compile_text(compiler, text, "-xc++", "-std=c++17", "-fno-exceptions")
    errors = [it for it in result.stderr.splitlines() if "error:" in it]
    assert len(errors) == 1
    assert "actorrt needs C++ exceptions" in errors[0]


def test_a_try_form_whose_status_is_ignored_is_warned_of():
    text = """
        #include <actorrt/actorrt.hpp>
        struct Sender : actorrt::Actor {
            void send(actorrt::Batcher<int>& batcher, const actorrt::ActorRef& other) {
                tryEnqueue([] {});
                tryEnqueue([](auto...) {}, 1, 2, 3, 4, 5, 6, 7);
                batcher.tryPush(1);
                other.tryTell("method");
                trySend(other, 1);
            }
        };
    """
    result = compile_text(os.environ["CXX"], text, "-xc++", "-std=c++17")
    assert result.stderr.count("unused-result]") == 5, result.stderr


@pytest.mark.parametrize("standard", ["c++11", "c++14", "c++20"])
def test_kthreadpool_compiles_without_warnings(standard):
    """It promises to work from C++11 on. Its own tests instantiate all of it."""
    text, flags = '#include "cpp/kthreadpool.cpp"', ["-xc++", f"-std={standard}"]
    result = compile_text(os.environ["CXX"], text, *flags, f"-I{ROOT / 'tests'}")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("friend", ["", "friend class async::io<Session>;"])
def test_a_private_qb_handler_beside_a_public_one_compiles_only_for_a_friend(compiler, friend):
    text = f"""
        #include <actorrt/compat/qb.hpp>
        namespace async = qb::io::async;
        struct Session : async::input<Session> {{
            void on(const async::event::frame&) {{}}
        private:
            {friend}
            void on(const async::event::disconnected&) {{}}
        }};
        void serve(Session& session) {{ session.start(0); }}
    """
    result = compile_text(compiler, text, "-xc++", "-std=c++17")
    assert (result.returncode == 0) == bool(friend), result.stderr
    assert friend or "private" in result.stderr
