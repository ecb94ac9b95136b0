//! Conditions.

use actorrt_core::actor;
use actorrt_core::exec::future::Condition;

use crate::boundary::{Opaque, Out, duration, give, guard, handle};
use crate::future::actorrt_future;
use crate::status::actorrt_status;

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

/// Joins the line. The future is nil after a signal, or fails with ACTORRT_TIMEOUT. One that has
/// timed out, been cancelled or been destroyed uses up no signal.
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
    guard(|| handle(condition, "condition").map(|condition| Out::report(woke, condition.signal())))
}

/// Wakes every waiter. `*woken`, which may be NULL, says how many.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_condition_broadcast(
    condition: *mut actorrt_condition,
    woken: *mut usize,
) -> actorrt_status {
    guard(|| handle(condition, "condition").map(|it| Out::report(woken, it.broadcast())))
}
