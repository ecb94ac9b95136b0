//! Which job a busy worker runs next.

use crossbeam_deque::{Injector, Steal};

use super::Worker;
use crate::exec::Job;
use crate::scheduler::slot::Heartbeat;

/// Every this many picks, the oldest work goes first. Prime, so that it cannot fall in step with
/// a workload.
pub const FAIR_PICK_INTERVAL: u32 = 61;

impl Worker<'_> {
    pub(super) fn is_alone(&self) -> bool {
        // A turn that waited for more messages would keep the lock from their sender.
        !self.scheduler.options.batch_holds_lock
            && !self.slot.heartbeat.has_next()
            && self.deques.woken.is_empty()
            && self.deques.yielded.is_empty()
            && !self.scheduler.has_shared_jobs()
    }

    /// What the last turn has woken, unless a fair pick is due.
    #[inline(always)]
    pub(super) fn pick_in_chain(&self, heartbeat: &Heartbeat) -> Option<Job> {
        let picks = self.picks_until_fair.get() - 1;
        if picks == 0 || heartbeat.is_slice_over() {
            return None;
        }
        heartbeat.take_next().inspect(|_| self.picks_until_fair.set(picks))
    }

    /// The next job for this worker. Stealing is left to `search`.
    #[inline]
    pub(super) fn pick(&self, unfinished: Option<Job>) -> Option<Job> {
        let picks = self.picks_until_fair.get() - 1;
        self.picks_until_fair.set(picks);
        let next = if picks == 0 || self.slice_is_over() {
            if !self.maintain() {
                self.hand_over_all(unfinished);
                return None;
            }
            self.pick_oldest()
        } else {
            self.pick_newest()
        };
        match (next, unfinished) {
            (Some(next), Some(unfinished)) => {
                self.queue(&self.deques.yielded, unfinished);
                Some(next)
            }
            (next, unfinished) => next.or(unfinished),
        }
    }

    #[inline]
    fn pick_newest(&self) -> Option<Job> {
        (self.slot.heartbeat.take_next())
            .or_else(|| self.deques.woken.pop_newest())
            .or_else(|| self.take_shared())
            .or_else(|| self.deques.yielded.pop_oldest())
    }

    /// Gives each queue in turn the first go, so that none can starve another.
    #[inline(never)]
    fn pick_oldest(&self) -> Option<Job> {
        const QUEUES: usize = 5;
        (0..QUEUES).find_map(|_| {
            match self.fair_queue.replace((self.fair_queue.get() + 1) % QUEUES) {
                0 => take(&self.scheduler.injector),
                1 => take(&self.scheduler.overdue),
                2 => self.deques.yielded.pop_oldest(),
                3 => self.deques.woken.pop_oldest(),
                _ => self.slot.heartbeat.take_next(),
            }
        })
    }

    pub(super) fn take_shared(&self) -> Option<Job> {
        take(&self.scheduler.overdue).or_else(|| take(&self.scheduler.injector))
    }

    /// The housekeeping before a fair pick. False if blocked workers are back and too many run.
    #[inline(never)]
    fn maintain(&self) -> bool {
        self.picks_until_fair.set(FAIR_PICK_INTERVAL);
        if !self.slice_is_over() {
            return true;
        }
        self.break_batch();
        self.start_slice();
        !self.scheduler.idle.has_surplus()
    }

    #[cold]
    pub(super) fn hand_over_all(&self, unfinished: Option<Job>) {
        self.slot.hand_over(&self.scheduler.overdue);
        if let Some(job) = unfinished {
            self.scheduler.overdue.push(job);
        }
    }
}

fn take(queue: &Injector<Job>) -> Option<Job> {
    while !queue.is_empty() {
        if let Steal::Success(job) = queue.steal() {
            return Some(job);
        }
        std::hint::spin_loop();
    }
    None
}
