//! Promises.

use actorrt_core::actor::call;
use actorrt_core::future::{Promise, PromiseHandle};

use crate::boundary::{Opaque, Out, give, guard, handle};
use crate::error::actorrt_error;
use crate::future::actorrt_future;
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
        let made = Promise::new();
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

/// Tells deadlock detection that the promise cannot be answered before `needed` is ready, in place
/// of what it needed before. It is for a binding whose coroutines wait by other means.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_promise_depend_on(
    promise: *mut actorrt_promise,
    needed: *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        call::depend_on(handle(promise, "promise")?, handle(needed, "needed")?);
        Ok(())
    })
}
