//! Promises.

use std::ffi::c_void;

use actorrt_core::actor::call;
use actorrt_core::base::tsan;
use actorrt_core::exec::Promise;
use actorrt_core::exec::future::{PromiseHandle, step};

use crate::boundary::{Opaque, Out, give, guard, handle, required};
use crate::error::actorrt_error;
use crate::future::actorrt_future;
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;
use crate::value::{actorrt_value, take_value};

/// The writing end of a future. The first answer wins. If it is destroyed with none, its future
/// fails with ACTORRT_CLOSED.
pub struct actorrt_promise;

impl Opaque for actorrt_promise {
    type Core = PromiseHandle;
}

/// Makes a promise and its future.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_promise_create(
    promise: *mut *mut actorrt_promise,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let (promise, future) = (Out::new(promise, "promise")?, Out::new(future, "future")?);
        let made = Promise::for_host();
        promise.set(give(PromiseHandle::create(made.0)))?;
        future.set(give(made.1))
    })
}

/// Answers with `value`. `*accepted`, which may be NULL, is false if the future was answered,
/// cancelled or destroyed first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_promise_set_value(
    promise: *mut actorrt_promise,
    value: *mut actorrt_value,
    accepted: *mut bool,
) -> actorrt_status {
    guard(|| {
        let (promise, value) = (handle(promise, "promise")?, take_value(value, "value")?);
        Out::report(accepted, promise.settle(Ok(value)));
        Ok(())
    })
}

/// Like `actorrt_promise_set_value`, with a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_promise_set_error(
    promise: *mut actorrt_promise,
    error: *mut actorrt_error,
    accepted: *mut bool,
) -> actorrt_status {
    guard(|| {
        let (promise, error) = (handle(promise, "promise")?, handle(error, "error")?);
        Out::report(accepted, promise.settle(Err((**error).clone())));
        Ok(())
    })
}

/// Like `actorrt_promise_set_error`, for a caller's mistake that shows only after its call has
/// suspended. As with `actorrt_call_refuse`, no actor's error policy applies to `error`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_promise_refuse(
    promise: *mut actorrt_promise,
    error: *mut actorrt_error,
) -> actorrt_status {
    guard(|| {
        let (promise, error) = (handle(promise, "promise")?, handle(error, "error")?);
        error.mark_as_refusal();
        promise.settle(Err((**error).clone()));
        Ok(())
    })
}

/// Answers with the outcome of `source`, when that comes. Cancelling the promise's future
/// cancels `source` too, unless something else waits for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_promise_set_future(
    promise: *mut actorrt_promise,
    source: *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let promise = handle(promise, "promise")?;
        call::forward(handle(source, "source")?, promise);
        Ok(())
    })
}

/// For a binding whose coroutines wait by other means: says that the promise's call is suspended on
/// `needed`, in place of what it needed before. Deadlock detection follows this link, and so does a
/// cancel, as in `actorrt_future_then`. It takes one of the future's waiters to be this call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_promise_depend_on(
    promise: *mut actorrt_promise,
    needed: *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        call::suspend_by_host(handle(promise, "promise")?, handle(needed, "needed")?);
        Ok(())
    })
}

/// For such a binding: calls `step(data)` now, on behalf of the promise's call. Once it has taken a
/// tuple, a signal or a received value, a cancel fails until the call next suspends, by
/// `actorrt_promise_depend_on` or as a coroutine. If a cancel comes first, taking one fails with
/// ACTORRT_CANCELLED. So do not use this for a call that has been told of its cancel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_promise_run_step(
    promise: *mut actorrt_promise,
    step: actorrt_callback,
    data: *mut c_void,
) -> actorrt_status {
    guard(|| {
        let (promise, step) = (handle(promise, "promise")?, required(step, "step")?);
        step::run_for_host(promise, || tsan::in_host(|| step(data)));
        Ok(())
    })
}
