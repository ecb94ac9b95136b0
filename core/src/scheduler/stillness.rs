//! Tells a sleeping thread from a preempted one where the kernel cannot be asked.
//!
//! Neither uses CPU time. But a preempted thread soon gets a core again, and then keeps it for a
//! whole time slice, while one that polls between sleeps only ever uses a little. The wait for that
//! slice is counted in looks and not in time, so it grows when the watcher is short of a core too.

use std::time::Duration;

use super::monitor::TICK;
use crate::base::clock::Instant;
use crate::sys::{Affinity, ThreadId};

/// How often to look.
pub const INTERVAL: Duration = TICK;
/// About 50 ms, in which a dozen threads can each have a slice of one core.
const LOOKS: usize = 125;
/// With more threads than this to a core, the wait grows with their number.
const THREADS_PER_CORE: usize = 5;
/// A thread has computed if it used this much between two looks, and a quarter of that time.
const BURST: Duration = Duration::from_micros(300);
const MAX_DOUBLINGS: u32 = 6;

/// The looks at a thread during one call.
#[derive(Default)]
pub struct Stillness {
    /// The time and the thread's CPU time.
    last_look: Option<(Instant, Duration)>,
    /// How many looks in a row found it still.
    looks: usize,
    /// Of the wait. One more each time that the thread computes after it was taken for asleep.
    doublings: u32,
}

impl Stillness {
    /// It waits four times as long, for a watcher that cannot take a wrong guess back.
    pub fn cautious() -> Self {
        Self { doublings: 2, ..Self::default() }
    }

    /// False if the thread has computed since the last look.
    pub fn look(&mut self, cpu_time: Duration) -> bool {
        let now = Instant::now();
        let is_still = self.last_look.replace((now, cpu_time)).is_none_or(|(then, before)| {
            cpu_time.saturating_sub(before) < BURST.max(now.since(then) / 4)
        });
        self.looks = if is_still { self.looks + 1 } else { 0 };
        is_still
    }

    /// Whether it would have had a core by now, if it were one of `rivals` threads that want one.
    pub fn is_asleep(&self, rivals: usize) -> bool {
        let least = LOOKS << self.doublings;
        let cores = || Affinity::of(ThreadId::current()).map_or(1, |it| it.count());
        self.looks >= least && self.looks >= least * rivals.div_ceil(cores() * THREADS_PER_CORE)
    }

    pub fn note_mistake(&mut self) {
        self.doublings = (self.doublings + 1).min(MAX_DOUBLINGS);
    }
}
