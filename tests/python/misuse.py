"""Calls the exports with each kind of bad argument. Run it as `misuse.py LIBRARY [FUNCTION...]`.

The arguments come from the types in the header. So a new export is covered as it stands, or else
fails here until this file says what it takes.
"""

import ctypes
import os
import sys
import tempfile
import traceback
from ctypes import CFUNCTYPE, byref, c_char_p, c_double, c_int64, c_size_t, c_void_p

from c_header import functions
from clang.cindex import TypeKind

INVALID_ARGUMENT = 1
UNTOUCHED = b"\xa5" * 256

# Where the header allows NULL, besides a value, options, a context and its drop function.
OPTIONAL = {
    "actor_end_construction": "error",
    "actor_enqueue_after": "timer",
    "actor_enqueue_every": "timer",
    "actor_expose": "name",
    "actor_reserve": "site",
    "actor_enqueue_all": "site",
    "actor_trap_exits": "handler",
    "call_receive": "predicate",
    "call_receive_async": "predicate",
    "condition_broadcast": "woken",
    "condition_broadcast_with": "woken",
    "condition_signal": "woke",
    "condition_signal_with": "woke",
    "construction_begin": "maker",
    "construction_claim": "actor",
    "drain": "context_type",
    "error_create": "type_name",
    "error_describe": "status type_name message original",
    "finish": "context_type",
    "future_cancel": "prevented",
    "future_then": "promise",
    "future_then_as": "promise",
    "future_then_on": "executor promise",
    "future_try_withdraw": "withdrawn",
    "hosted_create": "fallback",
    "loop_call_every": "timer",
    "loop_call_later": "timer",
    "loop_run_once": "callbacks",
    "message_commit_after": "timer",
    "message_commit_every": "timer",
    "message_commit_task": "future",
    "pool_sizes": "threads queued delayed",
    "pool_stop": "stopped",
    "pool_submit": "future",
    "promise_set_error": "accepted",
    "promise_set_value": "accepted",
    "queue_sizes": "queued delayed",
    "ref_kill": "exited",
    "ref_stop": "exited",
    "ref_tell_after": "timer",
    "ref_tell_every": "timer",
    "ref_tell_typed_after": "timer",
    "ref_tell_typed_every": "timer",
    "report_unread": "type_name",
    "router_resize": "done failure",
    "scope_report": "scope",
    "simulation_describe": "seed now_ns",
    "stream_set_handler": "handler",
    "subscription_cancel": "was_active",
    "task_describe": "priority delay_ns",
    "timer_cancel": "prevented",
    "topic_publish": "key",
    "topic_publish_async": "key",
    "topic_subscribe": "subscription",
    "topic_subscribe_opaque": "subscription",
    "topic_subscribe_typed": "name subscription",
}
# With no status to give, these only have to survive.
WITHOUT_STATUS = {
    "retain",
    "release",
    "log_set_handler",
    "site_announce",
    "status_name",
    "thread_set_interrupt_poll",
}
CONTEXTS = {"context", "data", "item", "memory", "object", "remains", "state"}
REFERENCES = {"actor", "router", "supervised", "supervisor"}
NOT_NIL = {"value_create_keyed.object"}
# Text for people is kept even if it is not UTF-8, and a path or a frame may be any bytes.
LOSSY = {"call_blame.method", "log_write.line", "error_create.type_name", "error_create.message"}
LOSSY |= {"metrics_class.name"}


