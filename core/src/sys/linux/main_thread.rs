//! Reading the main thread's signal mask from another thread.
//!
//! Only `/proc` shows it, and only as it is at that moment. It has extra signals while the thread
//! starts another, and lacks some while the thread waits for signals, since the kernel then lets
//! those in.

use std::ffi::c_long;
use std::time::Duration;
use std::{fs, thread};

use super::clock::{monotonic_time, read_clock};
use super::signal_mask::SignalMask;

const PAUSE: Duration = Duration::from_micros(100);
/// How long the main thread gets to show its mask. It may have to wait for a core first.
const MAX_WAIT: Duration = Duration::from_millis(200);
/// A thread that has computed for this long is not just on its way out of a wait.
const COMPUTING: Duration = Duration::from_micros(200);

/// The system calls that change the mask while they wait, each with the argument that asks for it.
const SIGNAL_WAITS: [(c_long, usize); 6] = [
    (libc::SYS_rt_sigtimedwait, 0),
    (libc::SYS_rt_sigsuspend, 0),
    (libc::SYS_ppoll, 3),
    (libc::SYS_pselect6, 5),
    (libc::SYS_epoll_pwait, 4),
    (libc::SYS_epoll_pwait2, 4),
];

#[derive(PartialEq)]
enum Activity {
    Running,
    Asleep,
    /// In one of `SIGNAL_WAITS`, or the system does not say.
    MayAwaitSignals,
}

/// `None` if it cannot be seen. The caller is another of the host's threads.
pub fn main_thread_mask() -> Option<SignalMask> {
    let (own, began, cpu_time_before) = (SignalMask::current(), monotonic_time(), cpu_time());
    while monotonic_time() < began + MAX_WAIT {
        let (before, shown) = (activity(), shown_mask()?);
        // A program that waits for a signal blocks it in all its threads, so also in this one.
        let at_most = shown.with(own);
        match activity() {
            _ if shown == own && !shown.has_reserved() => return Some(shown),
            _ if shown.is_temporary() => {}
            _ if shown == at_most => return Some(shown),
            after if after != before => {}
            Activity::MayAwaitSignals => return Some(at_most),
            Activity::Running if cpu_time() < cpu_time_before + COMPUTING => {}
            Activity::Running | Activity::Asleep => return Some(shown),
        }
        thread::sleep(PAUSE);
    }
    None
}

fn shown_mask() -> Option<SignalMask> {
    let status = fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let digits = status.lines().find_map(|line| line.strip_prefix("SigBlk:"))?;
    u64::from_str_radix(digits.trim(), 16).ok().map(SignalMask)
}

fn activity() -> Activity {
    let call = fs::read_to_string("/proc/self/syscall").unwrap_or_default();
    let mut fields = call.split_whitespace();
    let number = match fields.next().map(str::parse::<c_long>) {
        None => return activity_by_kernel_function(),
        Some(Err(_)) => return Activity::Running,
        Some(Ok(number)) => number,
    };
    match SIGNAL_WAITS.iter().find(|wait| wait.0 == number) {
        Some(&(_, mask)) if fields.nth(mask) != Some("0x0") => Activity::MayAwaitSignals,
        _ => Activity::Asleep,
    }
}

/// For a process that has given up its privileges, and so may not see its own system calls.
fn activity_by_kernel_function() -> Activity {
    let may_await = |name: &str| ["sig", "poll", "select"].iter().any(|it| name.contains(it));
    match fs::read_to_string("/proc/self/wchan").as_deref() {
        Ok("0") => Activity::Running,
        Ok(name) if !name.is_empty() && !may_await(name) => Activity::Asleep,
        _ => Activity::MayAwaitSignals,
    }
}

fn cpu_time() -> Duration {
    // How the kernel names the CPU clock of a thread. The C library tells it only for a `pthread_t`.
    let clock = !(std::process::id() as libc::clockid_t) << 3 | 6;
    read_clock(clock).unwrap_or_default()
}
