//! The work-stealing scheduler: the shared one, private ones and dedicated threads.
//!
//! Each worker has a [`WorkerSlot`], and a state in [`idle`]. One that blocks is replaced by a
//! *spare thread*: at once in our waits, and otherwise when a [`tick`] finds it asleep.
//!
//! | Queue | What goes there | Who pushes | Who takes it |
//! |---|---|---|---|
//! | a slot's `next` | the actor woken last | its worker, waking nobody | that worker; anyone, once the turn drags on |
//! | a slot's `woken` | what that displaces | its worker | that worker, newest first; thieves, oldest first |
//! | a slot's `yielded` | an actor whose turn ended early; what a thief takes besides its first job | its worker | anyone, oldest first |
//! | `overdue` | what a long or blocked call holds up | workers, the monitor | anyone, oldest first |
//! | `injector` | what other threads wake | those threads | anyone, oldest first |
//!
//! A scheduler *runs* until its handle is released or the runtime ends. Its workers then finish the
//! queued jobs, and exit instead of sleeping. In `exit` they halt before their next turn.
//!
//! Lock order: a slot's `sample`, then `tentative_stalls`, then the idle set. `sample` also comes
//! before a deque's lock and the list of threads. No job or hook runs under any of them.

mod alarms;
mod bit_set;
mod deque;
mod exhaustion;
mod gil_stall;
mod idle;
pub mod long_turns;
mod monitor;
mod options;
mod slot;
mod tick;
mod watch;
mod worker;

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use crossbeam_deque::Injector;
use crossbeam_utils::CachePadded;

use crate::base::context::context;
use crate::base::runtime::{self, Part, part};
use crate::base::sync::TryOnce;
use crate::base::{Instant, Phase, QuietMutex, RUNTIME, Ref, Result, error, threads, tsan};
use crate::exec::executor::live::{self, Live, Membership, Quiescence, Report};
use crate::exec::worker::Hooks;
use crate::exec::{Affinity, Executor, ExecutorHandle, Job};
use gil_stall::TentativeStall;
use idle::WorkerState::{Asleep, Awake, Blocked, Stalled};
use idle::{IdleSet, Wakeup};
pub(crate) use monitor::destroy_on_a_worker;
pub use options::Options;
use slot::WorkerSlot;
use watch::Watch;
use worker::Worker;

pub(crate) struct Scheduler {
    options: Options,
    me: Weak<Self>,
    /// Owned by the handle and the workers, so that the monitor never runs its finalizer.
    /// Only the shared scheduler has none.
    hooks: Option<Weak<Hooks>>,
    injector: Injector<Job>,
    overdue: Injector<Job>,
    idle: CachePadded<IdleSet>,
    slots: Box<[OnceLock<Box<WorkerSlot>>]>,
    /// No slot from this index on has been used.
    slots_used: AtomicUsize,
    tentative_stalls: QuietMutex<Vec<TentativeStall>>,
    watch: Watch,
    /// When the monitor is to watch it again, though no worker is awake.
    recheck_at: QuietMutex<Instant>,
    /// Set when no actor and no handle refers to it any more.
    is_released: AtomicBool,
    _membership: Membership,
}

impl Part for part::Scheduler {
    type State = TryOnce<Arc<Scheduler>>;
}

/// The default executor, started on first use.
#[inline]
pub(crate) fn shared() -> Result<&'static Scheduler> {
    #[cold]
    fn start() -> Result<&'static Arc<Scheduler>> {
        // Outside the cell's lock, since a bad setting is logged.
        runtime::prepare();
        let options = Options::shared();
        RUNTIME.scheduler.get_or_try_init(|| Scheduler::start(options, None))
    }
    Ok(RUNTIME.scheduler.get().map_or_else(start, Ok)?)
}

/// The same, for whoever takes any executor.
pub(crate) fn shared_handle() -> Result<Ref<ExecutorHandle>> {
    let shared = shared()?.me.upgrade().expect("a static holds it");
    Ok(ExecutorHandle::create_private(shared))
}

/// Starts a private scheduler. Its threads end when the handle and its actors are gone.
pub fn create(options: Options, hooks: Hooks) -> Result<Ref<ExecutorHandle>> {
    runtime::prepare();
    let hooks = Arc::new(hooks);
    tsan::release(&*hooks);
    let scheduler = Scheduler::start(options, Some(Arc::downgrade(&hooks)))?;
    Ok(ExecutorHandle::create(Arc::new(Private { scheduler, _hooks: hooks })))
}

