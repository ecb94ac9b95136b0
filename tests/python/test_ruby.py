"""The Ruby example. CTest lists this as disabled where Ruby or its FFI is missing."""

import os
import subprocess
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/ruby"


def ruby(build_dir, *arguments):
    command = ["ruby", "-w", *arguments, build_dir / "examples/libsquarer.so"]
    environment = os.environ | {"LD_LIBRARY_PATH": str(build_dir / "lib"), "LC_ALL": "C.UTF-8"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


def test_a_ruby_actor_shares_a_space_with_a_cpp_actor(build_dir):
    assert ruby(build_dir, EXAMPLE / "foreman.rb") == [
        "C++ did 3 jobs",
        "1 squared is 1, on the main thread: true",
        "2 squared is 4, on the main thread: true",
        "3 squared is 9, on the main thread: true",
    ]


def test_an_exception_reaches_a_caller_on_another_thread(build_dir):
    program = """
        GC.stress = true
        event_loop = Actorrt::Loop.new
        text = event_loop.spawn('näive')
        bell = event_loop.spawn(heard = [])
        Thread.new do
          puts text.call(:upcase), text.call(:partition, 'i').inspect
          text.call(:center)
        rescue Actorrt::Error => e
          bell.tell(:push, e.message)
        end
        event_loop.run_until { heard.any? }
        puts heard
    """
    assert ruby(build_dir, "-r", EXAMPLE / "actorrt.rb", "-e", program) == [
        "NÄIVE",
        '["nä", "i", "ve"]',
        "ArgumentError: wrong number of arguments (given 0, expected 1..2)",
    ]


def test_an_actor_may_take_a_reference_fail_in_any_way_and_exit(build_dir):
    program = r"""
        class Servant
          def greet(other) = other.tell(:push, 'hello')
          def fail = raise("a\0b")
          def half = 0.5
          def leave = exit
        end
        event_loop = Actorrt::Loop.new
        servant = event_loop.spawn(Servant.new)
        list = event_loop.spawn(heard = [])
        at_exit { puts heard }
        Thread.new do
          servant.call(:greet, list)
          %i[fail half].each do |name|
            servant.call(name)
          rescue Actorrt::Error => e
            list.call(:push, e.message)
          end
          servant.tell(:leave)
        end
        event_loop.run_until { false }
    """
    assert ruby(build_dir, "-r", EXAMPLE / "actorrt.rb", "-e", program) == [
        "hello",
        r"RuntimeError: a\0b",
        "TypeError: cannot send a Float",
    ]
