//! Event loops: running them, and calls that run on them.

use std::ffi::{c_int, c_void};

use actorrt_core::base::task::Closure;
use actorrt_core::base::{Handle, Lent, Result, Task, UserData, tsan};
use actorrt_core::io::{Loop, Until};

use crate::actor::actorrt_actor;
use crate::boundary::{Opaque, Out, duration, give, guard, handle, nanoseconds, required};
use crate::executor::actorrt_executor;
use crate::handle::actorrt_callback;
use crate::message::{actorrt_message, actorrt_message_type, actorrt_run, reserve_with};
use crate::status::actorrt_status;
use crate::timer::{actorrt_timer, after, every, set_timer};

/// An event loop. Unless a function says otherwise, a thread's loop and all that is made from it are
/// for that thread alone: on another, a call is ACTORRT_INVALID_ARGUMENT. Any thread may release them.
/// No callback runs inside the call that sets it off.
pub struct actorrt_loop;

impl Opaque for actorrt_loop {
    type Core = Loop;
}

/// The calling thread's loop, which is made on first use and closed when the thread ends. It starts
/// no thread. A scheduler's worker has none, unless it is a dedicated thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_current(
    event_loop: *mut *mut actorrt_loop,
) -> actorrt_status {
    guard(|| Out::new(event_loop, "event_loop")?.set(give(Loop::current()?)))
}

/// A loop whose callbacks are messages of `actor`, and which any thread may use. Nobody has to run it:
/// its events come from the loop that the actor lives on, or else from a thread of the library's.
/// What is made from it ends when the actor does, and only a stream or a timer keeps that alive.
/// Input is read in the actor's turn, so reads pause while the actor is behind.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_of_actor(
    actor: *mut actorrt_actor,
    event_loop: *mut *mut actorrt_loop,
) -> actorrt_status {
    guard(|| Out::new(event_loop, "event_loop")?.set(give(Loop::of(handle(actor, "actor")?)?)))
}

unsafe fn run(event_loop: *mut actorrt_loop, until: Until<'_>) -> Result<usize> {
    // A callback may close the loop, and release the caller's reference.
    handle(event_loop, "event_loop")?.to_ref().run(until)
}

/// Runs until it is stopped, or nothing is left: no call, timer, watcher or open socket, and no call
/// of its actors that is queued, delayed or suspended. No way of running may be used from a callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_run(event_loop: *mut actorrt_loop) -> actorrt_status {
    guard(|| run(event_loop, Until::Idle).map(drop))
}

/// Runs until it is stopped, even with nothing to do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_run_forever(event_loop: *mut actorrt_loop) -> actorrt_status {
    guard(|| run(event_loop, Until::Stopped).map(drop))
}

/// Waits up to `timeout_ns` for events, unless nothing is left, and runs those that have come. With 0
/// it only polls. `*callbacks`, which may be NULL, is how many ran; actors' turns count as one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_run_once(
    event_loop: *mut actorrt_loop,
    timeout_ns: i64,
    callbacks: *mut usize,
) -> actorrt_status {
    let until = Until::Event(duration(timeout_ns));
    guard(|| run(event_loop, until).map(|count| Out::report(callbacks, count)))
}

/// Runs until it is stopped, or `condition(data)` is false. That is asked before each iteration, and
/// at least every 10 ms.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_run_while(
    event_loop: *mut actorrt_loop,
    condition: Option<unsafe extern "C" fn(data: *mut c_void) -> bool>,
    data: *mut c_void,
) -> actorrt_status {
    guard(|| {
        let condition = required(condition, "condition")?;
        run(event_loop, Until::False(&|| tsan::in_host(|| condition(data)))).map(drop)
    })
}

/// Ends the current run after its iteration or, if there is none, the next run. Any thread may call
/// it, and what another thread has posted before still runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_stop(event_loop: *mut actorrt_loop) -> actorrt_status {
    guard(|| handle(event_loop, "event_loop")?.stop())
}

