//! Conditions.

use std::ptr;

use actorrt_core::actor;
use actorrt_core::exec::future::Condition;

use crate::boundary::{Opaque, Out, duration, give, guard, handle};
use crate::future::actorrt_future;
use crate::status::actorrt_status;
use crate::value::{actorrt_value, take_value};

/// A line of waiters. Those left when it is destroyed fail with ACTORRT_CLOSED.
pub struct actorrt_condition;

impl Opaque for actorrt_condition {
    type Core = Condition;
}

/// Makes a condition.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_condition_create(
    condition: *mut *mut actorrt_condition,
) -> actorrt_status {
    guard(|| Out::new(condition, "condition")?.set(give(Condition::new())))
}

/// Joins the line. The future has the signal's value, which is nil for a plain one, or fails with
/// ACTORRT_TIMEOUT. One that has timed out, been cancelled or been destroyed uses up no signal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_condition_wait(
    condition: *mut actorrt_condition,
    timeout_ns: i64,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let (condition, future) = (handle(condition, "condition")?, Out::new(future, "future")?);
        let signalled = condition.wait();
        actor::expire(&signalled, duration(timeout_ns))?;
        future.set(give(signalled))
    })
}

/// Wakes the oldest waiter. `*woke`, which may be NULL, says whether there was one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_condition_signal(
    condition: *mut actorrt_condition,
    woke: *mut bool,
) -> actorrt_status {
    actorrt_condition_signal_with(condition, ptr::null_mut(), woke)
}

/// Like `actorrt_condition_signal`, and the waiter gets `value`. With no waiter it is not kept.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_condition_signal_with(
    condition: *mut actorrt_condition,
    value: *mut actorrt_value,
    woke: *mut bool,
) -> actorrt_status {
    guard(|| {
        let (condition, value) = (handle(condition, "condition")?, take_value(value, "value")?);
        Out::report(woke, condition.signal(&value));
        Ok(())
    })
}

/// Wakes every waiter. `*woken`, which may be NULL, says how many.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_condition_broadcast(
    condition: *mut actorrt_condition,
    woken: *mut usize,
) -> actorrt_status {
    actorrt_condition_broadcast_with(condition, ptr::null_mut(), woken)
}

/// Like `actorrt_condition_broadcast`, and each waiter gets `value`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_condition_broadcast_with(
    condition: *mut actorrt_condition,
    value: *mut actorrt_value,
    woken: *mut usize,
) -> actorrt_status {
    guard(|| {
        let (condition, value) = (handle(condition, "condition")?, take_value(value, "value")?);
        Out::report(woken, condition.broadcast(&value));
        Ok(())
    })
}