impl Scheduler {
    fn start(options: Options, hooks: Option<Weak<Hooks>>) -> Result<Arc<Self>> {
        let options = options.resolved()?;
        if Phase::Stopping.is_reached() {
            return Err(error!(Closed, "the runtime has shut down"));
        }
        RUNTIME.monitor.start()?;
        let max_threads = options.threads + options.extra_threads;
        let scheduler = Arc::<Self>::new_cyclic(|me| Self {
            me: me.clone(),
            hooks,
            injector: Injector::new(),
            overdue: Injector::new(),
            idle: IdleSet::new(options.threads, max_threads).into(),
            slots: (0..max_threads).map(|_| OnceLock::new()).collect(),
            slots_used: AtomicUsize::new(0),
            tentative_stalls: QuietMutex::default(),
            watch: Watch::default(),
            recheck_at: QuietMutex::new(Instant::NEVER),
            is_released: AtomicBool::new(false),
            _membership: live::join(me.clone()),
            options,
        });
        scheduler.ensure_workers(scheduler.options.threads).inspect_err(|_| scheduler.release())?;
        Ok(scheduler)
    }

    fn release(&self) {
        self.is_released.store(true, Ordering::SeqCst);
        self.announce_phase();
    }

    fn is_ending(&self) -> bool {
        self.is_released.load(Ordering::SeqCst) || Phase::Ended.is_reached()
    }

    fn slot(&self, index: usize) -> &WorkerSlot {
        self.slots[index].get_or_init(|| Box::new(WorkerSlot::new()))
    }

    fn used_slots(&self) -> impl Iterator<Item = &WorkerSlot> + Clone {
        self.slots[..self.slots_used.load(Ordering::SeqCst)]
            .iter()
            .filter_map(|it| Some(&**it.get()?))
    }

    /// Those that may have jobs.
    #[inline]
    fn active_slots(&self) -> impl Iterator<Item = (usize, &WorkerSlot)> + Clone {
        self.idle.active().filter_map(|index| Some((index, &**self.slots[index].get()?)))
    }

    fn has_shared_jobs(&self) -> bool {
        !self.overdue.is_empty() || !self.injector.is_empty()
    }

    fn has_queued(&self) -> bool {
        self.has_shared_jobs() || self.active_slots().any(|(_, slot)| slot.has_queued())
    }

    /// Sees to it that a job that was just queued is found.
    #[inline]
    fn notify(&self) {
        if let Some(wakeup) = self.idle.worker_to_notify() {
            self.wake(wakeup);
        }
    }

    fn notify_if_queued(&self) {
        if self.idle.should_notify() && self.has_queued() {
            self.notify();
        }
    }

    #[cold]
    fn wake(&self, wakeup: Wakeup) {
        let may_wait =
            matches!(wakeup, Wakeup::Unpark(_)) && self.watch.may_go_without_ticks(&self.idle);
        match wakeup {
            // It has rung an alarm in its sleep, and will look at its state before it parks.
            Wakeup::Unpark(index) if self.calling_worker() == Some(index) => {}
            Wakeup::Unpark(index) => self.slot(index).parker.unpark(),
            // If the system has no thread to give, the monitor tries again.
            Wakeup::Spawn(index) => _ = self.start_worker(index),
        }
        if !may_wait {
            self.ensure_watched();
        }
    }

    fn calling_worker(&self) -> Option<usize> {
        context().worker.with(|it| it.filter(|it| ptr::eq(it.scheduler, self)).map(|it| it.index))
    }

    /// Starts threads until `wanted` are free to take work.
    fn ensure_workers(&self, wanted: usize) -> Result {
        for _ in 0..wanted {
            if let Some(index) = self.idle.reserve_spawn(wanted) {
                let started = self.start_worker(index);
                self.ensure_watched();
                started?;
            }
        }
        Ok(())
    }

