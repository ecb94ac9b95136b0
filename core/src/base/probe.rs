//! Tells whether other threads are blocked, for the schedulers' ticks and the pools' stall checks.
//!
//! A thread's CPU clock tells idle from busy, and the kernel's state tells asleep from preempted.
//! Where the kernel cannot be asked, a [`Sampler`] guesses: a preempted thread soon gets a core and
//! keeps it for a time slice, while one that polls between sleeps only ever uses a little. It
//! counts that wait in samples and not in time, so the wait grows when the sampler is short of a
//! core too.

use std::time::Duration;

use super::clock::Instant;
use super::{context, sync};
use crate::sys::{self, CpuSet, ThreadId};

/// How often to sample while guessing.
pub const SAMPLE_INTERVAL: Duration = Duration::from_micros(400);
/// About 50 ms, in which a dozen threads can each have a slice of one core.
const QUIET_SAMPLES: usize = 125;
/// With more threads than this to a core, the wait grows with their number.
const THREADS_PER_CORE: usize = 5;
/// Threads have computed if they used this much between two samples, and a quarter of that time.
const BURST: Duration = Duration::from_micros(300);
const MAX_DOUBLINGS: u32 = 6;

#[derive(Clone, Copy)]
pub struct ThreadProbe {
    system: sys::ThreadProbe,
    number: u32,
}

impl ThreadProbe {
    pub fn current() -> Self {
        Self { system: sys::ThreadProbe::current(), number: context::thread_number() }
    }

    /// Whether the thread is running, or only lacks a core or one of our locks. `None` if the
    /// system cannot tell.
    fn is_runnable(self) -> Option<bool> {
        // On both sides, since it may get the lock, or begin to wait for one, while the system is
        // asked.
        let awaits_lock = || sync::may_await_lock(self.number);
        if awaits_lock() {
            return Some(true);
        }
        let to_system = self.system.is_runnable();
        if awaits_lock() { Some(true) } else { to_system }
    }
}

/// The CPU time that some threads had used by a moment.
#[derive(Clone, Copy)]
pub struct Sample {
    time: Instant,
    pub cpu_time: Duration,
}

impl Sample {
    /// `None` once one of them has ended.
    pub fn of(threads: &[ThreadProbe]) -> Option<Self> {
        let cpu_time = threads.iter().map(|it| it.system.cpu_time()).sum::<Option<_>>()?;
        Some(Self { time: Instant::now(), cpu_time })
    }

    /// The CPU time that they have used since `before`, and the time that has passed.
    pub fn since(self, before: Self) -> (Duration, Duration) {
        (self.cpu_time.saturating_sub(before.cpu_time), self.time.since(before.time))
    }
}

/// What some threads are doing.
#[derive(PartialEq, Eq)]
pub enum Activity {
    /// The kernel says that one is running, or only lacks a core.
    Runnable,
    /// A guess: they have computed since the last sample.
    Computing,
    /// A guess: they have not, but may yet turn out to be preempted.
    Quiet,
    /// The kernel says so of all, or they have been quiet for long enough.
    Asleep,
}

/// Follows some threads through one call each. Make a new one when any has moved on.
#[derive(Default)]
pub struct Sampler {
    /// What `usage` measures from.
    pub baseline: Option<Sample>,
    guess: Option<Guess>,
}

struct Guess {
    last: Option<Sample>,
    /// How many samples in a row were quiet.
    quiet: usize,
    /// Of `QUIET_SAMPLES`.
    doublings: u32,
}

impl Sampler {
    /// As [`Sample::since`] the baseline, if there is one. The new sample takes its place.
    pub fn usage(&mut self, threads: &[ThreadProbe]) -> Option<(Duration, Duration)> {
        let before = std::mem::replace(&mut self.baseline, Sample::of(threads));
        Some(self.baseline?.since(before?))
    }

    /// Asks the kernel, or else guesses, with `rivals` threads wanting a core. The wait for a guess
    /// of `Asleep` starts out doubled `caution` times.
    pub fn activity(&mut self, threads: &[ThreadProbe], rivals: usize, caution: u32) -> Activity {
        let mut is_known = true;
        let answers = threads.iter().map(|it| it.is_runnable());
        let is_runnable = answers.inspect(|it| is_known &= it.is_some()).flatten().any(|it| it);
        if is_runnable || is_known {
            self.guess = None;
            return if is_runnable { Activity::Runnable } else { Activity::Asleep };
        }
        let guess = self.guess.get_or_insert(Guess { last: None, quiet: 0, doublings: caution });
        if guess.sees_burst(threads) {
            return Activity::Computing;
        }
        let (quiet, least) = (guess.quiet, QUIET_SAMPLES << guess.doublings);
        let cores = || CpuSet::of(ThreadId::current()).map_or(1, |it| it.count());
        match quiet >= least && quiet >= least * rivals.div_ceil(cores() * THREADS_PER_CORE) {
            true => Activity::Asleep,
            false => Activity::Quiet,
        }
    }

    pub fn is_guessing(&self) -> bool {
        self.guess.is_some()
    }

    /// Takes a sample if it is guessing. True if the threads have computed since the last.
    pub fn update_guess(&mut self, threads: &[ThreadProbe]) -> bool {
        self.guess.as_mut().is_some_and(|guess| guess.sees_burst(threads))
    }

    /// The threads have computed after a guess of `Asleep`, so the next takes twice as long.
    pub fn note_wrong_guess(&mut self) {
        self.guess.iter_mut().for_each(|it| it.doublings = (it.doublings + 1).min(MAX_DOUBLINGS));
    }
}

impl Guess {
    fn sees_burst(&mut self, threads: &[ThreadProbe]) -> bool {
        let before = std::mem::replace(&mut self.last, Sample::of(threads));
        let usage = self.last.zip(before).map(|(now, before)| now.since(before));
        let is_burst = usage.is_some_and(|(used, elapsed)| used >= BURST.max(elapsed / 4));
        self.quiet = if is_burst { 0 } else { self.quiet + 1 };
        is_burst
    }
}
