//! How late the kernel may end a thread's timed waits, so as to share interrupts: 50 µs by default.

use std::ffi::c_ulong;

/// Has the timed waits in `action` end on time. The thread's own setting is put back, since the
/// host's code runs with it, and the threads and processes which that starts inherit it.
pub fn without_timer_slack<T>(action: impl FnOnce() -> T) -> T {
    // SAFETY: it changes only when this thread's waits end. Zero would stand for the default.
    let set = |nanoseconds: c_ulong| unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, nanoseconds) };
    // SAFETY: no preconditions.
    let slack = unsafe { libc::prctl(libc::PR_GET_TIMERSLACK) };
    let _restore =
        (slack > 1 && set(1) == 0).then(|| scopeguard::guard(slack, |it| _ = set(it as _)));
    action()
}
