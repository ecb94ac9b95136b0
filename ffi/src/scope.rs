//! Scopes: a lifetime for what is made inside them.

use std::ptr;

use actorrt_core::actor::call;
use actorrt_core::base::Handle;
use actorrt_core::scope::{self, Scope};

use crate::boundary::{Opaque, Out, duration, give, guard, handle, optional_handle};
use crate::error::actorrt_error;
use crate::future::actorrt_future;
use crate::status::actorrt_status;

/// Gathers the actors, timers, pools, listeners and subscriptions that are made inside it, and those
/// that they make. It holds them weakly. Releasing it stops nothing: close it first.
pub struct actorrt_scope;

impl Opaque for actorrt_scope {
    type Core = Scope;
}

/// Creates an open scope, which nothing is inside until it is entered. It lies in the current scope, if
/// there is one, whose close then takes its members too. Scopes nest up to 100 deep.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_scope_create(scope: *mut *mut actorrt_scope) -> actorrt_status {
    guard(|| Out::new(scope, "scope")?.set(give(Scope::new()?)))
}

/// Makes `scope` the current one until `actorrt_scope_leave`: for the running call, and the
/// continuations that it makes meanwhile, or else for this thread. Any number of calls and threads may
/// be in one scope. It is ACTORRT_CLOSED once the scope's close has ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_scope_enter(scope: *mut actorrt_scope) -> actorrt_status {
    guard(|| scope::enter(handle(scope, "scope")?))
}

/// Undoes the latest `actorrt_scope_enter` of `scope` by the running call or this thread, if any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_scope_leave(scope: *mut actorrt_scope) -> actorrt_status {
    guard(|| handle(scope, "scope").map(scope::leave))
}

/// The open scope that whatever is made now would join, or NULL: the one that was entered last, or else
/// that of the running actor or pool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_scope_current(scope: *mut *mut actorrt_scope) -> actorrt_status {
    guard(|| Out::new(scope, "scope")?.set(scope::current().map_or(ptr::null_mut(), give)))
}

/// Whether it still takes members, as it does until its close has ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_scope_is_open(
    scope: *mut actorrt_scope,
    is_open: *mut bool,
) -> actorrt_status {
    guard(|| Out::new(is_open, "is_open")?.set(handle(scope, "scope")?.is_open()))
}

/// Begins to close it: its listeners, timers and subscriptions end, its actors and pools drain, the
/// actors are stopped newest first, and then the pools.
///
/// `*closed` is ready when that is done. It fails with the first failure in the scope that nobody has
/// heard of. If `timeout_ns` passes first, what is left is killed, and it fails with ACTORRT_TIMEOUT.
/// The future of a later close only waits for the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_scope_close(
    scope: *mut actorrt_scope,
    timeout_ns: i64,
    closed: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let (scope, closed) = (handle(scope, "scope")?.to_ref(), Out::new(closed, "closed")?);
        closed.set(give(scope.close(duration(timeout_ns))))
    })
}

/// Gives a future that is ready when its actors and pools are all idle, and stops nothing. That fails
/// with the first failure in the scope that nobody has heard of, which the scope then forgets, or with
/// ACTORRT_TIMEOUT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_scope_drain(
    scope: *mut actorrt_scope,
    timeout_ns: i64,
    drained: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let (scope, drained) = (handle(scope, "scope")?.to_ref(), Out::new(drained, "drained")?);
        drained.set(give(scope.drain(duration(timeout_ns))))
    })
}

/// Like `actorrt_future_wait` with no timeout, for the future of a close or a drain. It runs the actors
/// of this thread's event loop meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_scope_wait(done: *mut actorrt_future) -> actorrt_status {
    guard(|| scope::wait(&handle(done, "done")?.to_ref()))
}

/// Gives `scope` a failure that has reached nobody but the log. `error` is borrowed.
///
/// An `on_failure` hook that only logs passes NULL for the current scope. Nothing is then kept if there
/// is none, or if the failure crashes the running actor and a supervisor or a monitor hears of that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_scope_report(
    scope: *mut actorrt_scope,
    error: *mut actorrt_error,
) -> actorrt_status {
    guard(|| {
        let (scope, error) = (optional_handle(scope, "scope")?, handle(error, "error")?);
        scope.map_or_else(|| call::report_unheard(error), |scope| scope.report(error));
        Ok(())
    })
}
