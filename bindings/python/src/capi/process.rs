//! What belongs to the process or to the calling thread: the end, the log and diagnostics.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;
use std::ptr;

use super::handle::*;
use super::raw::*;
use crate::sys;

infallible_calls! {
    pub fn abi_version() -> u32 = actorrt_abi_version;
    pub fn live_handles() -> usize = actorrt_live_handles;
    pub fn now() -> i64 = actorrt_now;
    pub fn set_exit_grace(grace: Time) = actorrt_set_exit_grace;
    pub fn is_terminating() -> bool = actorrt_is_terminating;
    pub fn limit_waits(timeout: Time) = actorrt_thread_limit_waits;
    pub fn adopt_thread() = actorrt_thread_adopt;
    pub fn set_log_handler(handler: Callback<LogHandler>) = actorrt_log_set_handler;
    pub fn set_debug(enabled: bool) = actorrt_debug_set;
    pub fn set_long_turn_limit(limit: Time) = actorrt_long_turn_set_limit;
    pub fn is_site_wanted() -> bool = actorrt_site_is_wanted;
}

calls! {
    pub fn shutdown(timeout: Time) = actorrt_shutdown;
    pub fn drain(scope: OnlyPython) = actorrt_drain;
    pub fn finish(scope: OnlyPython, drains: bool) = actorrt_finish;
    pub fn start_trace(path: &CStr, max_turns: usize) = actorrt_trace_start;
    pub fn stop_trace() = actorrt_trace_stop;
    pub fn dump(format: u32, of: Callback<Backtraces>) -> Value = actorrt_dump_with_backtraces;
    pub fn metrics() -> Value = actorrt_metrics;
    pub fn metrics_class(name: &CStr) -> u32 = actorrt_metrics_class;
    fn logged_error() -> Error = actorrt_log_current_error;
}

/// Whether a drain or a finish leaves the actors of other languages alone.
pub struct OnlyPython(pub bool);

static PYTHON: u32 = sys::ACTORRT_CONTEXT_PYTHON;
input!(OnlyPython => *const u32, |it| if it.0 { &PYTHON } else { ptr::null() });

pub type Backtraces = sys::actorrt_backtraces;

callback! {
    Backtraces, backtraces: Fn(&Actor) -> Value =
    |f, data, actor: *mut sys::actorrt_actor| -> *mut sys::actorrt_value {
        ManuallyDrop::new(f(data, Handle::lent(&actor))).0
    }
}

pub type LogHandler = sys::actorrt_log_handler;

callback! {
    /// It gets the level, the line, and the failure that the line reports.
    LogHandler, log_handler: Fn(u32, &CStr, Error) = |f, data, level: u32, line: *const c_char| {
        f(data, level, CStr::from_ptr(line), logged_error().unwrap_or_default());
    }
}

pub fn finish_on_sigterm(finish: impl Stateless + Fn()) -> Result {
    // SAFETY: it needs no context, and an extension module is never unloaded.
    check(unsafe { sys::actorrt_finish_on_sigterm(plain(finish), ptr::null_mut()) })
}

/// Says where the calling thread's next send comes from.
pub fn announce_site(method: &CStr, file: &CStr, line: u32) {
    let (method, file, function) = (method.as_ptr(), file.as_ptr(), ptr::null());
    // SAFETY: the strings are copied.
    unsafe { sys::actorrt_site_announce(&sys::actorrt_site { method, file, line, function }) }
}

/// Returns true to interrupt a blocking call.
type Poll<'a> = &'a dyn Fn() -> bool;

thread_local! {
    /// The `Poll` that is in force, or NULL. Waits nest when a signal handler makes one.
    static POLL: Cell<*mut c_void> = const { Cell::new(ptr::null_mut()) };
}

/// # Safety
/// `poll` is NULL, or a `Poll` that lives until it is replaced.
unsafe fn replace_poll(poll: *mut c_void) -> *mut c_void {
    unsafe extern "C" fn call(poll: *mut c_void) -> bool {
        // SAFETY: see above.
        unsafe { (*poll.cast::<Poll<'_>>())() }
    }
    // SAFETY: promised by the caller.
    unsafe { sys::actorrt_thread_set_interrupt_poll((!poll.is_null()).then_some(call), poll) };
    POLL.replace(poll)
}

/// Has the blocking calls in `action` ask `poll` every 50 ms.
pub fn with_interrupt_poll<T>(poll: Option<Poll<'_>>, action: impl FnOnce() -> T) -> T {
    struct Outer(*mut c_void);
    impl Drop for Outer {
        fn drop(&mut self) {
            // SAFETY: it belongs to a frame that is further up the stack.
            unsafe { replace_poll(self.0) };
        }
    }
    let own = poll.as_ref().map_or(ptr::null(), ptr::from_ref);
    // SAFETY: the guard replaces it before it goes out of scope.
    let _outer = Outer(unsafe { replace_poll(own.cast_mut().cast()) });
    action()
}

/// Ends the polling for the rest of the innermost `with_interrupt_poll`.
pub fn stop_polling() {
    // SAFETY: it is NULL.
    unsafe { replace_poll(ptr::null_mut()) };
}
