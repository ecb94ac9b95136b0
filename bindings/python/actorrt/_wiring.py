"""Gives the native module the parts of this package that it calls. `helpers.rs` lists them."""

import contextvars
import sys
import types
from collections.abc import Generator
from typing import Any

from . import (
    _actor,
    _calls,
    _diagnostics,
    _errors,
    _events,
    _futures,
    _guards,
    _hooks,
    _lazy,
    _log,
    _loops,
    _matching,
    _members,
    _native,
    _pool_future,
    _process,
    _spaces,
)


def _await_future(future: _native.Future[Any]) -> Generator[Any, None, Any]:
    from ._awaiting import await_future

    return await_future(future)


def install() -> None:
    helpers = types.SimpleNamespace(
        actor_class=_actor.Actor,
        function_class=types.FunctionType,
        method_class=types.MethodType,
        lazy_classes=_lazy.CLASSES,
        pool_future_class=_pool_future.PoolFuture,
        modules=sys.modules,
        adopt=_pool_future.adopt,
        new_context=contextvars.Context,
        copy_context=contextvars.copy_context,
        run_in_context=contextvars.Context.run,
        getattr=getattr,
        to_exception=_errors.to_exception,
        describe_exception=_errors.describe_exception,
        describe_member=_members.describe_member,
        missing_member=_members.missing_member,
        log=_log.log,
        end_child=_process.end_child,
        on_long_wait=_loops.on_long_wait,
        after_event=_hooks.after_event,
        on_stop=_hooks.on_stop,
        on_failure=_hooks.on_failure,
        continue_call=_lazy.continue_call,
        hide_lazy=_lazy.hide,
        route_call=_guards.route_call,
        is_refusal=_members.is_refusal,
        await_future=_await_future,
        add_done_callback=_futures.add_done_callback,
        remove_done_callback=_futures.remove_done_callback,
        wrap_space=_spaces.wrap_space,
        describe_field=_matching.describe_field,
        is_equal=_matching.is_equal,
        check_actual=_matching.check_actual,
        check_formal=_matching.check_formal,
        then=_futures.then,
        export_future=_futures.export_future,
        relay_timer=_calls.relay_timer,
        dispatch_event=_events.dispatch,
        find_sender=_diagnostics.find_sender,
    )
    has_gil = sys.version_info < (3, 13) or sys._is_gil_enabled()
    _native.install(helpers, has_gil)
    _process.install_hooks()