/// Does what the end of its thread would: ends its watchers and sockets with no further event, drops
/// its calls, and stops its actors, which finish on the shared scheduler. Using it is ACTORRT_CLOSED
/// from then on, and `actorrt_loop_current` makes a new one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_close(event_loop: *mut actorrt_loop) -> actorrt_status {
    guard(|| handle(event_loop, "event_loop")?.close())
}

/// The executor of the actors that are to live on the loop's thread. Any thread may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_executor(
    event_loop: *mut actorrt_loop,
    executor: *mut *mut actorrt_executor,
) -> actorrt_status {
    guard(|| {
        Out::new(executor, "executor")?.set(give(handle(event_loop, "event_loop")?.executor()?))
    })
}

/// For another loop that is to drive this one: a descriptor that is readable whenever
/// `actorrt_loop_run_once` has something to do, a timer's call included. It is borrowed, and lives as
/// long as the handle. Any thread may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_descriptor(
    event_loop: *mut actorrt_loop,
    descriptor: *mut c_int,
) -> actorrt_status {
    guard(|| {
        Out::new(descriptor, "descriptor")?.set(handle(event_loop, "event_loop")?.descriptor()?)
    })
}

/// How long it is until its next deadline: 0 if a call is waiting, ACTORRT_FOREVER if it has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_next_timeout(
    event_loop: *mut actorrt_loop,
    timeout_ns: *mut i64,
) -> actorrt_status {
    guard(|| {
        let timeout = Out::new(timeout_ns, "timeout_ns")?;
        timeout.set(nanoseconds(handle(event_loop, "event_loop")?.next_timeout()?))
    })
}

unsafe fn closure_call<'a>(
    event_loop: *mut actorrt_loop,
    run: actorrt_run,
    data: UserData,
) -> Result<(&'a Loop, Task)> {
    let (event_loop, run) = (handle(event_loop, "event_loop")?, required(run, "run")?);
    Ok((event_loop, Closure::new(Some(run), data).into_task(|shape| event_loop.reserve(shape))?))
}

/// Has the loop call `run(data, actor_context)` soon, and then `drop(data)`. The context is NULL on a
/// thread's loop. Calls run in the order of posting. Any thread may post.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_post(
    event_loop: *mut actorrt_loop,
    run: actorrt_run,
    data: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| {
        let (event_loop, call) = closure_call(event_loop, run, UserData::new(data, drop))?;
        Lent::new(event_loop).post(call)
    })
}

/// Reserves a call to build in place, as `actorrt_actor_reserve` does a message. Post it with
/// `actorrt_message_commit`, or make it a timer's with `actorrt_message_commit_after` or `_every`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_reserve(
    event_loop: *mut actorrt_loop,
    call_type: *const actorrt_message_type,
    message: *mut *mut actorrt_message,
    data: *mut *mut c_void,
) -> actorrt_status {
    guard(|| {
        let event_loop = handle(event_loop, "event_loop")?;
        let call_type = required(call_type.as_ref(), "call_type")?;
        required(call_type.run, "call_type.run")?;
        reserve_with(call_type, message, data, |shape| event_loop.reserve(shape))
    })
}

/// Like `actorrt_loop_post`, but after `delay_ns`, and never earlier. `timer` may be NULL. Any thread
/// may cancel it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_call_later(
    event_loop: *mut actorrt_loop,
    delay_ns: i64,
    run: actorrt_run,
    data: *mut c_void,
    drop: actorrt_callback,
    timer: *mut *mut actorrt_timer,
) -> actorrt_status {
    let call = || closure_call(event_loop, run, UserData::new(data, drop));
    set_timer(Lent::<Loop>::commit_timer, call, after(delay_ns), timer)
}

/// Like `actorrt_loop_call_later`, but every `period_ns`, which must be above zero, until it is
/// cancelled. Beats that pass while a call is waiting or running are skipped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_loop_call_every(
    event_loop: *mut actorrt_loop,
    period_ns: i64,
    run: actorrt_run,
    data: *mut c_void,
    drop: actorrt_callback,
    timer: *mut *mut actorrt_timer,
) -> actorrt_status {
    let call = || closure_call(event_loop, run, UserData::new(data, drop));
    set_timer(Lent::<Loop>::commit_timer, call, every(period_ns), timer)
}
