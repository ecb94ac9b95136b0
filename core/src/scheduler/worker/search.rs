//! What a worker does when it has run dry: it searches, and then sleeps.

use std::time::Duration;

use super::Worker;
use super::backoff::StealBackoff;
use crate::base::{Instant, RUNTIME, alloc, handle, sync};
use crate::exec::Job;
use crate::exec::worker::TRIM_AFTER;
use crate::scheduler::alarms::{GRACE, MAX_RINGING};
use crate::scheduler::idle::WorkerState;
use crate::scheduler::slot::{NEXT_JOB_GRACE, WorkerSlot};
use crate::scheduler::{Scheduler, destroy_on_a_worker};
use crate::sys;

/// Between two looks at the other workers. Each takes cache lines from one that is using them.
const PEER_INTERVAL: Duration = NEXT_JOB_GRACE.checked_div(2).unwrap();

/// A worker that rings reads the clock once for this many jobs.
const JOBS_PER_LOOK: u32 = 32;

/// What a worker that rings in its sleep has done so far.
#[derive(Clone, Copy)]
pub struct Ringing {
    began: Instant,
    jobs: u32,
}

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
            if rings_at < trim_at && !RUNTIME.monitor.outranks_caller() {
                let park = || self.slot.parker.park_until(rings_at);
                if (rings_at.has_passed() || !sys::without_timer_slack(park))
                    && idle.volunteer(self.index)
                {
                    match self.ring() {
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

    fn ring(&self) -> Option<bool> {
        let began = Instant::now();
        self.ringing.set(Some(Ringing { began, jobs: 0 }));
        let ring = || RUNTIME.monitor.alarms.ring_due(began);
        let is_unfinished = handle::destroying_by(destroy_on_a_worker, ring);
        if self.ringing.take().is_none() {
            self.scheduler.idle.resume_searching(self.index);
        }
        is_unfinished
    }

    /// Call before sharing a job. One alarm may wake any number of actors, and no other worker is woken
    /// for them while this one counts as a searcher.
    pub(super) fn step_aside_if_ringing_long(&self) {
        let Some(Ringing { began, jobs }) = self.ringing.get() else { return };
        self.ringing.set(Some(Ringing { began, jobs: jobs + 1 }));
        if jobs % JOBS_PER_LOOK == JOBS_PER_LOOK - 1 && (began + 2 * MAX_RINGING).has_passed() {
            self.step_aside();
        }
    }

    /// If it rings, it counts from now on as if it were in a turn. The caller sees to the queued jobs.
    pub(super) fn step_aside(&self) {
        if self.ringing.take().is_some() {
            self.scheduler.idle.make_busy(self.index);
            self.scheduler.ensure_watched();
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::mpsc;

    use super::*;
    use crate::base::context::context;
    use crate::base::{Handle, Header, Runtime};
    use crate::exec::timer::RealClock;
    use crate::exec::{Alarm, Executor, Promise};
    use crate::scheduler::Options;

    const PATIENCE: Duration = Duration::from_secs(20);

    /// Has a worker of two set an alarm, until one of them has rung it and `is_done` is set. Then checks
    /// that both can still be woken.
    fn ring_on_a_worker(ring: fn(&Header, u64, bool), is_done: &AtomicBool) {
        let options = Options { name: "ringing".into(), threads: 2, ..Options::shared() };
        let scheduler = Scheduler::start(options, Some(Default::default())).unwrap();
        let (target, deadline) = (Promise::quiet().1, Instant::after(2 * PATIENCE));
        while !is_done.load(SeqCst) {
            assert!(!deadline.has_passed());
            let alarm = Alarm { target: target.header().downgrade(), token: 0, ring };
            let set = || _ = Runtime::set_alarm(Instant::after(Duration::from_millis(2)), alarm);
            scheduler.schedule(Job::from_fn(set));
            std::thread::sleep(Duration::from_millis(20));
        }
        while scheduler.idle.awake() > 0 {
            assert!(!deadline.has_passed());
            std::thread::sleep(Duration::from_millis(1));
        }
        let (ran, has_run) = mpsc::channel();
        scheduler.schedule(Job::from_fn(move || _ = ran.send(())));
        has_run.recv_timeout(PATIENCE).unwrap();
        scheduler.release();
    }

    #[test]
    fn an_alarm_that_wakes_many_jobs_does_not_keep_them_from_an_idle_worker() {
        static WAS_HELPED: AtomicBool = AtomicBool::new(false);
        fn ring(_: &Header, _: u64, _: bool) {
            let (has_run, deadline) = (Arc::new(AtomicBool::new(false)), Instant::after(PATIENCE));
            while context().worker.is_set() && !WAS_HELPED.load(SeqCst) && !deadline.has_passed() {
                WAS_HELPED.store(has_run.load(SeqCst), SeqCst);
                let has_run = has_run.clone();
                crate::scheduler::schedule_here(Job::from_fn(move || has_run.store(true, SeqCst)));
                sync::pause(Duration::from_micros(20));
            }
        }
        ring_on_a_worker(ring, &WAS_HELPED);
    }

    #[test]
    fn a_panic_in_an_alarm_that_has_woken_its_worker_strands_no_job() {
        static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
        fn ring(_: &Header, _: u64, _: bool) {
            if context().worker.is_set() && !HAS_PANICKED.swap(true, SeqCst) {
                crate::scheduler::schedule_here(Job::from_fn(|| ()));
                std::panic::resume_unwind(Box::new("in an alarm"));
            }
        }
        ring_on_a_worker(ring, &HAS_PANICKED);
    }
}
