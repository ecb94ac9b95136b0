//! The life of a worker thread: pick a job, run it, search, sleep.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crossbeam_deque::Injector;

use super::roster::Duty;
use super::seat::{self, Deques, Seat};
use super::{Hooks, Scheduler};
use crate::clock::Instant;
use crate::error::Result;
use crate::executor::{Job, Progress, Slice};
use crate::host::Hook;
use crate::log::{self, Level};
use crate::os::ThreadProbe;
use crate::process::{ForkHook, Phase};
use crate::wait::{self, ThreadOwner};
use crate::{cells, error, sync};

/// Every this many picks, the oldest work goes first. Prime, so that it cannot fall in step with
/// a workload.
const FAIR_PICK_INTERVAL: u32 = 61;
/// How many turns in a row an actor with a backlog gets beyond its first, each up to a tick long.
/// A sender's call cannot be cut short, so without these the senders would outrun their receiver.
const BACKLOG_EXTENSIONS: u32 = 8;
/// How long to look for work before sleeping. The contract allows 50 µs.
const SEARCH: Duration = Duration::from_micros(40);
/// A turn that lasts this long is no longer about to run its worker's next job.
const NEXT_JOB_GRACE: Duration = Duration::from_micros(5);
/// How long a worker sleeps before it gives back memory and, if it is spare, its thread.
const KEEP_ALIVE: Duration = Duration::from_secs(1);

thread_local! {
    static CURRENT: Cell<*const Worker<'static>> = const { Cell::new(ptr::null()) };
}

static FORGET_WORKER: ForkHook = ForkHook::new({
    extern "C" fn forget() {
        // SAFETY: nothing is installed.
        unsafe { Worker::install(None) }
    }
    forget
});

pub struct Worker<'a> {
    scheduler: &'a Scheduler,
    hooks: Arc<Hooks>,
    index: usize,
    seat: &'a Seat,
    deques: Deques,
    picks_until_fair: Cell<u32>,
    /// The queue that goes first on the next fair pick.
    fair_turn: Cell<usize>,
    /// True in a turn, except while it waits.
    is_running: Cell<bool>,
    is_in_batch: Cell<bool>,
}

impl<'a> Worker<'a> {
    pub fn main(scheduler: &'a Scheduler, index: usize) {
        let seat = scheduler.seat(index);
        seat.sighting.lock().probe = Some(ThreadProbe::current());
        let worker = Self {
            scheduler,
            hooks: scheduler.hooks.upgrade().unwrap_or_default(),
            index,
            seat,
            deques: (seat.deques.lock().take()).expect("a vacant seat has its deques"),
            picks_until_fair: Cell::new(FAIR_PICK_INTERVAL),
            fair_turn: Cell::new(0),
            is_running: Cell::new(false),
            is_in_batch: Cell::new(false),
        };
        FORGET_WORKER.install();
        // SAFETY: it is uninstalled below, and `work` cannot unwind past that.
        unsafe { Worker::install(Some(&worker)) };
        worker.call(worker.hooks.thread_start);
        while panic::catch_unwind(AssertUnwindSafe(|| worker.work())).is_err() {
            log::write(Level::Error, "a worker panicked, and the actor that it ran is lost");
            worker.recover();
        }
        // SAFETY: nothing is installed.
        unsafe { Worker::install(None) };
        worker.call(worker.hooks.thread_stop);

        *seat.deques.lock() = Some(worker.deques);
        scheduler.roster.set(index, Duty::Vacant);
        // A job may have come while this, the last seat, was neither free nor of use.
        scheduler.notify_if_queued();
    }

