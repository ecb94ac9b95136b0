//! Keeps a pool going when all its threads wait for tasks that have no thread.
//!
//! A wait of ours for a queued task is dealt with at once, in `waits`. This is for the rest: a wait
//! that leads back to the pool by some other way, or one that we cannot see, such as on a
//! `std::future`. If nothing has moved for the scale-out time, one more task starts, unless
//! `answerers` finds that every wait will end without it.

use std::sync::Arc;
use std::time::Duration;

use super::rescue::Rescue;
use super::shared::{PoolShared, State, ThreadKey};
use super::task_queue::TaskKey;
use crate::base::clock::Instant;
use crate::base::handle::Ref;
use crate::base::probe::ThreadProbe;
use crate::base::runtime::Phase;
use crate::error;
use crate::exec::future::Future;
use crate::exec::wait::Sleeper;
use crate::scheduler::stillness::{self, Stillness};

/// Long enough for a task to reach its wait. It is also the pace while each rescued task turns out
/// to wait for another.
const SHORT_INTERVAL: Duration = Duration::from_millis(10);
/// Threads that use less than one part in this many of a core are taken to be polling.
const POLLING_SHARE: u32 = 8;

/// Why one thread's task may be waiting for the pool.
#[derive(Default)]
pub struct WaitStatus {
    /// The one of our waits that it is in.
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
    /// Whether a needed task may run in its thread's place.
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
    /// How many threads have signs of waiting.
    maybe_blocked: usize,
    /// How many of those are in one of our waits.
    pub blocked: usize,
    /// How many of those lend their places.
    pub spares_allowed: usize,
    /// Whether the first needed task may start even with no place for it.
    pub is_rescuing: bool,
    next_check: Option<Instant>,
    last_seen: Option<Sight>,
    /// Where the kernel cannot be asked: the looks since the pool's `changes` were that many.
    stillness: Option<(u64, Stillness)>,
}

/// A pool at a moment when all its threads slept.
#[derive(Clone, Copy)]
struct Sight {
    time: Instant,
    changes: u64,
    /// Of the threads whose waits we cannot see.
    cpu_time: Duration,
    /// False if some of those may only be preempted.
    is_certain: bool,
}

impl Sight {
    fn is_still_since(self, before: Self) -> bool {
        let used = self.cpu_time.saturating_sub(before.cpu_time);
        self.changes == before.changes && used <= self.time.since(before.time) / POLLING_SHARE
    }
}

impl StallDetector {
    /// For new settings.
    pub fn restart(&mut self) {
        (self.next_check, self.last_seen, self.stillness) = (None, None, None);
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
    fn may_be_stalled(&self) -> bool {
        self.stall.maybe_blocked > 0
            && self.stall.maybe_blocked == self.running
            && self.backlog.has_due()
    }

    #[inline]
    pub fn next_check(&mut self) -> Instant {
        match self.may_be_stalled() {
            true => *self.stall.next_check.get_or_insert_with(|| Instant::after(SHORT_INTERVAL)),
            false => Instant::NEVER,
        }
    }

    /// Rescues the pool if a thread is in a wait that we cannot see. If they are all in ours, it gives
    /// what they wait for, which has to be followed without the lock.
    pub fn check_for_stall(&mut self) -> Option<Vec<Ref<Future>>> {
        self.stall.next_check.take_if(|time| time.has_passed())?;
        let seen = self.may_be_stalled().then(|| self.observe()).flatten();
        let before = self.stall.last_seen.take();
        if let Some(pause) = seen.filter(|it| !it.is_certain).and_then(|it| self.doubt(it)) {
            self.stall.next_check = Some(Instant::after(pause));
            return None;
        }
        let is_stalled = seen.zip(before).is_some_and(|(now, then)| now.is_still_since(then));
        if is_stalled && self.stall.blocked < self.running {
            self.rescue(Rescue::Any);
            return None;
        }
        let is_chain = self.statuses().any(|it| it.is_extra && it.subtask.is_some());
        let scale_out =
            if is_chain { SHORT_INTERVAL } else { self.settings.scale_out.max(SHORT_INTERVAL) };
        self.stall.last_seen = seen;
        self.stall.next_check = seen.map(|_| Instant::after(scale_out));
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

    /// `None` if any thread is at work.
    fn observe(&self) -> Option<Sight> {
        let unseen = self.statuses().filter(|it| it.wait.is_none()).filter_map(|it| it.subtask);
        let (mut cpu_time, mut is_certain) = (Duration::ZERO, true);
        for (_, probe) in unseen {
            cpu_time += probe.cpu_time()?;
            match probe.is_runnable() {
                Some(true) => return None,
                Some(false) => {}
                None => is_certain = false,
            }
        }
        Some(Sight { time: Instant::now(), changes: self.changes, cpu_time, is_certain })
    }

    /// How soon to look again, unless the threads have been still for long enough to be asleep.
    fn doubt(&mut self, seen: Sight) -> Option<Duration> {
        let has_changed = self.stall.stillness.take_if(|it| it.0 != seen.changes).is_some();
        let (_, looks) = self.stall.stillness.get_or_insert((seen.changes, Stillness::cautious()));
        match looks.look(seen.cpu_time) && !has_changed {
            true => (!looks.is_asleep(self.running)).then_some(stillness::INTERVAL),
            false => Some(SHORT_INTERVAL),
        }
    }

    pub fn rescue(&mut self, rescue: Rescue) {
        if !self.may_add_extra_thread() {
            return;
        }
        let queue = self.backlog.queue();
        let queued_subtask =
            |it: &WaitStatus| Some(it.subtask?.0).filter(|&it| queue.get_due(it).is_some());
        let key = match rescue {
            Rescue::Task(key) => Some(key),
            Rescue::Any => (self.statuses().find_map(queued_subtask))
                .or_else(|| queue.first().filter(|_| self.backlog.needed_count() == 0)),
        };
        key.inspect(|&key| self.backlog.mark_needed(key));
        self.stall.is_rescuing = true;
        self.stall.restart();
    }
}
