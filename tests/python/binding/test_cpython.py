"""The private parts of CPython that the package relies on. A new version fails here first."""

import ast
import asyncio
import atexit
import concurrent.futures
import multiprocessing
import signal
import threading
from pathlib import Path

import actorrt
from actorrt import _cpython
from process import isolated, output_of
from test_fork import in_child

# Despite their underscores, the manual has these.
DOCUMENTED = {"sys._current_frames", "sys._getframe", "sys._is_gil_enabled", "os._exit"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def private_names(source):
    """Those that it imports from other packages, or takes from a module that it has imported."""
    nodes, modules = list(ast.walk(ast.parse(source))), set()
    for node in nodes:
        if isinstance(node, ast.Import):
            modules |= {it.asname or it.name.partition(".")[0] for it in node.names}
            yield from (it.name for it in node.names if any(map(is_private, it.name.split("."))))
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names = (f"{node.module}.{it.name}" for it in node.names)
            yield from (it for it in names if any(map(is_private, it.split("."))))
    for node in nodes:
        is_candidate = isinstance(node, ast.Attribute) and is_private(node.attr)
        if is_candidate and ast.unparse(node).partition(".")[0] in modules:
            yield ast.unparse(node)


def test_one_module_has_all_the_private_names():
    users = {
        path.name
        for path in Path(actorrt.__file__).parent.glob("*.py")
        if set(private_names(path.read_text())) - DOCUMENTED
    }
    assert users == {"_cpython.py"}


def test_a_light_future_has_the_fields_of_a_standard_one():
    standard, light = concurrent.futures.Future(), _cpython.LightFuture()
    fields = {name: value for name, value in vars(standard).items() if name != "_condition"}
    assert {name: getattr(light, name) for name in fields} == fields


def test_a_light_future_is_done_when_a_standard_one_is():
    for steps in (["set_running_or_notify_cancel"], ["cancel", "set_running_or_notify_cancel"]):
        standard, light = concurrent.futures.Future(), _cpython.LightFuture()
        for step in ["done", *steps]:
            assert getattr(light, step)() == getattr(standard, step)()
            assert light.done() == standard.done()


def test_a_standard_future_has_no_unknown_way_to_be_read():
    methods = set(filter(is_private, vars(concurrent.futures.Future)))
    assert methods - {"_get_snapshot"} == {"_invoke_callbacks", "_Future__get_result"}


def test_threading_lists_the_threads_where_the_package_does():
    assert _cpython.listed_thread() is threading.current_thread()


@isolated
def test_the_child_of_a_fork_can_have_a_new_main_thread():
    def renew():
        old = threading.main_thread()
        _cpython.renew_main_thread()
        assert threading.enumerate() == [threading.main_thread()] != [old]

    in_child(renew)


def wrap_the_shutdown():
    def finish_last():
        threading.main_thread().join()
        print("thread")

    _cpython.wrap_thread_shutdown(lambda join: lambda: (print("before"), join(), print("after")))
    threading.Thread(target=finish_last).start()
    before = _cpython.count_atexit_functions()
    atexit.register(print, "atexit")
    assert _cpython.count_atexit_functions() == before + 1


def test_an_exit_joins_the_threads_through_the_wrapper_and_then_runs_atexit():
    assert output_of(wrap_the_shutdown)[:4] == ["before", "thread", "after", "atexit"]


@isolated
def test_signal_sets_handlers_through_the_wrapper():
    seen = []
    _cpython.wrap_signal_setter(lambda _: lambda number, handler: seen.append(number))
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    assert seen == [signal.SIGUSR1]


def test_a_callback_can_go_ahead_of_those_that_a_loop_has_ready():
    async def main():
        loop, order = asyncio.get_running_loop(), []
        loop.call_soon(order.append, "ready")
        _cpython.call_first(loop, lambda: order.append("first"))
        await asyncio.sleep(0)
        return order

    assert asyncio.run(main()) == ["first", "ready"]


WAS_STARTING = _cpython.is_multiprocessing_child_starting()


def report_start():
    print("starting:", WAS_STARTING, flush=True)


def add_finalizer():
    _cpython.add_multiprocessing_finalizer(lambda: print("finalizer", flush=True), 0)


def use_multiprocessing_hooks():
    add_finalizer()
    _cpython.call_in_multiprocessing_children(add_finalizer)
    for method in ("fork", "spawn"):
        child = multiprocessing.get_context(method).Process(target=report_start)
        child.start()
        child.join()
    for _ in range(2):
        _cpython.multiprocessing_exit_function()()
        print("exited")


def run_finalizers():
    add_finalizer()
    _cpython.run_multiprocessing_finalizers()
    print("ran")


def test_the_finalizers_of_multiprocessing_can_run_early():
    assert output_of(run_finalizers) == ["finalizer", "ran"]


def test_the_hooks_of_multiprocessing():
    forked, spawned = ["starting: False", "finalizer"], ["starting: True"]
    expected = [*forked, *spawned, "finalizer", "exited", "exited"]
    assert output_of(use_multiprocessing_hooks) == expected