class World:
    """One handle of each kind."""

    def __init__(self, path):
        self.library = ctypes.CDLL(path)
        self.library.actorrt_last_error.restype = c_char_p
        self.runs = self.drops = 0
        self.run = CFUNCTYPE(c_void_p)(self._count_run)
        self.drop = CFUNCTYPE(None)(self._count_drop)
        # It serves as a callback that does nothing, on any thread.
        self.idle = self.library.actorrt_simulation_current
        self.message_type = (c_void_p * 4)(8, 8, ctypes.cast(self.idle, c_void_p), None)
        self.handles = self._make_handles()

    def _count_run(self):
        self.runs += 1

    def _count_drop(self):
        self.drops += 1

    def call(self, name, *arguments):
        plain = [c_int64(it) if isinstance(it, int) else it for it in arguments]
        return self.library[f"actorrt_{name}"](*plain)

    def make(self, name, *arguments, then=()):
        made = c_void_p()
        assert self.call(name, *arguments, byref(made), *then) == 0, (name, self.last_error())
        return made

    def last_error(self):
        return self.library.actorrt_last_error().decode()

    def reserve(self, kind):
        """A message for that kind of receiver."""
        before, after = ([1], [None]) if kind == "actor" else ([], [])
        arguments = [self.handles[kind], *before, self.message_type, *after]
        return self.make(f"{kind}_reserve", *arguments, then=[byref(c_void_p())])

    def _make_handles(self):
        make, idle = self.make, self.idle
        actor, loop = make("actor_create", None, None, None), make("loop_current")
        future, found = c_void_p(), {}

        def keep():
            found["call"], found["cause"] = make("call_keep"), make("cause_current")

        @CFUNCTYPE(c_void_p)
        def factory():
            child = make("actor_create", None, None, None)
            self.call("actor_start", child)
            return child.value

        self.factory = factory
        self.call("actor_start", actor)
        self.call("debug_set", 1)
        self.call("actor_enqueue", actor, 0, keeper := CFUNCTYPE(None)(keep), None, None)
        self.call("actor_wait_till_caught_up", actor)
        self.call("debug_set", 0)
        del keeper
        simulation = make("simulation_create", None)
        self.call("simulation_close", simulation)
        batcher = make("batcher_create", actor, None, idle, None, None)
        supervisor = make("supervisor_create", None)
        hour, handler = 3600 * 10**9, [idle, None, None]
        topic = make("topic_create")
        return found | {
            "actor": actor,
            "batch": make("batcher_pop", batcher),
            "batcher": batcher,
            "condition": make("condition_create"),
            "error": make("error_create", 14, None, b"failed", None),
            "executor": make("hosted_create", None, then=[byref(c_void_p())]),
            "promise": make("promise_create", then=[byref(future)]),
            "future": future,
            "inactivity": make("loop_watch_inactivity", loop, hour, *handler),
            "listener": make("loop_listen", loop, b"127.0.0.1", 0, None, *handler),
            "loop": loop,
            "pool": make("pool_create", None, None, None, None),
            "queue": make("queue_create", 0, 0, 0),
            "router": make("router_create", byref(actor), 1, 0),
            "scope": make("scope_create"),
            "simulation": simulation,
            "space": make("space_create", None),
            "stream": make("loop_adopt", loop, os.pipe()[1], None),
            "subscription": make("topic_subscribe_typed", topic, actor, 0, None, *handler),
            "supervised": make("supervisor_supervise", supervisor, 0, factory, None, None),
            "supervisor": supervisor,
            "task": make("task_create", None, *handler),
            "timer": make("actor_enqueue_after", actor, hour, *handler),
            "topic": topic,
            "udp": make("loop_bind_udp", loop, b"127.0.0.1", 0, *handler),
            "value": make("value_create_list", None, 0),
            "watcher": make("loop_watch_fd", loop, os.pipe()[0], 1, *handler),
            "weak": make("weak_create", actor),
        }


class Parameter:
    """What to pass for it, and what it must refuse."""

    def __init__(self, world, function, cursor):
        self.name, self.type = cursor.spelling, cursor.type.get_canonical()
        self.world, self.function = world, function
        self.spelling = cursor.type.spelling.replace("struct ", "").replace("actorrt_", "")
        self.is_optional = self.name in OPTIONAL.get(function, "").split()
        self.is_output = False
        self.bad = {}
        if self.type.kind == TypeKind.POINTER:
            self.good = self._pointer(self.type.get_pointee())
        elif self.type.kind == TypeKind.ENUM:
            self.good = 1
            self.bad = {"an unknown value": 1000, "a negative value": -1}
        else:
            self.good = self._number()

    def _number(self):
        if self.type.kind == TypeKind.DOUBLE:
            return c_double(1)
        if self.name == "descriptor":
            return os.pipe()[0]
        return 128 if self.function.endswith("_init") else 1

    def _handle(self, kinds):
        handles = self.world.handles | {"message": self.world.reserve("actor")}
        self.bad = {f"a {kind}": it for kind, it in handles.items() if kind not in kinds}
        self.bad["no handle"] = ctypes.create_string_buffer(64)
        self.is_optional |= kinds == {"value"} and f"{self.function}.{self.name}" not in NOT_NIL
        if kinds == {"message"} and self.function == "message_commit_task":
            return self.world.reserve("pool")
        return handles[min(kinds)]

    def _pointer(self, pointee):
        world, spelling = self.world, self.spelling
        base = spelling.removeprefix("const ").split()[0]
        kinds = REFERENCES if base == "ref" else {base} & {*world.handles, "message"}
        if pointee.kind == TypeKind.FUNCTIONPROTO:
            self.is_optional |= self.name == "drop"
            return world.drop if self.name == "drop" else world.run
        if base == "void" and self.name == "handle":
            return self._handle(set(world.handles))
        if spelling == "void *" and self.name in CONTEXTS:
            self.is_optional = True
            return c_void_p(1)
        if kinds and spelling == f"{base} *":
            return self._handle(kinds)
        if kinds and spelling == f"{base} *const *":
            # A value may be NULL, which says nothing of a pointer to one.
            is_optional = self.is_optional
            item, self.is_optional = self._handle(kinds), is_optional
            self.bad = {what: (c_void_p * 2)(address(it), None) for what, it in self.bad.items()}
            return (c_void_p * 2)(item, None)
        if spelling == "const char *":
            if self.name != "path" and f"{self.function}.{self.name}" not in LOSSY:
                self.bad["bad UTF-8"] = b"\xff"
            return {"host": b"127.0.0.1", "path": b"file"}.get(self.name, b"name")
        if spelling in ("const void *", "const uint8_t *"):
            return b"bytes"
        if spelling == "const void *const *":
            return (c_void_p * 1)(1)
        if spelling == "const uint32_t *":
            return (ctypes.c_uint32 * 1)(1)
        if spelling == "const message_type *":
            return world.message_type
        if spelling == "const typed_call *":
            return (c_void_p * 7)(address(world.message_type), None, address(world.run))
        if spelling in ("const field *", "const site *"):
            return ctypes.create_string_buffer(pointee.get_size())
        if base.endswith(("_options", "_settings")) and not self.function.endswith("_init"):
            self.is_optional = pointee.is_const_qualified()
            self.bad["options with no size"] = ctypes.create_string_buffer(len(UNTOUCHED))
            options = ctypes.create_string_buffer(pointee.get_size())
            world.call(f"{base}_init", options, c_size_t(pointee.get_size()))
            return options
        assert not pointee.is_const_qualified(), f"say what to pass as {spelling} {self.name}"
        assert spelling != "void *", f"say whether {self.name} is a context or a handle"
        self.is_output = True
        return ctypes.create_string_buffer(UNTOUCHED, len(UNTOUCHED))


