//! Which signals a thread blocks.

use std::ffi::c_int;
use std::{mem, ptr};

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGPIPE, SIGSEGV, SIGSTOP, SIGSYS, SIGTRAP};

use super::sanitizer::has_sanitizer;

/// A crash must reach the host's crash reporter.
pub(super) const FAULTS: [c_int; 7] = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP];
/// The C library keeps these for itself, so no program can block them.
const RESERVED: [c_int; 2] = [32, 33];

/// A set of signals, with bit n - 1 for signal n, as the kernel prints it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SignalMask(pub(super) u64);

impl SignalMask {
    fn of(signals: impl IntoIterator<Item = c_int>) -> Self {
        Self(signals.into_iter().fold(0, |bits, signal| bits | 1 << (signal - 1)))
    }

    /// Every signal that can be blocked, and is no fault.
    fn asynchronous() -> Self {
        Self(!Self::of(FAULTS.into_iter().chain(RESERVED).chain([SIGKILL, SIGSTOP])).0)
    }

    /// What the calling thread blocks.
    pub fn current() -> Self {
        let set = change(libc::SIG_BLOCK, &Self(0).to_set());
        Self::of((1..=64).filter(|&signal| has(&set, signal)))
    }

    /// Has the calling thread block these, and no others.
    pub fn apply(self) {
        change(libc::SIG_SETMASK, &self.to_set());
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether a thread has it only while the C library, or this one, starts a thread or a program.
    /// AddressSanitizer does the same, but leaves SIGPIPE out.
    pub(super) fn is_temporary(self) -> bool {
        let left_out = Self::of(has_sanitizer().then_some(SIGPIPE));
        self.has_reserved() || self.with(left_out) == Self::asynchronous()
    }

    pub(super) fn has_reserved(self) -> bool {
        self.0 & Self::of(RESERVED).0 != 0
    }

    fn to_set(self) -> libc::sigset_t {
        // SAFETY: all zeros is an empty set, and `sigaddset` checks the number.
        unsafe {
            let (mut set, mut left) = (mem::zeroed(), self.0);
            while left != 0 {
                libc::sigaddset(&mut set, left.trailing_zeros() as c_int + 1);
                left &= left - 1;
            }
            set
        }
    }
}

/// Returns the mask that the thread had.
fn change(how: c_int, set: &libc::sigset_t) -> libc::sigset_t {
    // SAFETY: all zeros is an empty set, and both sets outlive the call.
    unsafe {
        let mut previous = mem::zeroed();
        libc::pthread_sigmask(how, set, &mut previous);
        previous
    }
}

fn has(set: &libc::sigset_t, signal: c_int) -> bool {
    // SAFETY: it only reads the set.
    unsafe { libc::sigismember(set, signal) == 1 }
}

fn is_pending(signal: c_int) -> bool {
    let mut set = SignalMask(0).to_set();
    // SAFETY: the set is writable.
    unsafe { libc::sigpending(&mut set) };
    has(&set, signal)
}

/// Runs `action` with every asynchronous signal blocked. A thread started in it inherits that.
pub fn with_signals_blocked<T>(action: impl FnOnce() -> T) -> T {
    let previous = change(libc::SIG_SETMASK, &SignalMask::asynchronous().to_set());
    let result = action();
    change(libc::SIG_SETMASK, &previous);
    result
}

/// Runs a write to what may be a pipe, and takes back the SIGPIPE that it raises. It blocks no other
/// signal, since the write may never end.
pub fn without_sigpipe<T>(write: impl FnOnce() -> T) -> T {
    let pipe = SignalMask::of([SIGPIPE]).to_set();
    let was_blocked = has(&change(libc::SIG_BLOCK, &pipe), SIGPIPE);
    let host_has_one = was_blocked && is_pending(SIGPIPE);
    let written = write();
    // Not only after a failure: a write that a reader's close cuts short raises it too.
    if !host_has_one {
        // SAFETY: it only reads the set, and all zeros is a valid timeout.
        unsafe { libc::sigtimedwait(&pipe, ptr::null_mut(), &mem::zeroed()) };
    }
    if !was_blocked {
        change(libc::SIG_UNBLOCK, &pipe);
    }
    written
}
