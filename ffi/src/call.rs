//! What the running call can say about itself.

use std::ffi::{c_char, c_void};
use std::ptr;

use actorrt_core::actor::call;
use actorrt_core::base::task::Closure;
use actorrt_core::base::{Handle, UserData};
use actorrt_core::exec::call::{Call, keep_call};

use crate::actor::actorrt_actor;
use crate::boundary::{Opaque, Out, give, guard, handle, lossy_text, required};
use crate::error::actorrt_error;
use crate::future::actorrt_future;
use crate::handle::actorrt_callback;
use crate::message::actorrt_run;
use crate::status::actorrt_status;
use crate::value::{actorrt_value, take_value};

/// Keeps the data of a call that has suspended: see `actorrt_call_keep`.
///
/// The `actorrt_call_` functions act on the message, method, continuation or hook that the calling
/// thread is running for an actor. Anywhere else they are ACTORRT_INVALID_ARGUMENT, unless they say
/// otherwise. Those that keep a call, answer it or fail it also work in a task.
pub struct actorrt_call;

impl Opaque for actorrt_call {
    type Core = Call;
}

/// Gives the call's future its value. Without this it is nil. A call with no future ignores it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_call_return(value: *mut actorrt_value) -> actorrt_status {
    guard(|| call::answer(take_value(value, "value")?))
}

/// Has `future` end the call: its value is the result, and its failure is as `actorrt_call_fail`.
/// Cancelling the call's future cancels it too, unless something else waits for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_call_return_future(future: *mut actorrt_future) -> actorrt_status {
    guard(|| call::answer_with(handle(future, "future")?))
}

/// Fails the call. The error goes to its future or, if it has none, to the actor's `on_failure`.
/// Then the actor's error policy applies, unless `actorrt_error_mark_abort` has marked the error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_call_fail(error: *mut actorrt_error) -> actorrt_status {
    guard(|| call::fail(handle(error, "error")?))
}

/// Fails the call for its caller's mistake. The error goes to its future or else to the log, and
/// the actor is unharmed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_call_refuse(error: *mut actorrt_error) -> actorrt_status {
    guard(|| call::refuse(handle(error, "error")?))
}

/// Notes on `error` that it arose in `method` of the running actor, which the log says if nobody
/// reads the failure. Only an error's first note counts, and outside an actor it does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_call_blame(
    error: *mut actorrt_error,
    method: *const c_char,
) -> actorrt_status {
    guard(|| {
        call::blame(handle(error, "error")?, &required(lossy_text(method), "method")?);
        Ok(())
    })
}

/// For a call that suspends: its data is not dropped when it returns, but when `*call` is
/// released. It works in any continuation too. Elsewhere there is nothing to keep, and `*call` is
/// NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_call_keep(call: *mut *mut actorrt_call) -> actorrt_status {
    guard(|| Out::new(call, "call")?.set(keep_call().map_or(ptr::null_mut(), give)))
}

/// Adds `data` to the call's own, to be dropped with it. It works wherever there is a call to keep.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_call_attach(
    data: *mut c_void,
    drop: actorrt_callback,
) -> actorrt_status {
    guard(|| call::attach(UserData::new(data, drop)))
}

/// For a stop hook that suspends: the actor's exit is not announced until `future` is ready, or
/// until a later kill. Its failure fails the stop's future, and is not logged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_call_defer_exit(future: *mut actorrt_future) -> actorrt_status {
    guard(|| call::defer_exit(handle(future, "future")?))
}

/// Opens an exclusive section: the actor runs nothing but this call, whether it blocks or suspends.
/// The continuations that are made in the section count as this call. Sections nest, and each must be
/// closed before the last of those returns.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_call_begin_exclusive() -> actorrt_status {
    guard(call::begin_exclusive)
}

/// Closes the innermost exclusive section.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_call_end_exclusive() -> actorrt_status {
    guard(call::end_exclusive)
}

/// Whether an exclusive section is open; false outside an actor.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_call_is_exclusive() -> bool {
    call::is_exclusive()
}

/// Asks `actor` to call `run(data, its context)` as a callback: a call that needs no room, and that
/// it takes even while it is blocked on the caller, in its stop hook too. If a wait for `*future`
/// would close such a cycle, the callback runs on the actor's thread, inside the wait that it is in.
/// If the actor can only run on the calling thread, it runs now, unless an exclusive section has
/// suspended. `drop(data)` is called in every case.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_actor_call_back(
    actor: *mut actorrt_actor,
    run: actorrt_run,
    data: *mut c_void,
    drop: actorrt_callback,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    let closure = Closure::new(run, UserData::new(data, drop));
    guard(|| {
        let (actor, future) = (handle(actor, "actor")?, Out::new(future, "future")?);
        required(run, "run")?;
        future.set(give(actor.to_ref().call_back(closure)?))
    })
}
