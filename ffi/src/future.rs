//! Futures.

use std::ffi::{c_char, c_void};
use std::ptr;

use actorrt_core::actor::{self, Actor};
use actorrt_core::base::error::ErrorHandle;
use actorrt_core::base::{Result, UserData, error, tsan};
use actorrt_core::exec::{Future, Outcome, future};

use crate::actor::actorrt_actor;
use crate::boundary::{
    Opaque, Out, array, duration, give, guard, handle, handle_if_valid, lend, optional_handle,
    optional_text, required,
};
use crate::error::{actorrt_error, with_lent_error};
use crate::executor::actorrt_executor;
use crate::handle::actorrt_callback;
use crate::promise::actorrt_promise;
use crate::status::actorrt_status;
use crate::value::{actorrt_value, give_value, lend_value};

/// A value or an error that comes later. It can be read any number of times. A failure that nobody
/// has read is logged when the future is destroyed.
pub struct actorrt_future;

impl Opaque for actorrt_future {
    type Core = Future;
}

/// Receives a future's outcome: `error` is NULL if it succeeded. Both are borrowed.
pub type actorrt_continuation = Option<
    unsafe extern "C" fn(data: *mut c_void, value: *mut actorrt_value, error: *mut actorrt_error),
>;

fn read(future: &Future) -> Result<Outcome> {
    future.read().ok_or_else(|| error!(Timeout, "the future is not ready"))
}

/// Whether the outcome is there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_is_ready(
    future: *mut actorrt_future,
    ready: *mut bool,
) -> actorrt_status {
    #[inline(never)]
    unsafe fn checked(future: *mut actorrt_future, ready: *mut bool) -> actorrt_status {
        guard(|| Out::new(ready, "ready")?.set(handle(future, "future")?.is_ready()))
    }
    // Each await begins here, and has no other use for the guard.
    match handle_if_valid(future).filter(|_| !ready.is_null() && !Actor::is_any_observed()) {
        Some(future) => {
            ready.write(future.is_ready());
            actorrt_status::ACTORRT_OK
        }
        None => checked(future, ready),
    }
}

/// Blocks until the future is ready, whether or not it failed. Any other status is about the wait,
/// and cancels nothing: ACTORRT_TIMEOUT, ACTORRT_DEADLOCK if it could never end, or ACTORRT_CLOSED
/// if the waiting actor is killed, or is reentrant and stops.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_wait(
    future: *mut actorrt_future,
    timeout_ns: i64,
) -> actorrt_status {
    guard(|| actor::wait(handle(future, "future")?, duration(timeout_ns)))
}

/// Waits, and gives the value. If the future failed, this fails with its status and message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_get(
    future: *mut actorrt_future,
    timeout_ns: i64,
    value: *mut *mut actorrt_value,
) -> actorrt_status {
    guard(|| {
        let (future, value) = (handle(future, "future")?, Out::new(value, "value")?);
        actor::wait(future, duration(timeout_ns))?;
        value.set(give_value(read(future)??))
    })
}

/// Gives a ready future's value and a NULL error, or else its error and nil. It never waits:
/// ACTORRT_TIMEOUT if the future is not ready.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_outcome(
    future: *mut actorrt_future,
    value: *mut *mut actorrt_value,
    error: *mut *mut actorrt_error,
) -> actorrt_status {
    guard(|| {
        let (value, error) = (Out::new(value, "value")?, Out::new(error, "error")?);
        let outcome = read(handle(future, "future")?)?;
        error.set(
            outcome.clone().err().map_or(ptr::null_mut(), |it| give(ErrorHandle::create(it))),
        )?;
        value.set(give_value(outcome.unwrap_or_default()))
    })
}

/// Fails the future with ACTORRT_CANCELLED, unless it is ready or its call is running. A queued
/// call is dropped at once, on this thread. The cancel also reaches the calls, tasks, combined futures,
/// gets, puts, condition waits and receives that only this future waits for. It does nothing if one of
/// those has just used something up. `*prevented`, which may be NULL, says whether this prevented the
/// result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_cancel(
    future: *mut actorrt_future,
    prevented: *mut bool,
) -> actorrt_status {
    guard(|| handle(future, "future").map(|future| Out::report(prevented, future.cancel())))
}

/// For a reader that gives up without using the outcome: cancels the future or, if it has just taken
/// a signal, a received value or a tuple, gives that back. The value returns to its place at once, and the
/// signal goes to the next waiter. A broadcast is not passed on. A call that is running is refused its
/// first take, and is cancelled when it suspends. Nobody may read the future afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_withdraw(future: *mut actorrt_future) -> actorrt_status {
    guard(|| handle(future, "future").map(|future| future.withdraw()))
}

/// Like `actorrt_future_withdraw`. `*withdrawn`, which may be NULL, is false if the future's call has
/// itself taken something, which cannot be given back, or if it is a send or a put that has gone in.
/// Then wait for the outcome, and use it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_try_withdraw(
    future: *mut actorrt_future,
    withdrawn: *mut bool,
) -> actorrt_status {
    guard(|| handle(future, "future").map(|future| Out::report(withdrawn, future.try_withdraw())))
}