    /// # Safety
    /// `worker` stays where it is until it is replaced.
    unsafe fn install(worker: Option<&Worker<'_>>) {
        let worker = worker.map(|worker| NonNull::from(worker).cast::<Worker<'static>>());
        CURRENT.set(worker.map_or(ptr::null(), |worker| worker.as_ptr()));
        // SAFETY: promised by the caller.
        unsafe { wait::set_thread_owner(worker.map(|worker| worker as _)) }
    }

    #[inline]
    pub fn with_current<T>(action: impl FnOnce(Option<&Worker<'_>>) -> T) -> T {
        // SAFETY: promised to `install`.
        action(unsafe { CURRENT.get().as_ref() })
    }

    pub fn serves(&self, scheduler: &Scheduler) -> bool {
        ptr::eq(self.scheduler, scheduler)
    }

    #[inline]
    pub fn run_next(&self, job: Job) {
        if !self.is_running.get() || self.slice_is_over() {
            // This call may go on for long, and the monitor may have stopped watching it.
            self.scheduler.share(&self.scheduler.overdue, job);
        } else if let Some(displaced) = self.seat.pulse.put_next(job) {
            self.queue(&self.deques.woken, displaced);
        }
    }

    #[inline(never)]
    fn queue(&self, deque: &crossbeam_deque::Worker<Job>, job: Job) {
        deque.push(job);
        self.scheduler.notify();
    }

    #[inline]
    fn slice_is_over(&self) -> bool {
        self.seat.pulse.slice_is_over.load(Ordering::Relaxed)
    }

    fn call(&self, hook: Hook) {
        hook.call(&self.hooks.context);
    }

    /// Starts as a searcher. Returns when the thread is to end.
    fn work(&self) {
        let mut is_searching = true;
        loop {
            if is_searching && let Some(job) = self.search() {
                self.run_until_dry(job);
                is_searching =
                    !self.scheduler.roster.has_surplus() && self.scheduler.roster.start_searching();
            } else if self.sleep() {
                is_searching = true;
            } else {
                return;
            }
        }
    }

    /// Restores what `work` expects after a panic in a turn.
    #[cold]
    fn recover(&self) {
        if self.is_running.replace(false) {
            self.seat.pulse.beat();
        }
        self.end_batch();
        self.seat.hand_over(&self.scheduler.overdue);
        self.scheduler.roster.resume_searching(self.index);
    }

    fn run_until_dry(&self, mut job: Job) {
        let slice =
            Slice { is_over: &self.seat.pulse.slice_is_over, is_alone: &|| self.is_alone() };
        // A tick that came while this worker had nothing to run is no reason to hurry.
        self.start_slice();
        let mut extensions = 0;
        loop {
            self.halt_if_exiting();
            if !self.is_in_batch.replace(true) {
                self.call(self.hooks.batch_begin);
            }
            self.seat.pulse.beat();
            self.is_running.set(true);
            let progress = job.run(&slice);
            self.is_running.set(false);
            self.seat.pulse.beat();

            let unfinished = match progress {
                Progress::Done => None,
                Progress::Backlogged(same) if extensions < BACKLOG_EXTENSIONS => {
                    extensions += 1;
                    self.extend_turn();
                    job = same;
                    continue;
                }
                Progress::More(job) | Progress::Backlogged(job) => Some(job),
                Progress::Stalled(job) => {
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

    fn end_batch(&self) {
        if self.is_in_batch.replace(false) {
            self.call(self.hooks.batch_end);
        }
    }

    fn start_slice(&self) {
        // Acquire pairs with the monitor, which sets the flag after it finds a worker stalled.
        if self.slice_is_over() && self.seat.pulse.slice_is_over.swap(false, Ordering::AcqRel) {
            let roster = &self.scheduler.roster;
            if roster.unstall(self.index) {
                self.scheduler.be_watched();
            }
        }
    }

    fn extend_turn(&self) {
        self.end_batch();
        self.start_slice();
        // What this worker was about to run is not to wait for it through another slice.
        if let Some(next) = self.seat.pulse.take_next() {
            self.queue(&self.deques.woken, next);
        }
    }

    fn is_alone(&self) -> bool {
        !self.seat.pulse.has_next()
            && self.deques.woken.is_empty()
            && self.deques.yielded.is_empty()
            && !self.scheduler.has_shared_jobs()
    }

    /// The next job for this worker. Stealing is left to `search`.
    #[inline]
    fn pick(&self, unfinished: Option<Job>) -> Option<Job> {
        let picks = self.picks_until_fair.get() - 1;
        self.picks_until_fair.set(picks);
        let next = if picks == 0 || self.slice_is_over() {
            if !self.may_go_on() {
                self.step_aside(unfinished);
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
        (self.seat.pulse.take_next())
            .or_else(|| self.deques.woken.pop())
            .or_else(|| self.take_shared())
            .or_else(|| self.deques.yielded.pop())
    }

    /// Gives each queue in turn the first go, so that none can starve another.
    #[inline(never)]
    fn pick_oldest(&self) -> Option<Job> {
        const QUEUES: usize = 5;
        (0..QUEUES).find_map(|_| {
            match self.fair_turn.replace((self.fair_turn.get() + 1) % QUEUES) {
                0 => take(&self.scheduler.injector),
                1 => take(&self.scheduler.overdue),
                2 => self.deques.yielded.pop(),
                3 if self.deques.woken.is_empty() => None,
                3 => self.seat.steal_oldest_woken(),
                _ => self.seat.pulse.take_next(),
            }
        })
    }

    fn take_shared(&self) -> Option<Job> {
        take(&self.scheduler.overdue).or_else(|| take(&self.scheduler.injector))
    }

    /// The housekeeping before a fair pick. False if blocked workers are back and too many run.
    #[inline(never)]
    fn may_go_on(&self) -> bool {
        self.picks_until_fair.set(FAIR_PICK_INTERVAL);
        if !self.slice_is_over() {
            return true;
        }
        self.end_batch();
        self.start_slice();
        !self.scheduler.roster.has_surplus()
    }

    #[cold]
    fn step_aside(&self, unfinished: Option<Job>) {
        self.seat.hand_over(&self.scheduler.overdue);
        if let Some(job) = unfinished {
            self.scheduler.overdue.push(job);
        }
    }

    /// Looks everywhere for a while, and then stops counting as a searcher.
    fn search(&self) -> Option<Job> {
        let mut suspect = None;
        let found =
            sync::spin_for(SEARCH, || (self.take_shared()).or_else(|| self.steal(&mut suspect)));
        self.scheduler.roster.stop_searching();
        found.inspect(|_| self.scheduler.notify_if_queued())
    }

    /// `suspect` is a worker that held a next job, its beats then, and when it is overdue.
    fn steal(&self, suspect: &mut Option<(&'a Seat, u32, Instant)>) -> Option<Job> {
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
            return (seat.pulse.beats() == beats).then(|| seat.pulse.take_next())?;
        }
        if suspect.is_none() {
            let holder = others.find(|seat| seat.pulse.has_next());
            *suspect = holder.map(|it| (it, it.pulse.beats(), Instant::after(NEXT_JOB_GRACE)));
        }
        None
    }

    /// True when recruited, and so a searcher again. False when the thread is to end.
    fn sleep(&self) -> bool {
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

    /// Once `exit` has begun, the host's statics may be gone: this thread does nothing more.
    #[inline]
    fn halt_if_exiting(&self) {
        if Phase::Exiting.is_reached() {
            self.halt();
        }
    }

    #[cold]
    fn halt(&self) -> ! {
        self.end_batch();
        self.scheduler.roster.set(self.index, Duty::Leaving);
        loop {
            self.seat.parker.park_until(Instant::NEVER);
        }
    }
}

fn take(queue: &Injector<Job>) -> Option<Job> {
    (!queue.is_empty()).then(|| seat::persist(|| queue.steal()))?
}

impl ThreadOwner for Worker<'_> {
    fn before_blocking(&self) -> Result {
        if !self.is_running.get() {
            return Err(error!(Deadlock, "an executor's hook may not wait"));
        }
        let Scheduler { roster, options, .. } = self.scheduler;
        // A dedicated thread needs no stand-in: its actors simply wait with it.
        let limit = if options.is_dedicated { 1 } else { options.extra_threads };
        if !roster.block(self.index, limit) {
            let name = &options.name;
            return Err(error!(
                Exhausted,
                "cannot wait: all {limit} extra threads of scheduler {name:?} are in use"
            ));
        }
        self.is_running.set(false);
        self.seat.hand_over(&self.scheduler.overdue);
        self.scheduler.notify_if_queued();
        if let Err(error) = self.scheduler.staff(1) {
            self.resume();
            return Err(error);
        }
        self.call(self.hooks.block_begin);
        Ok(())
    }

    fn after_blocking(&self) {
        self.resume();
        self.call(self.hooks.block_end);
    }
}

impl Worker<'_> {
    fn resume(&self) {
        self.scheduler.roster.set(self.index, Duty::Awake);
        if Phase::Exiting.is_reached() {
            // `block_begin` has let go of whatever the batch held.
            self.is_in_batch.set(false);
            self.halt();
        }
        self.scheduler.be_watched();
        self.is_running.set(true);
    }
}
