//! One worker's queues, and what other threads can see of it. A slot outlives its threads.

use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::time::Duration;

use crossbeam_deque::Injector;
use crossbeam_utils::CachePadded;

use super::deque::{Deque, Stealer};

use crate::base::probe::{Sampler, ThreadProbe};
use crate::base::sync::Parker;
use crate::base::{Instant, QuietMutex};
use crate::exec::Job;
use crate::exec::executor::{JobEntry, JobId};

/// A turn that lasts this long is no longer about to run its worker's next job.
pub const NEXT_JOB_GRACE: Duration = Duration::from_micros(5);

/// The ends of the queues that only the slot's thread may use.
pub struct Deques {
    /// Newest first, which keeps a spawn tree small and warm.
    pub woken: Deque,
    pub yielded: Deque,
}

/// What the worker writes on every turn.
#[derive(Default)]
pub struct Heartbeat {
    next: AtomicPtr<JobEntry>,
    /// Counts the starts and ends of turns, so it is odd during one. Its Release pairs with the
    /// Acquire in `beats`, and publishes `job`.
    beats: AtomicU64,
    /// The `JobId` of the latest turn.
    job: AtomicUsize,
    /// Set by the monitor on each tick, cleared by the worker between turns.
    pub slice_is_over: AtomicBool,
}

/// What the monitor last saw.
#[derive(Default)]
pub struct TurnSample {
    pub probe: Option<ThreadProbe>,
    pub beats: u64,
    /// When it first saw `beats`, if batches hold a lock.
    pub since: Instant,
    /// For this turn. Its baseline is the last tick or, if batches hold a lock, the last false
    /// stall.
    pub sampler: Sampler,
    /// Since when the turn at `beats` is known to have lasted a tick: `NEVER` once it is reported.
    pub long_turn: Option<Instant>,
}

pub struct WorkerSlot {
    pub heartbeat: CachePadded<Heartbeat>,
    pub parker: Parker,
    pub sample: QuietMutex<TurnSample>,
    /// Here while the slot has no thread.
    pub deques: QuietMutex<Option<Deques>>,
    woken: Arc<CachePadded<Stealer>>,
    yielded: Arc<CachePadded<Stealer>>,
}

impl Heartbeat {
    #[inline]
    pub fn is_slice_over(&self) -> bool {
        self.slice_is_over.load(Relaxed)
    }

    /// For the worker, when it has no next job.
    #[inline]
    pub fn put_next(&self, job: Job) {
        // Release pairs with the swap in `take_next`.
        self.next.store(job.into_raw().as_ptr(), Release);
    }

    /// Returns the job that `job` displaces.
    #[inline]
    pub fn replace_next(&self, job: Job) -> Option<Job> {
        let displaced = self.take_next();
        self.put_next(job);
        displaced
    }

    #[inline]
    pub fn take_next(&self) -> Option<Job> {
        if !self.has_next() {
            return None;
        }
        let entry = NonNull::new(self.next.swap(ptr::null_mut(), AcqRel))?;
        // SAFETY: `put_next` stored a job, and the swap gave it to us alone.
        Some(unsafe { Job::from_raw(entry) })
    }

    /// Takes the next job if the worker is where it was at `beats`.
    pub fn take_next_if_still(&self, beats: u64) -> Option<Job> {
        (self.beats() == beats).then(|| self.take_next())?
    }

    #[inline]
    pub fn has_next(&self) -> bool {
        !self.next.load(Relaxed).is_null()
    }

    #[inline]
    pub fn beats(&self) -> u64 {
        self.beats.load(Acquire)
    }

    #[inline]
    pub fn begin_turn(&self, job: JobId) {
        self.job.store(job.0, Relaxed);
        self.beat();
    }

    /// Ends a turn, and begins the next.
    #[inline]
    pub fn begin_another_turn(&self, job: JobId) {
        self.job.store(job.0, Relaxed);
        self.beats.store(self.beats.load(Relaxed).wrapping_add(2), Release);
    }

    pub fn job(&self) -> JobId {
        JobId(self.job.load(Relaxed))
    }

    #[inline]
    pub fn beat(&self) {
        let beats = self.beats.load(Relaxed);
        self.beats.store(beats.wrapping_add(1), Release);
    }
}

pub fn is_in_turn(beats: u64) -> bool {
    beats % 2 == 1
}

impl WorkerSlot {
    pub fn new() -> Self {
        let deques = Deques { woken: Deque::new(), yielded: Deque::new() };
        let (woken, yielded) = (deques.woken.stealer(), deques.yielded.stealer());
        let (heartbeat, parker, sample) = Default::default();
        Self { heartbeat, parker, sample, deques: QuietMutex::new(Some(deques)), woken, yielded }
    }

    /// Leaves out the next job, which its worker is about to run.
    pub fn has_queued(&self) -> bool {
        !self.woken.is_empty() || !self.yielded.is_empty()
    }

    pub fn stealable(&self) -> usize {
        self.woken.len() + self.yielded.len()
    }

    pub fn queued(&self) -> usize {
        self.stealable() + usize::from(self.heartbeat.has_next())
    }

    pub fn steal(&self) -> Option<Job> {
        self.woken.steal().or_else(|| self.yielded.steal())
    }

    /// Moves every job to where busy workers look too: they steal only when they run dry.
    pub fn hand_over(&self, queue: &Injector<Job>) {
        // Counted first, since the worker may be adding more.
        let queued = (0..self.stealable()).map_while(|_| self.steal());
        queued.for_each(|job| queue.push(job));
        if let Some(job) = self.heartbeat.take_next() {
            queue.push(job);
        }
    }
}
