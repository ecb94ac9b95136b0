//! The life of a worker thread: pick a job, run it, search, sleep.

mod backoff;
mod blocking;
mod pick;
mod search;

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::alarms::ShardId;
use super::deque::Deque;
use super::gil_stall::TentativeStall;
use super::idle::WorkerState;
use super::slot::{Deques, WorkerSlot};
use super::{Hooks, Scheduler};
use crate::base::context::{self, context};
use crate::base::log::{self, Level};
use crate::base::probe::ThreadProbe;
use crate::base::{Instant, Phase, RUNTIME, tsan};
use crate::exec::Job;
use crate::exec::executor::{JobStatus, Slice};
use crate::exec::worker::WorkerThread;
use backoff::{StealBackoff, StealOutcome};
use pick::FAIR_PICK_INTERVAL;
use search::{Found, Ringing, Woken};

/// How many turns in a row an actor with a backlog gets beyond its first, each up to a tick long.
/// A sender's call cannot be cut short, so without these the senders would outrun their receiver.
const BACKLOG_EXTENSIONS: u32 = 8;

impl context::Slot for context::slot::Worker {
    type Value<'a> = Worker<'a>;
}

pub struct Worker<'a> {
    pub scheduler: &'a Scheduler,
    /// Whether that is the shared scheduler.
    pub is_shared: bool,
    pub alarms: ShardId,
    pub index: usize,
    hooks: Arc<Hooks>,
    slot: &'a WorkerSlot,
    deques: Deques,
    picks_until_fair: Cell<u32>,
    /// The queue that goes first on the next fair pick.
    fair_queue: Cell<usize>,
    /// At first its own slot, so that thieves spread out.
    last_victim: Cell<usize>,
    /// True in a turn, except while it waits.
    is_running: Cell<bool>,
    /// It has seen to it that the monitor ticks, and has not slept, waited or run a hook since.
    may_keep_next: Cell<bool>,
    is_in_batch: Cell<bool>,
    /// Set while it rings alarms, until it steps aside.
    ringing: Cell<Option<Ringing>>,
}

impl WorkerThread for Worker<'_> {
    /// It has left the scheduler by then, so the hook may wait as any other thread does.
    const IS_CURRENT_IN_STOP_HOOK: bool = false;

    fn work(&self) {
        while panic::catch_unwind(AssertUnwindSafe(|| self.search_and_sleep())).is_err() {
            log::write(Level::Error, "a worker panicked, and the actor that it ran is lost");
            self.recover();
        }
    }
}

impl<'a> Worker<'a> {
    pub fn main(scheduler: &'a Scheduler, hooks: Arc<Hooks>, index: usize) {
        tsan::acquire(&*hooks);
        let slot = scheduler.slot(index);
        slot.sample.lock().probe = Some(ThreadProbe::current());
        let worker = Self {
            scheduler,
            is_shared: scheduler.hooks.is_none(),
            alarms: RUNTIME.monitor.alarms.join(),
            hooks,
            index,
            slot,
            deques: (slot.deques.lock().take()).expect("a vacant slot has its deques"),
            picks_until_fair: Cell::new(FAIR_PICK_INTERVAL),
            fair_queue: Cell::new(0),
            last_victim: Cell::new(index),
            is_running: Cell::new(false),
            may_keep_next: Cell::new(false),
            is_in_batch: Cell::new(false),
            ringing: Cell::new(None),
        };
        worker.run_thread(&context().worker, &worker.hooks);

        RUNTIME.monitor.alarms.leave(worker.alarms);
        *slot.deques.lock() = Some(worker.deques);
        scheduler.idle.set(index, WorkerState::Vacant);
        // A job may have come while every slot was in use, and found no worker.
        scheduler.notify_if_queued();
    }

    #[inline(always)]
    pub fn run_next(&self, job: Job) {
        if !self.may_keep_next.get() || self.slice_is_over() {
            self.run_next_or_share(job);
        } else if self.slot.heartbeat.has_next() {
            self.displace_next(job);
        } else {
            self.slot.heartbeat.put_next(job);
        }
    }

    #[cold]
    #[inline(never)]
    fn run_next_or_share(&self, job: Job) {
        if !self.is_running.get() || self.slice_is_over() {
            self.step_aside_if_ringing_long();
            // This call may go on for long, and the monitor may have stopped watching it.
            return self.scheduler.share(&self.scheduler.overdue, job);
        }
        self.displace_next(job);
        self.scheduler.ensure_watched();
        self.may_keep_next.set(true);
    }

    #[inline(never)]
    fn displace_next(&self, job: Job) {
        if let Some(displaced) = self.slot.heartbeat.replace_next(job) {
            self.queue(&self.deques.woken, displaced);
        }
    }

    /// Returns whether it was running.
    fn stop_running(&self) -> bool {
        self.may_keep_next.set(false);
        self.is_running.replace(false)
    }

    #[inline(never)]
    fn queue(&self, deque: &Deque, job: Job) {
        deque.push(job);
        self.scheduler.notify();
    }

    #[inline]
    fn slice_is_over(&self) -> bool {
        self.slot.heartbeat.is_slice_over()
    }

    fn search_and_sleep(&self) {
        let mut backoff = StealBackoff::new();
        loop {
            self.work_while_found(&mut backoff);
            let fell_asleep = Instant::now();
            backoff.note_sleep(match self.sleep() {
                Woken::ForJob => Instant::now().since(fell_asleep),
                // No search would have found that sooner.
                Woken::ByAlarm => Duration::MAX,
                Woken::ToEnd => return,
            });
        }
    }

