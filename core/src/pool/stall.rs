//! Keeps a pool going when all its threads wait for tasks that have no thread.
//!
//! A wait of ours for a queued task is dealt with at once, in `blocking`. This is for the rest: a
//! wait that leads back to the pool by some other way, or one that we cannot see, such as on a
//! `std::future`. If nothing has moved for the scale-out time, one more task starts, unless
//! `rescue` finds that every wait will end without it.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::rescue::Rescue;
use super::shared::{PoolShared, State, ThreadKey};
use super::task_queue::TaskKey;
use crate::base::probe::{Activity, SAMPLE_INTERVAL, Sampler, ThreadProbe};
use crate::base::{Instant, Phase, Ref, error};
use crate::exec::{Future, Sleeper};

/// Enough for a task to reach its wait. Also the pace while each rescued task waits for another.
const SHORT_INTERVAL: Duration = Duration::from_millis(10);
/// Threads that use less than one part in this many of a core are taken to be polling.
const POLLING_SHARE: u32 = 8;
/// A rescue cannot be taken back, so a guess that the threads sleep takes four times as long.
const CAUTION: u32 = 2;

/// Why one thread's task may be waiting for the pool.
#[derive(Default)]
pub struct WaitStatus {
    /// Set while it is in one of our waits.
    pub wait: Option<Wait>,
    /// The last task with a future that it submitted, and the means to see whether it sleeps.
    pub subtask: Option<(TaskKey, ThreadProbe)>,
    /// Its task was started past the maximum.
    pub is_extra: bool,
}

pub struct Wait {
    pub sleeper: Arc<Sleeper>,
    /// See `wait_nodes`.
    pub node: Ref<Future>,
    /// Whether a spare thread may run a needed task meanwhile.
    pub allows_spare: bool,
}

impl WaitStatus {
    fn allows_spare(&self) -> bool {
        self.wait.as_ref().is_some_and(|wait| wait.allows_spare)
    }

    fn may_be_blocked(&self) -> bool {
        self.wait.is_some() || self.subtask.is_some()
    }
}

#[derive(Default)]
pub struct StallDetector {
    /// How many threads are in a wait, or have submitted a subtask that they may wait for.
    maybe_blocked: usize,
    /// How many of those are in one of our waits.
    pub blocked: usize,
    /// How many of those waits allow a spare thread.
    pub spares_allowed: usize,
    /// Whether the first needed task may start even if no wait allows a spare thread.
    pub is_rescuing: bool,
    next_check: Option<Instant>,
    /// For the threads whose waits we cannot see. It restarts with each of the pool's `changes`.
    sampler: Sampler,
    sampled_changes: u64,
}

impl StallDetector {
    pub fn restart(&mut self) {
        (self.next_check, self.sampler) = (None, Sampler::default());
    }
}

impl State {
    pub fn update_status(&mut self, thread: ThreadKey, change: impl FnOnce(&mut WaitStatus)) {
        let status = &mut self.threads[thread].status;
        self.stall.maybe_blocked -= usize::from(status.may_be_blocked());
        self.stall.blocked -= usize::from(status.wait.is_some());
        self.stall.spares_allowed -= usize::from(status.allows_spare());
        change(status);
        self.stall.spares_allowed += usize::from(status.allows_spare());
        self.stall.blocked += usize::from(status.wait.is_some());
        self.stall.maybe_blocked += usize::from(status.may_be_blocked());
        self.changes += 1;
    }

    #[inline]
    pub fn may_all_be_blocked(&self) -> bool {
        self.stall.maybe_blocked > 0 && self.stall.maybe_blocked == self.running
    }

    #[inline]
    fn may_be_stalled(&self) -> bool {
        self.may_all_be_blocked() && self.backlog.has_due()
    }

    #[inline]
    pub fn next_check(&mut self) -> Instant {
        match self.may_be_stalled() {
            true => *self.stall.next_check.get_or_insert_with(|| Instant::after(SHORT_INTERVAL)),
            false => Instant::NEVER,
        }
    }

    /// Rescues the pool if a thread is in a wait that we cannot see. If they are all in ours, it
    /// gives what they wait for, which has to be followed without the lock.
    pub fn check_for_stall(&mut self) -> Option<Vec<Ref<Future>>> {
        self.stall.next_check.take_if(|time| time.has_passed())?;
        let is_stalled = self.sample_blocked_threads()?;
        if is_stalled && self.stall.blocked < self.running {
            self.rescue(Rescue::Any);
            return None;
        }
        let is_chain = self.statuses().any(|it| it.is_extra && it.subtask.is_some());
        let interval = if is_chain { Duration::ZERO } else { self.settings.scale_out };
        self.stall.next_check = Some(Instant::after(interval.max(SHORT_INTERVAL)));
        is_stalled.then(|| self.waits().filter_map(|wait| wait.sleeper.awaited()).collect())
    }

    pub fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.statuses().filter_map(|status| status.wait.as_ref())
    }

    /// The system has refused a thread. If all wait while a task is needed, one has to give up.
    pub fn fail_a_stuck_wait(&self, pool: &PoolShared) {
        if self.backlog.needed_count() > 0
            && self.stall.blocked == self.threads.len()
            && !Phase::Exiting.is_reached()
            && let Some(wait) = self.waits().max_by_key(|wait| wait.allows_spare)
        {
            let error = error!(Exhausted, "{pool} cannot start a thread for a task that is needed");
            wait.sleeper.interrupt(error);
        }
    }

    fn statuses(&self) -> impl Iterator<Item = &WaitStatus> {
        self.threads.values().map(|thread| &thread.status)
    }

    /// Whether nothing has moved since the last check. `None` unless all the threads are asleep.
    fn sample_blocked_threads(&mut self) -> Option<bool> {
        let unseen = self.statuses().filter(|it| it.wait.is_none());
        let threads: Vec<_> = unseen.filter_map(|it| Some(it.subtask?.1)).collect();
        let (is_needed, stall) = (self.may_be_stalled(), &mut self.stall);
        let has_changed = mem::replace(&mut stall.sampled_changes, self.changes) != self.changes;
        let was_guess_cut_short = has_changed && mem::take(&mut stall.sampler).is_guessing();
        let activity = is_needed.then(|| stall.sampler.activity(&threads, self.running, CAUTION));
        let pause = match activity {
            Some(Activity::Asleep) => {
                let usage = stall.sampler.usage(&threads);
                return Some(usage.is_some_and(|(used, elapsed)| used <= elapsed / POLLING_SHARE));
            }
            Some(Activity::Quiet) if !was_guess_cut_short => SAMPLE_INTERVAL,
            _ => SHORT_INTERVAL,
        };
        stall.sampler.baseline = None;
        stall.next_check = is_needed.then(|| Instant::after(pause));
        None
    }

    pub fn rescue(&mut self, rescue: Rescue) {
        if !self.may_add_extra_thread() {
            return;
        }
        let subtasks = Vec::from_iter(self.statuses().filter_map(|it| Some(it.subtask?.0)));
        let has_needed = self.backlog.needed_count() > 0;
        let queue = self.backlog.whole_queue();
        let key = match rescue {
            Rescue::Task(key) => Some(key),
            Rescue::Any => (subtasks.into_iter().find(|&it| queue.get_due(it).is_some()))
                .or_else(|| queue.first().filter(|_| !has_needed)),
        };
        key.inspect(|&key| self.backlog.mark_needed(key));
        self.stall.is_rescuing = true;
        self.stall.restart();
    }
}
