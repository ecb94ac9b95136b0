//! What concerns the whole process or the calling thread.

use std::ffi::c_void;

use actorrt_core::base::{Hook, UserData};
use actorrt_core::exec::wait;
use actorrt_core::top::shutdown;

use crate::boundary::{duration, guard, required};
use crate::handle::actorrt_callback;
use crate::status::actorrt_status;

/// Rises with each release that adds to this header. Nothing is ever removed or changed, so a
/// library whose `actorrt_abi_version()` is at least this has all of it.
pub const ACTORRT_ABI_VERSION: u32 = 2;

/// As a timeout: never. As a delay: so long that it never ends.
pub const ACTORRT_FOREVER: i64 = i64::MAX;

/// The ACTORRT_ABI_VERSION that the library was built with.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_abi_version() -> u32 {
    ACTORRT_ABI_VERSION
}

/// Ends the runtime, for good. It refuses new work from outside the actors, drops the timers,
/// flushes the batchers, and waits until the actors have nothing left to do. Suspended calls get
/// their actors' stop timeouts, which run together. Then it stops the actors one at a time, newest
/// first, and joins the threads.
///
/// After `timeout_ns` it drops what is still queued and returns ACTORRT_TIMEOUT, with the names
/// of the busy actors in the last error. From inside an actor it is ACTORRT_DEADLOCK. So it is
/// when it finds work for a hosted executor of the calling thread: close that, and call again. The
/// actors on the calling thread's event loop are run by this call.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_shutdown(timeout_ns: i64) -> actorrt_status {
    guard(|| shutdown::shutdown(duration(timeout_ns)))
}

/// Sets how long an exit waits without progress. It is 3 s at first, and 0 skips the drain.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_set_exit_grace(grace_ns: i64) {
    shutdown::set_exit_grace(duration(grace_ns));
}

/// Does now what a return from `main` does: it runs what is queued, lets suspended calls finish,
/// and flushes batchers, pools and closing streams. It refuses nothing and stops nothing. Unless
/// `context_type` is NULL, it waits only for the actors of that type, and for what they send.
///
/// When the exit grace passes without progress it returns ACTORRT_TIMEOUT, with the names of the
/// busy actors in the last error. It is ACTORRT_DEADLOCK where `actorrt_shutdown` is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_drain(context_type: *const u32) -> actorrt_status {
    guard(|| shutdown::drain(context_type.as_ref().copied()))
}

/// Like `actorrt_shutdown`, but it gives up only when the exit grace passes without progress.
/// Unless `context_type` is NULL, it ends only the actors of that type, and the runtime goes on.
/// After an `actorrt_drain` that gave up, pass false for `drains`: the wait for the queued work then
/// gives up after a sixth of the grace, unless some of that work came during that drain.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_finish(context_type: *const u32, drains: bool) -> actorrt_status {
    guard(|| shutdown::finish(context_type.as_ref().copied(), drains))
}

/// Has SIGTERM and SIGINT do what `actorrt_finish` does, on a thread of the library's, after which
/// the process dies by that signal. A second signal ends the drain. A signal that has a handler, or
/// is ignored, is left alone. A shutdown, and a fork in its child, restore the default action.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_shutdown_on_signals() -> actorrt_status {
    guard(shutdown::shut_down_on_signals)
}

/// The same for SIGTERM alone, for a binding: that thread calls `finish(context)`, which should call
/// `actorrt_finish`. The process dies when it returns, or when no drain has been under way for the
/// exit grace. `context` is borrowed for good.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_finish_on_sigterm(
    finish: actorrt_callback,
    context: *mut c_void,
) -> actorrt_status {
    guard(|| {
        let finish = Hook::new(Some(required(finish, "finish")?));
        shutdown::finish_on_sigterm(finish, UserData::new(context, None))
    })
}

/// Whether one of those signals has come, so that the process is going to die by it.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_is_terminating() -> bool {
    shutdown::is_terminating()
}

/// Has every blocking call on this thread call `poll(context)` each 50 ms. When that returns true,
/// the call ends with ACTORRT_INTERRUPTED, having sent and taken nothing. NULL removes the poll.
/// `context` is borrowed until then.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_thread_set_interrupt_poll(
    poll: Option<unsafe extern "C" fn(context: *mut c_void) -> bool>,
    context: *mut c_void,
) {
    wait::set_interrupt_poll(poll, context);
}

/// Has this thread's waits for a future or for room end with ACTORRT_TIMEOUT at `timeout_ns` from
/// now, if their own timeouts are later. It is how a send gets one. ACTORRT_FOREVER lifts it.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_thread_limit_waits(timeout_ns: i64) {
    wait::set_limit(duration(timeout_ns));
}