/// A future with the outcome of `future`, or else with ACTORRT_TIMEOUT after `timeout_ns`. The timeout
/// holds no thread, and reaches `future` as the cancel of a call that awaits it would. If that would lose
/// a tuple, a signal or a received value, `*timed` waits until it would not, or gets the answer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_within(
    future: *mut actorrt_future,
    timeout_ns: i64,
    timed: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let (future, timed) = (handle(future, "future")?, Out::new(timed, "timed")?);
        timed.set(give(future.within(duration(timeout_ns))?))
    })
}

/// A future that is nil already. It is borrowed, and lasts as long as the process.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_future_nil() -> *mut actorrt_future {
    tsan::in_library(|| lend(Future::nil()))
}

/// Calls `continuation` once with the outcome, and never inside this call: as a message of the
/// calling actor, which it keeps alive, or outside an actor on the shared scheduler. If that actor
/// stops first, the outcome is ACTORRT_CLOSED.
///
/// `promise` may be NULL. It is the one that the continuation is to answer: cancelling its future
/// makes the outcome ACTORRT_CANCELLED, and reaches `future` as `actorrt_future_cancel` says. A plain
/// promise or a delay is left alone. Waits for its future are checked for deadlock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_then(
    future: *mut actorrt_future,
    promise: *mut actorrt_promise,
    continuation: actorrt_continuation,
    data: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| {
        let data = UserData::new(data, drop);
        let (future, promise) = (handle(future, "future")?, optional_handle(promise, "promise")?);
        actor::then(future, promise.map(|promise| &**promise), resume(continuation, data)?)
    })
}

/// Like `actorrt_future_then`, but as a message of `actor`, whichever thread calls this. It takes no
/// room in the mailbox. If `actor` has stopped, this is ACTORRT_CLOSED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_then_as(
    future: *mut actorrt_future,
    actor: *mut actorrt_actor,
    promise: *mut actorrt_promise,
    continuation: actorrt_continuation,
    data: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| {
        let data = UserData::new(data, drop);
        let (future, promise) = (handle(future, "future")?, optional_handle(promise, "promise")?);
        let (actor, resume) = (handle(actor, "actor")?, resume(continuation, data)?);
        actor::then_as(future, promise.map(|promise| &**promise), actor, resume)
    })
}

/// Like `actorrt_future_then`, but always outside any actor, on `executor` or, if that is NULL, on
/// the shared scheduler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_then_on(
    future: *mut actorrt_future,
    executor: *mut actorrt_executor,
    promise: *mut actorrt_promise,
    continuation: actorrt_continuation,
    data: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| {
        let data = UserData::new(data, drop);
        let (future, promise) = (handle(future, "future")?, optional_handle(promise, "promise")?);
        let (executor, resume) =
            (optional_handle(executor, "executor")?, resume(continuation, data)?);
        actor::then_on(future, promise.map(|promise| &**promise), executor, resume)
    })
}

#[inline]
unsafe fn resume(
    continuation: actorrt_continuation,
    data: UserData,
) -> Result<impl FnMut(&Outcome) + Send + 'static> {
    let continuation = required(continuation, "continuation")?;
    Ok(move |outcome: &Outcome| {
        let value = outcome.as_ref().map_or(ptr::null_mut(), lend_value);
        with_lent_error(outcome.as_ref().err(), |error| {
            data.lend_to_call(|data| continuation(data, value, error));
        });
    })
}

unsafe fn inputs<'a>(futures: *const *mut actorrt_future, count: usize) -> Result<Vec<&'a Future>> {
    array(futures, count, "futures")?.iter().map(|&future| handle(future, "futures")).collect()
}

/// A future for the list of all the values, or for the first failure, which cancels none of the
/// others. Cancelling it reaches them, as `actorrt_future_cancel` says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_when_all(
    futures: *const *mut actorrt_future,
    count: usize,
    all: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| Out::new(all, "all")?.set(give(future::when_all(&inputs(futures, count)?))))
}

/// Like `actorrt_future_when_all`, but the result is nil, so such futures nest to any depth.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_join(
    futures: *const *mut actorrt_future,
    count: usize,
    all: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| Out::new(all, "all")?.set(give(future::join(&inputs(futures, count)?))))
}

/// A future for the index of the first of one or more to be ready, whether or not it failed. It
/// cancels none of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_when_any(
    futures: *const *mut actorrt_future,
    count: usize,
    any: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| Out::new(any, "any")?.set(give(future::when_any(&inputs(futures, count)?)?)))
}

/// A future that is nil after `delay_ns`. Cancelling or destroying it frees its timer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_future_delay(
    delay_ns: i64,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| Out::new(future, "future")?.set(give(actor::delay(duration(delay_ns))?)))
}

/// Logs now, and not at their destruction, the failed futures that nobody has read. It is for a host
/// that may end without destroying its objects. Unless `type_name` is NULL or empty, it logs only those
/// whose error's `original` is an opaque value with that type name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_report_unread(type_name: *const c_char) -> actorrt_status {
    guard(|| optional_text(type_name, "type_name").map(future::report_unread_of))
}
