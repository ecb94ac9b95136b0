//! Delayed and repeating calls.

use std::ffi::c_void;

use actorrt_core::actor::{Actor, Delivery};
use actorrt_core::base::{Handle, Lent, Result, Task, UserData};
use actorrt_core::exec::executor::{Schedule, Timer, TimerBody};
use actorrt_core::io::Loop;

use crate::actor::actorrt_actor;
use crate::boundary::{Opaque, Out, duration, give, guard, handle};
use crate::handle::actorrt_callback;
use crate::message::{actorrt_message, actorrt_run, closure_message, is_for, reserved};
use crate::status::actorrt_status;

/// The means to cancel a delayed or repeating call. Releasing it cancels nothing.
pub struct actorrt_timer;

impl Opaque for actorrt_timer {
    type Core = Timer;
}

pub(crate) fn after(delay_ns: i64) -> Schedule {
    Schedule::After(duration(delay_ns))
}

pub(crate) fn every(period_ns: i64) -> Schedule {
    Schedule::Every(duration(period_ns))
}

/// All of it is inlined, since a timer's parts would otherwise be copied from frame to frame.
#[inline(always)]
pub(crate) unsafe fn set_timer<'a, O: Handle + 'a>(
    commit: impl FnOnce(Lent<'a, O>, Task, Schedule) -> Result<TimerBody>,
    message: impl FnOnce() -> Result<(&'a O, Task)>,
    schedule: Schedule,
    timer: *mut *mut actorrt_timer,
) -> actorrt_status {
    guard(
        #[inline(always)]
        || {
            let (receiver, task) = message()?;
            let set = commit(Lent::new(receiver), task, schedule)?;
            if !timer.is_null() {
                let handle = set.into_handle();
                Out::set_optional(timer, || give(handle));
            }
            Ok(())
        },
    )
}

/// Like `actorrt_actor_enqueue`, but after `delay_ns`, and never earlier. Calls with equal
/// deadlines run in order. The call needs no room in the mailbox. `timer` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_enqueue_after(
    actor: *mut actorrt_actor,
    delay_ns: i64,
    run: actorrt_run,
    data: *mut c_void,
    drop: actorrt_callback,
    timer: *mut *mut actorrt_timer,
) -> actorrt_status {
    let message = || closure_message(actor, Ok(Delivery::Reply), run, UserData::new(data, drop));
    set_timer(Lent::<Actor>::commit_timer, message, after(delay_ns), timer)
}

/// Like `actorrt_actor_enqueue_after`, but every `period_ns`, which must be above zero, until it is
/// cancelled or the actor stops. Beats that pass while a call is waiting or running are skipped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_enqueue_every(
    actor: *mut actorrt_actor,
    period_ns: i64,
    run: actorrt_run,
    data: *mut c_void,
    drop: actorrt_callback,
    timer: *mut *mut actorrt_timer,
) -> actorrt_status {
    let message = || closure_message(actor, Ok(Delivery::Reply), run, UserData::new(data, drop));
    set_timer(Lent::<Actor>::commit_timer, message, every(period_ns), timer)
}

/// Commits a message as `actorrt_actor_enqueue_after` or `actorrt_loop_call_later` would. Reserve an
/// actor's with ACTORRT_DELIVER_REPLY. One for a batcher or a pool is refused, and stays the caller's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_message_commit_after(
    message: *mut actorrt_message,
    delay_ns: i64,
    timer: *mut *mut actorrt_timer,
) -> actorrt_status {
    #[inline(never)]
    unsafe fn on_loop(
        message: *mut actorrt_message,
        delay_ns: i64,
        timer: *mut *mut actorrt_timer,
    ) -> actorrt_status {
        set_timer(Lent::<Loop>::commit_timer, || reserved(message), after(delay_ns), timer)
    }

    if is_for::<Loop>(message) {
        return on_loop(message, delay_ns, timer);
    }
    #[allow(clippy::redundant_closure, reason = "the function's own shim is not inlined")]
    set_timer(
        #[inline(always)]
        |actor: Lent<'_, Actor>, call, schedule| actor.commit_timer(call, schedule),
        || reserved(message),
        after(delay_ns),
        timer,
    )
}

/// Like `actorrt_message_commit_after`, but repeating, as `actorrt_actor_enqueue_every` is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_message_commit_every(
    message: *mut actorrt_message,
    period_ns: i64,
    timer: *mut *mut actorrt_timer,
) -> actorrt_status {
    match is_for::<Loop>(message) {
        true => {
            set_timer(Lent::<Loop>::commit_timer, || reserved(message), every(period_ns), timer)
        }
        false => {
            set_timer(Lent::<Actor>::commit_timer, || reserved(message), every(period_ns), timer)
        }
    }
}

/// Prevents every call of the timer that has not started, even one that is already due, and drops
/// its data. `*prevented` says whether there was any. `prevented` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_timer_cancel(
    timer: *mut actorrt_timer,
    prevented: *mut bool,
) -> actorrt_status {
    guard(|| handle(timer, "timer").map(|timer| Out::report(prevented, timer.cancel())))
}
