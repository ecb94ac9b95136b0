//! What a worker does when it has run dry: it searches, and then sleeps.

use std::time::Duration;

use super::Worker;
use super::habits::Habits;
use crate::base::clock::Instant;
use crate::base::{alloc, sync};
use crate::exec::executor::Job;
use crate::scheduler::Scheduler;
use crate::scheduler::roster::Duty;
use crate::scheduler::seat::{NEXT_JOB_GRACE, Seat};

/// How long a worker sleeps before it gives back memory and, if it is spare, its thread.
const KEEP_ALIVE: Duration = Duration::from_secs(1);

pub struct Found {
    pub job: Job,
    /// From another worker's queue.
    pub is_stolen: bool,
}

impl From<Job> for Found {
    fn from(job: Job) -> Self {
        Self { job, is_stolen: false }
    }
}

/// A worker that holds a next job.
struct Holder<'a> {
    seat: &'a Seat,
    beats: u64,
    overdue: Instant,
}

impl Holder<'_> {
    fn relieve(self) -> Option<Found> {
        sync::pause(self.overdue.remaining());
        self.seat.pulse.take_next_if_still(self.beats).map(Found::from)
    }
}

impl<'a> Worker<'a> {
    /// Looks everywhere for a while, and then stops counting as a searcher.
    pub(super) fn search(&self, habits: &Habits) -> Option<Found> {
        let end = Instant::after(habits.search());
        let mut holder = None;
        let anywhere = || self.take_shared().map(Found::from).or_else(|| self.steal(&mut holder));
        let found = (self.await_shared(habits.next_theft()).map(Found::from))
            .or_else(|| sync::spin_for(end.remaining(), anywhere))
            .or_else(|| holder?.relieve());
        self.scheduler.roster.stop_searching();
        found.inspect(|_| self.scheduler.notify_if_queued())
    }

    /// It keeps its core: nobody else is woken for queued jobs while it counts as a searcher.
    fn await_shared(&self, end: Instant) -> Option<Job> {
        while !end.has_passed() {
            if let Some(job) = self.take_shared() {
                return Some(job);
            }
            std::hint::spin_loop();
        }
        None
    }

    fn steal(&self, holder: &mut Option<Holder<'a>>) -> Option<Found> {
        // Each thief goes on behind its last victim, so that no queue hides another.
        let last = self.last_victim.get();
        let seats = self.scheduler.active_seats().filter(|&(index, _)| index != self.index);
        let later = seats.clone().filter(|&(index, _)| index > last);
        let others = later.chain(seats.filter(|&(index, _)| index <= last));

        let mut busy = others.clone().filter(|(_, seat)| seat.has_queued());
        if let Some((victim, job)) = busy.find_map(|(index, seat)| Some((index, seat.steal()?))) {
            self.last_victim.set(victim);
            return Some(Found { job, is_stolen: true });
        }
        if let Some(holder) = holder.take_if(|it| it.overdue.has_passed()) {
            return holder.relieve();
        }
        if holder.is_none() {
            *holder = others.map(|it| it.1).find(|it| it.pulse.has_next()).map(|seat| Holder {
                seat,
                beats: seat.pulse.beats(),
                overdue: Instant::after(NEXT_JOB_GRACE),
            });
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
                alloc::flush_thread();
                if roster.awake() == 0 {
                    alloc::trim();
                }
                if roster.retire(self.index, options.threads) {
                    return false;
                }
            }
        }
    }
}
