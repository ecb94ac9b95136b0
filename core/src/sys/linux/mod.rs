//! The back end for Linux, with glibc or musl.

pub(super) mod channel;
pub(super) mod clock;
pub(super) mod close_on_fork;
pub(super) mod file;
pub(super) mod fork;
pub(super) mod fs_watcher;
pub(super) mod lookup;
pub(super) mod main_thread;
pub(super) mod memory;
mod nonblocking;
pub(super) mod poller;
pub(super) mod probe;
pub(super) mod process;
pub(super) mod sanitizer;
pub(super) mod scheduling;
pub(super) mod signal_mask;
pub(super) mod signals;
pub mod termination;
pub(super) mod thread;
pub(super) mod timer_slack;
pub(super) mod tls;

use std::ffi::c_int;
use std::io;
pub use std::os::fd::RawFd;

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Runs `action` and puts `errno` back, as a signal handler or a fork handler must.
fn preserving_errno(action: impl FnOnce()) {
    // SAFETY: `errno` is this thread's.
    let errno = unsafe { *libc::__errno_location() };
    action();
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}
