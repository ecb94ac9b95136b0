//! Catching the signals that ask the process to end, and dying by them later.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::{io, mem, ptr};

pub use libc::{SIGINT, SIGTERM};

use super::preserving_errno;
use super::signals::{action, set_handler};

/// No thread waits for a signal, so one that finds our handler takes its default action.
const DISARMED: i32 = -1;
const ARMED: i32 = 0;
/// Added to the first signal's number when a second comes.
const REPEATED: i32 = 1 << 8;

/// One of those, or the signal that has come. It is a futex.
static STATE: AtomicI32 = AtomicI32::new(DISARMED);
/// The process that armed it. A signal can reach the child of a fork before its fork hooks have run.
static OWNER: AtomicI32 = AtomicI32::new(0);

extern "C" fn on_signal(signal: c_int) {
    let note = |state| match state {
        DISARMED => None,
        ARMED => Some(signal),
        first => Some(first | REPEATED),
    };
    // SAFETY: all of this is safe in a signal handler.
    preserving_errno(|| unsafe {
        let is_ours = OWNER.load(SeqCst) == libc::getpid();
        if is_ours && STATE.fetch_update(SeqCst, SeqCst, note).is_ok() {
            wake();
        } else {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    });
}

fn wake() {
    let wake = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the address is a static's.
    unsafe { libc::syscall(libc::SYS_futex, STATE.as_ptr(), wake, c_int::MAX) };
}

pub fn has_default_action(signal: c_int) -> bool {
    action(signal).sa_sigaction == libc::SIG_DFL
}

/// True if the caller must now see to it that a thread calls [`wait`].
pub fn arm() -> bool {
    OWNER.store(std::process::id() as i32, SeqCst);
    STATE.compare_exchange(DISARMED, ARMED, SeqCst, SeqCst).is_ok()
}

/// Call after [`arm`], for SIGTERM or SIGINT.
pub fn catch(signal: c_int) -> io::Result<()> {
    // SAFETY: `on_signal` is safe in a signal handler.
    unsafe { set_handler(signal, on_signal) }
}

/// Blocks until a signal has come, and gives that. `None` once it is disarmed.
pub fn wait() -> Option<c_int> {
    let wait = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    loop {
        match STATE.load(SeqCst) {
            DISARMED => return None,
            // SAFETY: the address is a static's, and there is no timeout.
            ARMED => unsafe {
                libc::syscall(libc::SYS_futex, STATE.as_ptr(), wait, ARMED, ptr::null::<u8>());
            },
            state => return Some(state & !REPEATED),
        }
    }
}

pub fn has_come() -> bool {
    STATE.load(SeqCst) > ARMED
}

pub fn is_repeated() -> bool {
    STATE.load(SeqCst) >= REPEATED
}

/// Gives the signals their default action back. False if one has come, and it is too late.
pub fn disarm() -> bool {
    let found = STATE.compare_exchange(ARMED, DISARMED, SeqCst, SeqCst);
    if found.is_ok() {
        reset();
        wake();
    }
    found.unwrap_or_else(|state| state) <= ARMED
}

/// Disarms it in the child of a fork, even if a signal has come.
pub(super) fn in_child() {
    if OWNER.load(SeqCst) != 0 {
        reset();
    }
}

fn reset() {
    STATE.store(DISARMED, SeqCst);
    for signal in [SIGTERM, SIGINT] {
        if action(signal).sa_sigaction == on_signal as *const () as usize {
            // SAFETY: no preconditions.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
    }
}

/// Writes what C's `stdout` has buffered, which a death by a signal would lose.
pub fn flush_stdout() {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: libc keeps the stream for as long as the process lives.
    super::signal_mask::without_sigpipe(|| unsafe { libc::fflush(stdout) });
}

/// Takes the default action of `signal`.
pub fn die_by(signal: c_int) -> ! {
    // SAFETY: all zeros is an empty set.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
        libc::raise(signal);
        // The first process of a container ignores that. This is how a shell would report it.
        libc::_exit(128 + signal)
    }
}