    fn work_while_found(&self, backoff: &mut StealBackoff) {
        let idle = &self.scheduler.idle;
        let mut next = self.search(backoff);
        while let Some(found) = next {
            match found {
                Found::Stolen(job, victim) => backoff.note_steal(self.run_stolen(job, victim)),
                Found::Other(job) => self.run_until_empty(job),
            }
            if idle.has_surplus() || !idle.start_searching() {
                return;
            }
            next = self.search(backoff).inspect(|_| backoff.note_find());
        }
    }

    fn run_stolen(&self, job: Job, victim: &WorkerSlot) -> StealOutcome {
        let (start, beats) = (Instant::now(), self.slot.heartbeat.beats());
        context().is_held_back.set(false);
        self.run_until_empty(job);
        StealOutcome {
            busy: start..Instant::now(),
            turns: (self.slot.heartbeat.beats() - beats) / 2,
            still_queued: victim.stealable(),
            was_held_back: context().is_held_back.get(),
        }
    }

    /// Restores what `search_and_sleep` expects after a panic in a turn or an alarm.
    #[cold]
    fn recover(&self) {
        if self.stop_running() {
            self.slot.heartbeat.beat();
        }
        self.step_aside();
        self.end_batch();
        self.slot.hand_over(&self.scheduler.overdue);
        self.scheduler.idle.resume_searching(self.index);
        self.scheduler.ensure_watched();
    }

    fn run_until_empty(&self, mut job: Job) {
        let is_alone = || self.is_alone();
        let slice = Slice::new(&self.slot.heartbeat.slice_is_over, &is_alone);
        // A tick that came while this worker had nothing to run is no reason to hurry.
        self.start_slice();
        let mut extensions = 0;
        loop {
            job = self.halt_if_exiting(job);
            if !self.is_in_batch.replace(true)
                && let Some(busy) = self.begin_batch()
            {
                self.hand_over_all(Some(job));
                self.end_batch();
                return busy.iter().for_each(|stall| self.scheduler.revoke_stall(stall));
            }
            let unfinished = match self.run_chain(job, &slice) {
                JobStatus::Done => None,
                JobStatus::Backlogged(same) if extensions < BACKLOG_EXTENSIONS => {
                    extensions += 1;
                    self.extend_turn();
                    job = same;
                    continue;
                }
                JobStatus::More(job) | JobStatus::Backlogged(job) => Some(job),
                JobStatus::Stalled(job) => {
                    std::thread::yield_now();
                    Some(job)
                }
            };
            extensions = 0;
            match self.pick(unfinished) {
                Some(next) => job = next,
                None => return self.end_batch(),
            }
        }
    }

    /// Runs `job`, and then each that the last turn has woken, for as long as nothing else is called for.
    #[inline]
    fn run_chain(&self, mut job: Job, slice: &Slice<'_>) -> JobStatus {
        let heartbeat = &*self.slot.heartbeat;
        heartbeat.begin_turn(job.id());
        self.is_running.set(true);
        let status = loop {
            match job.run(slice) {
                JobStatus::Done => {}
                unfinished => break unfinished,
            }
            // An exit ends the slice too.
            let Some(next) = self.pick_in_chain(heartbeat) else { break JobStatus::Done };
            job = next;
            heartbeat.begin_another_turn(job.id());
        };
        self.is_running.set(false);
        heartbeat.beat();
        status
    }

    /// Gives the false stalls that this worker was woken for, if there are any.
    fn begin_batch(&self) -> Option<Vec<TentativeStall>> {
        let asked_at = self.scheduler.options.batch_holds_lock.then(Instant::now);
        self.hooks.call(|it| it.batch_begin);
        Some(self.scheduler.take_false_stalls(asked_at?)).filter(|busy| !busy.is_empty())
    }

    /// Between two slices. A batch that holds a lock goes on: retaking it this often would keep its
    /// other waiters from ever timing out and getting their turn.
    fn break_batch(&self) {
        if !self.scheduler.options.batch_holds_lock {
            self.end_batch();
        }
    }

    fn end_batch(&self) {
        self.may_keep_next.set(false);
        if self.is_in_batch.replace(false) {
            self.hooks.call(|it| it.batch_end);
        }
    }

    fn start_slice(&self) {
        // Acquire pairs with the monitor, which sets the flag after it finds a worker stalled.
        if self.slice_is_over()
            && self.slot.heartbeat.slice_is_over.swap(false, Ordering::AcqRel)
            && self.scheduler.idle.unstall(self.index)
        {
            self.scheduler.ensure_watched();
        }
    }

    fn extend_turn(&self) {
        self.break_batch();
        self.start_slice();
        // The next job must not wait through another slice.
        if let Some(next) = self.slot.heartbeat.take_next() {
            self.queue(&self.deques.woken, next);
        }
    }

    /// Once `exit` has begun, the host's statics may be gone: this thread does nothing more. A job in
    /// `held` may be all that leads to its actor, so it stays on the stack, in a leak checker's sight.
    #[inline]
    fn halt_if_exiting<T>(&self, held: T) -> T {
        #[cold]
        #[inline(never)]
        fn halt<T>(worker: &Worker<'_>, held: T) -> ! {
            std::hint::black_box(&held);
            worker.end_batch();
            worker.scheduler.idle.set(worker.index, WorkerState::Exiting);
            loop {
                worker.slot.parker.park_until(Instant::NEVER);
            }
        }

        if Phase::Exiting.is_reached() { halt(self, held) } else { held }
    }
}
