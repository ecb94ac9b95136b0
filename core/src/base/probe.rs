//! Lets one thread see whether another is computing or asleep.

use std::time::Duration;

use super::{context, sync};

use crate::sys;

#[derive(Clone, Copy)]
pub struct ThreadProbe {
    system: sys::ThreadProbe,
    number: u32,
}

impl ThreadProbe {
    pub fn current() -> Self {
        Self { system: sys::ThreadProbe::current(), number: context::thread_number() }
    }

    /// `None` once the thread has ended.
    pub fn cpu_time(self) -> Option<Duration> {
        self.system.cpu_time()
    }

    /// Whether the thread is running, or only lacks a core or one of our locks. `None` if the
    /// system cannot tell.
    pub fn is_runnable(self) -> Option<bool> {
        // On both sides, since it may get the lock, or begin to wait for one, while the system is asked.
        let awaits_lock = || sync::may_await_lock(self.number);
        if awaits_lock() {
            return Some(true);
        }
        let to_system = self.system.is_runnable();
        if awaits_lock() { Some(true) } else { to_system }
    }
}
