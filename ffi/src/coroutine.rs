//! Calls that go on as coroutines which the host schedules itself.

use std::ffi::c_void;

use actorrt_core::actor::coroutine::{self, Notice};
use actorrt_core::base::{Handle, UserData, tsan};

use crate::actor::actorrt_actor;
use crate::boundary::{Out, guard, handle, required};
use crate::error::{actorrt_error, with_lent_error};
use crate::future::actorrt_future;
use crate::handle::actorrt_callback;
use crate::promise::actorrt_promise;
use crate::status::actorrt_status;

/// What the host is to do about a coroutine.
#[repr(C)]
pub enum actorrt_coroutine_notice {
    /// Try its step again: the exclusive section that kept it out has closed. This may come more
    /// than once, from inside the call that ends another coroutine, its step or its section.
    ACTORRT_COROUTINE_ADMITTED = 0,
    /// Cancel it, as its future has been. It takes further steps to unwind.
    ACTORRT_COROUTINE_CANCELLED = 1,
    /// Fail the wait that it has named with `error`: a deadlock, or a stop that ends a wait for
    /// input.
    ACTORRT_COROUTINE_WAIT_FAILED = 2,
    /// Unwind it with `error`: its actor was killed, or the stop timeout has passed.
    ACTORRT_COROUTINE_ABORTED = 3,
    /// Destroy it now: its executor has closed. This comes on the fallback, and may follow its end.
    ACTORRT_COROUTINE_ORPHANED = 4,
}

/// Hears of a coroutine, on its executor's thread unless the notice says otherwise. `error` is
/// borrowed, or NULL.
pub type actorrt_coroutine_handler = Option<
    unsafe extern "C" fn(
        data: *mut c_void,
        notice: actorrt_coroutine_notice,
        error: *mut actorrt_error,
    ),
>;

/// For a language whose own event loop schedules its coroutines: the running call, of an actor on a
/// hosted executor, goes on as one that is to answer `promise`. Until `actorrt_coroutine_end` it is
/// a suspended call, and keeps the actor alive. The next message waits for its first step.
///
/// `*id` names it among the actor's, and is never reused. Pass true for `in_stop_hook` if it is a
/// part of that: nothing then interrupts it. While an ending has to wait for a coroutine, the
/// executor is set busy, so do not also call `actorrt_hosted_set_busy`. It is
/// ACTORRT_INVALID_ARGUMENT if another of the actor's coroutines has `promise`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_coroutine_begin(
    promise: *mut actorrt_promise,
    in_stop_hook: bool,
    handler: actorrt_coroutine_handler,
    data: *mut c_void,
    drop: actorrt_callback,
    id: *mut u64,
) -> actorrt_status {
    use actorrt_coroutine_notice::*;
    guard(|| {
        let data = UserData::new(data, drop);
        let (promise, handler) = (handle(promise, "promise")?, required(handler, "handler")?);
        let id = Out::new(id, "id")?;
        let notify = move |notice: Notice<'_>| {
            let (notice, error) = match notice {
                Notice::Admitted => (ACTORRT_COROUTINE_ADMITTED, None),
                Notice::Cancelled => (ACTORRT_COROUTINE_CANCELLED, None),
                Notice::WaitFailed(error) => (ACTORRT_COROUTINE_WAIT_FAILED, Some(error)),
                Notice::Aborted(error) => (ACTORRT_COROUTINE_ABORTED, Some(error)),
                Notice::Orphaned => (ACTORRT_COROUTINE_ORPHANED, None),
            };
            with_lent_error(error, |error| data.lend_to_call(|data| handler(data, notice, error)));
        };
        id.set(coroutine::begin(promise, in_stop_hook, Box::new(notify))?.into())
    })
}

/// Calls `step(data)` now, as `actorrt_actor_run_here` would, to run the coroutine up to its next
/// suspension. An exclusive section that it opens lasts from step to step, and keeps out the
/// actor's messages and other coroutines. Once it has taken a tuple, a signal or a received value,
/// a cancel fails until it suspends. If a cancel comes first, taking one fails with
/// ACTORRT_CANCELLED.
///
/// `*ran` is false if the step has to wait for ACTORRT_COROUTINE_ADMITTED, or if the handler has
/// just been given ACTORRT_COROUTINE_CANCELLED. It is ACTORRT_CLOSED after the end, or the
/// executor's close.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_coroutine_step(
    actor: *mut actorrt_actor,
    id: u64,
    step: actorrt_callback,
    data: *mut c_void,
    ran: *mut bool,
) -> actorrt_status {
    guard(|| {
        let (actor, step) = (handle(actor, "actor")?.to_ref(), required(step, "step")?);
        let ran = Out::new(ran, "ran")?;
        ran.set(actor.step_coroutine(id.into(), || tsan::in_host(|| step(data)))?)
    })
}

/// Says that the running step is about to suspend on `future`, which the host waits for by its own
/// means. A cancel, a stop and the deadlock check then follow that wait. It is ACTORRT_CLOSED if
/// the future waits for input, which the actor's stop has ended, and that wait is then withdrawn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_coroutine_await(future: *mut actorrt_future) -> actorrt_status {
    guard(|| coroutine::set_awaited(handle(future, "future")?))
}

/// For a host that meets a cancel before its notice. `*taken` is true, once and in place of the
/// notice, if the coroutine's future has been cancelled. It is false while the coroutine is
/// suspended in an exclusive section, which a cancel waits for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_coroutine_take_cancel(
    actor: *mut actorrt_actor,
    id: u64,
    taken: *mut bool,
) -> actorrt_status {
    guard(|| {
        let (actor, taken) = (handle(actor, "actor")?, Out::new(taken, "taken")?);
        taken.set(actor.take_coroutine_cancel(id.into()))
    })
}

/// Lets a cancel succeed again, after a task on the side has taken something in
/// `actorrt_promise_run_step` that turns out not to be on its way to the coroutine.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_coroutine_allow_cancel(
    actor: *mut actorrt_actor,
    id: u64,
) -> actorrt_status {
    guard(|| handle(actor, "actor").map(|actor| actor.publish_coroutine_wait(id.into())))
}

/// Like `actorrt_call_end_exclusive`, for a section that the coroutine has opened and that is left
/// outside its steps, as by a generator's finalizer. It does nothing after the coroutine's end. The
/// same threads may call it as `actorrt_coroutine_end`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_coroutine_end_exclusive(
    actor: *mut actorrt_actor,
    id: u64,
) -> actorrt_status {
    guard(|| handle(actor, "actor")?.to_ref().end_coroutine_exclusive(id.into()))
}

/// Ends a coroutine that has finished, or that will get no more steps, and closes its exclusive
/// sections. It does not answer the promise. It does nothing the second time. Call it on the
/// executor's thread, or on any once that has closed: otherwise it is ACTORRT_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_coroutine_end(
    actor: *mut actorrt_actor,
    id: u64,
) -> actorrt_status {
    guard(|| handle(actor, "actor")?.to_ref().end_coroutine(id.into()))
}
