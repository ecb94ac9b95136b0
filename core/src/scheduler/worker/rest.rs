//! What a worker does when it has run dry: it searches, and then sleeps.

use std::time::Duration;

use super::Worker;
use crate::clock::Instant;
use crate::executor::Job;
use crate::scheduler::Scheduler;
use crate::scheduler::roster::Duty;
use crate::scheduler::seat::{NEXT_JOB_GRACE, Seat};
use crate::{cells, sync};

/// How long to look for work before sleeping. The contract allows 50 µs.
const SEARCH: Duration = Duration::from_micros(40);
/// How long a worker sleeps before it gives back memory and, if it is spare, its thread.
const KEEP_ALIVE: Duration = Duration::from_secs(1);

impl<'a> Worker<'a> {
    /// Looks everywhere for a while, and then stops counting as a searcher.
    pub(super) fn search(&self) -> Option<Job> {
        let mut suspect = None;
        let found =
            sync::spin_for(SEARCH, || (self.take_shared()).or_else(|| self.steal(&mut suspect)));
        self.scheduler.roster.stop_searching();
        found.inspect(|_| self.scheduler.notify_if_queued())
    }

    /// `suspect` is a worker that held a next job, its beats then, and when it is overdue.
    fn steal(&self, suspect: &mut Option<(&'a Seat, u64, Instant)>) -> Option<Job> {
        // Each thief starts behind its own seat, so that they spread out.
        let seats = self.scheduler.used_seats();
        let later = seats.clone().filter(|&(index, _)| index > self.index);
        let earlier = seats.filter(|&(index, _)| index < self.index);
        let mut others = later.chain(earlier).map(|(_, seat)| seat);

        let busy = others.clone().filter(|seat| seat.has_queued());
        if let Some(job) = busy.filter_map(Seat::steal).next() {
            return Some(job);
        }
        if let Some((seat, beats, _)) = suspect.take_if(|(.., overdue)| overdue.has_passed()) {
            return seat.pulse.take_next_if_still(beats);
        }
        if suspect.is_none() {
            let holder = others.find(|seat| seat.pulse.has_next());
            *suspect = holder.map(|it| (it, it.pulse.beats(), Instant::after(NEXT_JOB_GRACE)));
        }
        None
    }

    /// True when recruited, and so a searcher again. False when the thread is to end.
    pub(super) fn sleep(&self) -> bool {
        let Scheduler { roster, options, .. } = self.scheduler;
        roster.set(self.index, Duty::Asleep);
        self.scheduler.notify_if_queued();

        let mut tidy_up_at = Instant::after(KEEP_ALIVE);
        loop {
            self.halt_if_exiting();
            if self.scheduler.is_ending() && roster.retire(self.index, 0) {
                return false;
            }
            if roster.duty(self.index) == Duty::Awake {
                return true;
            }
            if !self.seat.parker.park_until(tidy_up_at) {
                tidy_up_at = Instant::NEVER;
                cells::flush_thread();
                if roster.awake() == 0 {
                    cells::trim();
                }
                if roster.retire(self.index, options.threads) {
                    return false;
                }
            }
        }
    }
}