def address(pointer):
    return ctypes.cast(pointer, c_void_p)


def check_refused(world, name, parameters, culprit, what, argument):
    given = any(it.name == "drop" for it in parameters)
    drops, handles = world.drops, world.call("live_handles")
    world.call("registry_remove", b"stale")
    status = world.call(name, *[argument if it is culprit else it.good for it in parameters])
    if name in WITHOUT_STATUS:
        return
    case = f"{name} with {what} as `{culprit.name}`: status {status}, {world.last_error()!r}"
    assert status == INVALID_ARGUMENT, case
    assert f"`{culprit.name}`" in world.last_error(), f"the error does not name it. {case}"
    assert (world.runs, world.drops - drops) == (0, given), f"wrong runs or drops. {case}"
    assert world.call("live_handles") == handles, f"a handle has leaked. {case}"
    outputs = [it.good.raw for it in parameters if it.is_output]
    assert all(output == UNTOUCHED for output in outputs), f"an output is touched. {case}"


def check_allowed(world, name, parameters, absent):
    arguments = [world.idle if it.good is world.run else it.good for it in parameters]
    arguments[parameters.index(absent)] = None
    if world.call(name, *arguments) == INVALID_ARGUMENT:
        assert f"`{absent.name}`" not in world.last_error(), f"{name}: {world.last_error()}"


def misuse(library, function, absent):
    """With `absent`, that one call may have any effect. Otherwise none of the calls may."""
    name, world = function.spelling.removeprefix("actorrt_"), World(library)
    parameters = [Parameter(world, name, it) for it in function.get_arguments()]
    pointers = [it for it in parameters if it.type.kind == TypeKind.POINTER]
    if function.result_type.spelling != "enum actorrt_status":
        assert name in WITHOUT_STATUS or not (pointers or any(it.bad for it in parameters))
    assert set(OPTIONAL.get(name, "").split()) <= {it.name for it in pointers}
    if absent is not None:
        if parameters[absent].is_optional:
            check_allowed(world, name, parameters, parameters[absent])
        return
    for parameter in parameters:
        null = {"NULL": None} if parameter in pointers and not parameter.is_optional else {}
        for what, argument in (null | parameter.bad).items():
            check_refused(world, name, parameters, parameter, what, argument)


def passes_in_a_child(library, function, absent):
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status:
            print(f"{function.spelling} ended with {status}", flush=True)
        return status == 0
    try:
        misuse(library, function, absent)
        os._exit(0)
    except BaseException:
        traceback.print_exc(limit=-1)
        os._exit(1)


def main(library, *names):
    chosen = [it for it in functions() if not names or it.spelling in names]
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        passed = [
            it
            for it in chosen
            if all(
                passes_in_a_child(library, it, absent)
                for absent in [None, *range(len(list(it.get_arguments())))]
            )
        ]
    print(*(it.spelling for it in passed), sep="\n")
    return len(passed) != len(chosen)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