    fn start_worker(&self, index: usize) -> Result {
        self.slot(index);
        self.slots_used.fetch_max(index + 1, Ordering::SeqCst);
        let Options { name, is_dedicated, .. } = &self.options;
        let name = if *is_dedicated { name.clone() } else { format!("{name}-{index}") };
        let started = match self.me.upgrade().filter(|_| !Phase::Exiting.is_reached()) {
            Some(scheduler) => {
                // Taken here, so that a thread that is slow to start still has them.
                let hooks = self.hooks.as_ref().and_then(Weak::upgrade).unwrap_or_default();
                threads::spawn_for_host(name, move || Worker::main(&scheduler, hooks, index))
            }
            None => Err(error!(Closed, "the process is exiting")),
        };
        self.idle.finish_spawn(index, started.is_ok());
        started
    }

    #[inline(never)]
    fn share(&self, queue: &Injector<Job>, job: Job) {
        queue.push(job);
        self.notify();
    }
}

impl Executor for Scheduler {
    #[inline]
    fn schedule(&self, job: Job) {
        context().worker.with(|worker| match worker {
            Some(worker) if ptr::eq(worker.scheduler, self) => worker.run_next(job),
            _ => self.share(&self.injector, job),
        });
    }

    fn has_caller_as_worker(&self) -> bool {
        self.calling_worker().is_some()
    }

    fn affinity(&self) -> Affinity {
        if !self.options.is_dedicated {
            Affinity::AnyThread
        } else if self.has_caller_as_worker() {
            Affinity::ThisThread
        } else {
            Affinity::OtherThread
        }
    }
}

/// A scheduler as its users own it. The workers' own references don't keep it running.
struct Private {
    scheduler: Arc<Scheduler>,
    _hooks: Arc<Hooks>,
}

impl Executor for Private {
    fn schedule(&self, job: Job) {
        self.scheduler.schedule(job);
    }

    fn has_caller_as_worker(&self) -> bool {
        self.scheduler.has_caller_as_worker()
    }

    fn affinity(&self) -> Affinity {
        self.scheduler.affinity()
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        self.scheduler.release();
    }
}

impl Live for Scheduler {
    fn quiescence(&self) -> Option<Quiescence> {
        self.idle.quiescence().filter(|_| !self.has_queued())
    }

    fn is_running_elsewhere(&self) -> bool {
        self.idle.count(&[Awake, Stalled]) > usize::from(self.has_caller_as_worker())
    }

    /// Also has them look at `is_released`.
    fn announce_phase(&self) {
        for slot in self.used_slots() {
            slot.heartbeat.slice_is_over.store(true, Ordering::SeqCst);
            slot.parker.unpark();
        }
    }

    fn report(&self, report: &mut Report) {
        let states = [Awake, Asleep, Blocked, Stalled];
        let Some([awake, asleep, blocked, stalled]) = self.idle.try_counts(states) else {
            return report.is_partial = true;
        };
        let slots = self.used_slots();
        let shared = self.injector.len() + self.overdue.len();
        let queued = slots.clone().map(WorkerSlot::queued).sum::<usize>() + shared;
        let turns = slots.map(|slot| slot.heartbeat.beats().div_ceil(2)).sum();
        let counts = [awake, asleep, blocked, stalled, queued].map(|it| it as u64);
        let names = ["awake", "asleep", "blocked", "stalled", "queued"];
        let counts = names.into_iter().zip(counts).chain([("turns", turns)]);
        report.schedulers.push((self.options.name.clone(), counts.collect()));
    }
}

/// Gives `job` to the scheduler of the calling thread, which is a worker.
#[inline]
pub(crate) fn schedule_here(job: Job) {
    context().worker.with(|worker| worker.expect("the caller is a worker").run_next(job));
}

/// Gives `job` to the shared scheduler, which has been started.
#[inline(always)]
pub(crate) fn schedule_shared(job: Job) {
    #[inline(never)]
    fn inject(job: Job) {
        let shared = shared().expect("it has been started");
        shared.share(&shared.injector, job);
    }

    context().worker.with(|worker| match worker {
        Some(worker) if worker.is_shared => worker.run_next(job),
        _ => inject(job),
    });
}

/// Whether the calling thread is a worker.
pub(crate) fn is_worker_thread() -> bool {
    context().worker.is_set()
}

/// Whether the calling thread is a worker that other actors need, and that may end.
pub(crate) fn is_shared_thread() -> bool {
    context().worker.with(|worker| worker.is_some_and(|it| !it.scheduler.options.is_dedicated))
}

/// Makes every thread act on the phase that was just entered.
pub(crate) fn announce_phase() {
    live::announce_phase();
    RUNTIME.monitor.wake();
}
