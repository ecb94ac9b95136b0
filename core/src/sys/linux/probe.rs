//! Lets one thread see whether another is computing or asleep in the kernel.

use std::fs;
use std::time::Duration;

use super::clock::read_clock;

#[derive(Clone, Copy)]
pub struct ThreadProbe {
    /// Its id in `/proc`, which is not its own if that belongs to an outer PID namespace.
    listed_as: Option<u32>,
    clock: libc::clockid_t,
}

impl ThreadProbe {
    pub fn current() -> Self {
        let mut clock = 0;
        // SAFETY: the calling thread is alive, and `clock` is writable.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
        let entry = fs::read_link("/proc/thread-self").unwrap_or_default();
        let listed_as = entry.file_name().and_then(|id| id.to_str()?.parse().ok());
        Self { listed_as, clock }
    }

    /// `None` once the thread has ended.
    pub fn cpu_time(self) -> Option<Duration> {
        read_clock(self.clock)
    }

    /// Whether the thread is running, or only lacks a core. `None` if the kernel cannot be asked: there
    /// is no `/proc` that lists it, or no descriptor to read that.
    pub fn is_runnable(self) -> Option<bool> {
        let stat = fs::read(format!("/proc/self/task/{}/stat", self.listed_as?)).ok()?;
        // The state follows the thread's name, which is in parentheses and may hold anything.
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        Some(after_name.starts_with(b" R"))
    }
}
