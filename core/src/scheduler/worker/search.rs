//! What a worker does when it has run dry: it searches, and then sleeps.

use std::time::Duration;

use super::Worker;
use super::backoff::StealBackoff;
use crate::base::{Instant, RUNTIME, alloc, handle, sync};
use crate::exec::Job;
use crate::exec::worker::TRIM_AFTER;
use crate::scheduler::alarms::GRACE;
use crate::scheduler::idle::WorkerState;
use crate::scheduler::slot::{NEXT_JOB_GRACE, WorkerSlot};
use crate::scheduler::{Scheduler, destroy_on_a_worker};
use crate::sys;

/// Between two looks at the other workers. Each takes cache lines from one that is using them.
const PEER_INTERVAL: Duration = NEXT_JOB_GRACE.checked_div(2).unwrap();

pub enum Found<'a> {
    /// From a deque of that slot.
    Stolen(Job, &'a WorkerSlot),
    Other(Job),
}

/// How a sleep ended. Unless the thread is to end, it has been notified, and is a searcher again.
pub enum Woken {
    ForJob,
    /// For a job that came of an alarm which it rang.
    ByAlarm,
    ToEnd,
}

/// Another worker, whose next job is stolen if its turn lasts until `overdue`.
struct NextJobVictim<'a> {
    slot: &'a WorkerSlot,
    beats: u64,
    overdue: Instant,
}

impl NextJobVictim<'_> {
    fn steal(self) -> Option<Job> {
        sync::pause(self.overdue.remaining());
        self.slot.heartbeat.take_next_if_still(self.beats)
    }
}

impl<'a> Worker<'a> {
    /// Looks everywhere for a while, and then stops counting as a searcher.
    pub(super) fn search(&self, backoff: &StealBackoff) -> Option<Found<'a>> {
        let end =
            Instant::after(backoff.search()).min(RUNTIME.monitor.alarms.earliest(self.alarms));
        let (mut victim, mut next_look) = (None, Instant::default());
        let anywhere = || {
            let steal = || {
                let now = Some(Instant::now()).filter(|&now| now >= next_look)?;
                next_look = now + PEER_INTERVAL;
                self.steal(backoff, &mut victim)
            };
            self.take_shared().map(Found::Other).or_else(steal)
        };
        let found = (self.await_shared(backoff.next_steal()).map(Found::Other))
            .or_else(|| sync::spin_for(end.remaining(), anywhere))
            .or_else(|| victim?.steal().map(Found::Other));
        self.scheduler.idle.stop_searching();
        found.inspect(|_| self.scheduler.notify_if_queued())
    }

    /// Waits out a backoff. It spins, since nobody else is woken while it counts as a searcher.
    fn await_shared(&self, end: Instant) -> Option<Job> {
        while !end.has_passed() {
            if let Some(job) = self.take_shared() {
                return Some(job);
            }
            std::hint::spin_loop();
        }
        None
    }

    fn steal(
        &self,
        backoff: &StealBackoff,
        victim: &mut Option<NextJobVictim<'a>>,
    ) -> Option<Found<'a>> {
        // Each thief goes on behind its last victim, so that no queue hides another.
        let last = self.last_victim.get();
        let slots = self.scheduler.active_slots().filter(|&(index, _)| index != self.index);
        let later = slots.clone().filter(|&(index, _)| index > last);
        let mut others = later.chain(slots.filter(|&(index, _)| index <= last));

        let mut busy = others.clone().filter(|(_, slot)| slot.has_queued());
        if let Some((index, slot, job)) = busy.find_map(|(at, it)| Some((at, it, it.steal()?))) {
            self.last_victim.set(index);
            // Other thieves may take them in turn: `search` ends by notifying.
            let more = (0..backoff.extra_jobs(slot.stealable())).map_while(|_| slot.steal());
            more.for_each(|job| self.deques.yielded.push(job));
            return Some(Found::Stolen(job, slot));
        }
        if let Some(victim) = victim.take_if(|it| it.overdue.has_passed()) {
            return victim.steal().map(Found::Other);
        }
        if victim.is_none() {
            *victim = others.find(|(_, slot)| slot.heartbeat.has_next()).map(|(_, slot)| {
                let (beats, overdue) = (slot.heartbeat.beats(), Instant::after(NEXT_JOB_GRACE));
                NextJobVictim { slot, beats, overdue }
            });
        }
        None
    }

    /// It rings alarms meanwhile, and counts as asleep even then. So their jobs wake a worker as any
    /// others do, which is this one if it has volunteered.
    pub(super) fn sleep(&self) -> Woken {
        let (Scheduler { idle, options, .. }, alarms) = (self.scheduler, &RUNTIME.monitor.alarms);
        idle.set(self.index, WorkerState::Asleep);
        self.scheduler.notify_if_queued();

        let (mut trim_at, mut woken) = (Instant::after(TRIM_AFTER), Woken::ForJob);
        let mut next_ringing = Instant::default();
        loop {
            self.halt_if_exiting(());
            if self.scheduler.is_ending() && idle.retire(self.index, 0) {
                return Woken::ToEnd;
            }
            if idle.state(self.index) == WorkerState::Awake {
                return woken;
            }
            woken = Woken::ForJob;
            let rings_at = alarms.due_for_worker(self.alarms).max(next_ringing);
            if rings_at < trim_at {
                let park = || self.slot.parker.park_until(rings_at);
                if (rings_at.has_passed() || !sys::without_timer_slack(park))
                    && idle.volunteer(self.index)
                {
                    let ring = || alarms.ring_due(Instant::now());
                    match handle::destroying_by(destroy_on_a_worker, ring) {
                        Some(_) => woken = Woken::ByAlarm,
                        None => next_ringing = Instant::after(GRACE),
                    }
                }
            } else if !self.slot.parker.park_until(trim_at) {
                trim_at = Instant::NEVER;
                alloc::flush_thread();
                if idle.awake() == 0 {
                    alloc::trim();
                }
                if idle.retire(self.index, options.threads) {
                    return Woken::ToEnd;
                }
            }
        }
    }
}
