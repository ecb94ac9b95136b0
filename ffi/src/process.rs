//! What concerns the whole process or the calling thread.

use std::ffi::c_void;

use actorrt_core::{shutdown, wait};

use crate::boundary::{duration, guard};
use crate::status::actorrt_status;

/// Rises with each release that adds to this header. Nothing is ever removed or changed, so a
/// library whose `actorrt_abi_version()` is at least this has all of it.
pub const ACTORRT_ABI_VERSION: u32 = 1;

/// As a timeout: never. As a delay: so long that it never ends.
pub const ACTORRT_FOREVER: i64 = i64::MAX;

/// The ACTORRT_ABI_VERSION that the library was built with.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_abi_version() -> u32 {
    ACTORRT_ABI_VERSION
}

/// Ends the runtime, for good. It refuses new work from outside the actors, drops the timers,
/// flushes the batchers, and waits until the actors have nothing left to do. Then it stops them
/// all and joins the threads.
///
/// After `timeout_ns` it drops what is still queued and returns ACTORRT_TIMEOUT, with the names
/// of the busy actors in the last error. From inside an actor it is ACTORRT_DEADLOCK. So it is
/// when it finds work for a hosted executor of the calling thread: close that, and call again. The
/// actors on the calling thread's event loop are run by this call.
#[unsafe(no_mangle)]
pub extern "C" fn actorrt_shutdown(timeout_ns: i64) -> actorrt_status {
    guard(|| shutdown::shutdown(duration(timeout_ns)))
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
