//! The work-stealing scheduler: the shared one, private ones and dedicated threads.
//!
//! A job goes to one of five places:
//!
//! | Place | What goes there | Who takes it |
//! |---|---|---|
//! | a seat's `next` | the actor that its worker woke last | that worker, without waking another |
//! | a seat's `woken` | what that displaces | that worker, newest first; thieves, oldest first |
//! | a seat's `yielded` | an actor whose turn ended early | anyone, oldest first |
//! | `overdue` | what a worker holds or wakes while one call keeps it | anyone, oldest first |
//! | `injector` | what other threads wake | anyone, oldest first |

mod deque;
pub mod long_turns;
mod monitor;
mod options;
mod roster;
mod seat;
mod seat_set;
mod shortage;
pub(crate) mod stillness;
mod suspects;
mod watch;
mod worker;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use crossbeam_deque::Injector;
use crossbeam_utils::CachePadded;

use crate::base::clock::Instant;
use crate::base::error::Result;
use crate::base::handle::Ref;
use crate::base::runtime::{self, Part, Phase, RUNTIME, part};
use crate::base::sync::{QuietMutex, TryOnce};
use crate::base::{threads, tsan};
use crate::error;
use crate::exec::executor::live::{self, Live, Membership, Report, Rest};
use crate::exec::executor::{Affinity, Alarm, AlarmId, Executor, ExecutorHandle, Job};
pub(crate) use monitor::destroy_on_a_worker;
pub use options::{DEFAULT_EXTRA_THREADS, Hooks, MAX_THREADS, Options};
use roster::{Duty, Recruit, Roster};
use seat::Seat;
use suspects::Suspect;
use worker::Worker;

pub(crate) struct Scheduler {
    options: Options,
    me: Weak<Self>,
    /// Owned by the handle and the workers, so that the monitor never runs its finalizer.
    hooks: Weak<Hooks>,
    injector: Injector<Job>,
    overdue: Injector<Job>,
    roster: CachePadded<Roster>,
    seats: Box<[OnceLock<Box<Seat>>]>,
    /// No seat from this index on has been used.
    seats_used: AtomicUsize,
    suspects: QuietMutex<Vec<Suspect>>,
    /// Whether the monitor has it on its list.
    is_watched: AtomicBool,
    /// When the monitor is to watch it again, though no worker is awake.
    next_look: QuietMutex<Instant>,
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
        RUNTIME.scheduler.get_or_try_init(|| Scheduler::start(options, Weak::new()))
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
    let scheduler = Scheduler::start(options, Arc::downgrade(&hooks))?;
    Ok(ExecutorHandle::create(Arc::new(Private { scheduler, _hooks: hooks })))
}

impl Scheduler {
    fn start(options: Options, hooks: Weak<Hooks>) -> Result<Arc<Self>> {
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
            roster: Roster::new(options.threads, max_threads).into(),
            seats: (0..max_threads).map(|_| OnceLock::new()).collect(),
            seats_used: AtomicUsize::new(0),
            suspects: QuietMutex::default(),
            is_watched: AtomicBool::new(false),
            next_look: QuietMutex::new(Instant::NEVER),
            is_released: AtomicBool::new(false),
            _membership: live::join(me.clone()),
            options,
        });
        let staffed = scheduler.staff(scheduler.options.threads);
        staffed.inspect_err(|_| scheduler.release())?;
        Ok(scheduler)
    }

    fn release(&self) {
        self.is_released.store(true, Ordering::SeqCst);
        self.nudge_workers();
    }

    /// Makes every worker look at the phase and at `is_released`.
    fn nudge_workers(&self) {
        for (_, seat) in self.used_seats() {
            seat.pulse.slice_is_over.store(true, Ordering::SeqCst);
            seat.parker.unpark();
        }
    }

    fn is_ending(&self) -> bool {
        self.is_released.load(Ordering::SeqCst) || Phase::Ended.is_reached()
    }

    fn seat(&self, index: usize) -> &Seat {
        self.seats[index].get_or_init(|| Box::new(Seat::new()))
    }

    fn used_seats(&self) -> impl Iterator<Item = (usize, &Seat)> + Clone {
        let used = self.seats[..self.seats_used.load(Ordering::SeqCst)].iter();
        (used.enumerate()).filter_map(|(index, seat)| Some((index, &**seat.get()?)))
    }

    /// Those that may have jobs.
    #[inline]
    fn active_seats(&self) -> impl Iterator<Item = (usize, &Seat)> + Clone {
        self.roster.active().filter_map(|index| Some((index, &**self.seats[index].get()?)))
    }

    fn has_shared_jobs(&self) -> bool {
        !self.overdue.is_empty() || !self.injector.is_empty()
    }

    fn has_queued(&self) -> bool {
        self.has_shared_jobs() || self.active_seats().any(|(_, seat)| seat.has_queued())
    }

    /// Sees to it that a job that was just queued is found.
    #[inline]
    fn notify(&self) {
        if let Some(recruit) = self.roster.recruit() {
            self.rouse(recruit);
        }
    }

    fn notify_if_queued(&self) {
        if self.roster.would_recruit() && self.has_queued() {
            self.notify();
        }
    }

    #[cold]
    fn rouse(&self, recruit: Recruit) {
        match recruit {
            Recruit::Wake(index) => self.seat(index).parker.unpark(),
            // If the system has no thread to give, the monitor tries again.
            Recruit::Start(index) => _ = self.start_worker(index),
        }
        self.be_watched();
    }

    /// Starts threads until `wanted` are free to take work.
    fn staff(&self, wanted: usize) -> Result {
        for _ in 0..wanted {
            if let Some(index) = self.roster.recruit_up_to(wanted) {
                let started = self.start_worker(index);
                self.be_watched();
                started?;
            }
        }
        Ok(())
    }

    fn start_worker(&self, index: usize) -> Result {
        self.seat(index);
        self.seats_used.fetch_max(index + 1, Ordering::SeqCst);
        let Options { name, .. } = &self.options;
        let name = if self.options.is_dedicated { name.clone() } else { format!("{name}-{index}") };
        let started = match self.me.upgrade().filter(|_| !Phase::Exiting.is_reached()) {
            Some(scheduler) => {
                // Taken here, so that a thread that is slow to start still has them.
                let hooks = self.hooks.upgrade().unwrap_or_default();
                threads::spawn_for_host(name, move || Worker::main(&scheduler, hooks, index))
            }
            None => Err(error!(Closed, "the process is exiting")),
        };
        self.roster.end_start(index, started.is_ok());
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
        Worker::with_current(|worker| match worker {
            Some(worker) if worker.serves(self) => worker.run_next(job),
            _ => self.share(&self.injector, job),
        });
    }

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn set_alarm(&self, deadline: Instant, alarm: Alarm) -> AlarmId {
        RUNTIME.monitor.set_alarm(deadline, alarm)
    }

    fn cancel_alarm(&self, id: AlarmId) -> Option<Alarm> {
        RUNTIME.monitor.cancel_alarm(id)
    }

    fn affinity(&self) -> Affinity {
        if !self.options.is_dedicated {
            Affinity::AnyThread
        } else if Worker::with_current(|worker| worker.is_some_and(|it| it.serves(self))) {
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
        Worker::with_current(|worker| worker.is_some_and(|it| it.serves(&self.scheduler)))
    }

    fn now(&self) -> Instant {
        self.scheduler.now()
    }

    fn set_alarm(&self, deadline: Instant, alarm: Alarm) -> AlarmId {
        self.scheduler.set_alarm(deadline, alarm)
    }

    fn cancel_alarm(&self, id: AlarmId) -> Option<Alarm> {
        self.scheduler.cancel_alarm(id)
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
    fn rest(&self) -> Option<Rest> {
        let (blocked, stamp) = self.roster.rest_stamp().filter(|_| !self.has_queued())?;
        Some(Rest { stamp, blocked })
    }

    fn is_running_elsewhere(&self) -> bool {
        let is_own = Worker::with_current(|worker| worker.is_some_and(|it| it.serves(self)));
        self.roster.count(&[Duty::Awake, Duty::Stalled]) > usize::from(is_own)
    }

    fn announce_phase(&self) {
        self.nudge_workers();
    }

    fn report(&self, report: &mut Report) {
        let duties = [Duty::Awake, Duty::Asleep, Duty::Blocked, Duty::Stalled];
        let Some([awake, asleep, blocked, stalled]) = self.roster.census(duties) else {
            return report.is_partial = true;
        };
        let seats = self.used_seats().map(|(_, seat)| seat);
        let shared = self.injector.len() + self.overdue.len();
        let counts = [
            ("awake", awake),
            ("asleep", asleep),
            ("blocked", blocked),
            ("stalled", stalled),
            ("queued", seats.clone().map(Seat::queued).sum::<usize>() + shared),
        ];
        let turns = ("turns", seats.map(|seat| seat.pulse.beats().div_ceil(2)).sum());
        let counts = counts.into_iter().map(|(what, count)| (what, count as u64)).chain([turns]);
        report.schedulers.push((self.options.name.clone(), counts.collect()));
    }
}

/// Gives `job` to the scheduler of the calling thread, which is a worker.
#[inline]
pub(crate) fn schedule_here(job: Job) {
    Worker::with_current(|worker| worker.expect("the caller is a worker").run_next(job));
}

/// Whether the calling thread is a worker.
pub(crate) fn is_worker_thread() -> bool {
    Worker::with_current(|worker| worker.is_some())
}

/// Whether the calling thread is a worker that other actors need, and that may end.
pub(crate) fn is_shared_thread() -> bool {
    Worker::with_current(|worker| worker.is_some_and(|it| !it.is_dedicated()))
}

/// Makes every thread act on the phase that was just entered.
pub(crate) fn announce_phase() {
    live::announce_phase();
    RUNTIME.monitor.nudge();
}
