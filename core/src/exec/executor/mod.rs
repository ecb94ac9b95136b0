//! The seam between actors and whatever runs them.

pub(crate) mod live;

use std::any::Any;
use std::fmt::Display;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::base::context::{Context, context};
use crate::base::{Header, Instant, Object, Result, Runtime, impl_body, tsan};
use crate::exec::timer::RealClock;
use crate::exec::{Sleeper, current};

pub use crate::exec::timer::{Alarm, AlarmId, Schedule, Timer, TimerBody};

/// Where an actor's turns run, and the source of its time.
///
/// No method runs host code, so callers may hold a lock.
pub trait Executor: Any + Send + Sync {
    /// Runs `job` soon, but never inside this call.
    fn schedule(&self, job: Job);

    /// Whether it is a scheduler, and the calling thread one of its workers.
    fn has_caller_as_worker(&self) -> bool {
        false
    }

    /// The time by which alarms are set. An executor with a clock of its own is
    /// [deterministic](Self::is_deterministic), and has its own alarms too.
    fn now(&self) -> Instant {
        Instant::now()
    }

    /// Rings `alarm` at `deadline` or later.
    fn set_alarm(&self, deadline: Instant, alarm: Alarm) -> AlarmId {
        Runtime::set_alarm(deadline, alarm)
    }

    /// Like `set_alarm`, for a timer that repeats without end.
    fn set_interval_alarm(&self, deadline: Instant, alarm: Alarm) -> AlarmId {
        self.set_alarm(deadline, alarm)
    }

    /// Returns the alarm, unless it has been taken to ring.
    fn cancel_alarm(&self, id: AlarmId) -> Option<Alarm> {
        Runtime::cancel_alarm(id)
    }

    /// Which threads can run its jobs.
    fn affinity(&self) -> Affinity;

    /// One of its actors has one more, or one less, call that is delayed or suspended.
    fn count_postponed(&self, _change: isize) {}

    /// Whether it keeps a virtual clock, and runs the same way each time. Nothing that concerns its
    /// actors may then be left to the real clock, or to another thread.
    fn is_deterministic(&self) -> bool {
        false
    }

    /// Whether it is dropping or failing work because its user has asked it to, which is not logged.
    fn is_discarding(&self) -> bool {
        false
    }

    /// For something random that has been given none.
    fn seed(&self) -> Option<u64> {
        None
    }

    /// Fails if its threads and actors cannot use `what`, which lies outside it.
    fn admit(&self, _what: &dyn Display) -> Result {
        Ok(())
    }

    /// Fails if the calling thread cannot make an actor on it.
    fn admit_actor(&self) -> Result {
        current::admit("an actor on another executor")
    }

    /// Takes in an actor that it has admitted.
    fn adopt(&self, _actor: &Header) {}

    /// Fails if the calling thread cannot send to its `actor`. It is asked only while some thread
    /// [may have entered](current::may_be_entered) an executor.
    fn admit_send(&self, actor: &dyn Display) -> Result {
        match current::is_own_thread() {
            true => current::admit(format_args!("a call to {actor}, outside it")),
            false => Ok(()),
        }
    }

    /// Another executor, whose clock and way of blocking it shares.
    fn part_of(&self) -> Option<&ExecutorHandle> {
        None
    }

    /// `Some` if the threads that have entered it block through it.
    fn sim_hooks(&self) -> Option<&dyn SimHooks> {
        self.part_of()?.sim_hooks()
    }
}

/// How a simulation blocks and wakes the threads that have entered it.
pub trait SimHooks {
    /// Lets the others run until `sleeper` is woken, or its clock reaches `deadline`.
    fn park(&self, sleeper: &Arc<Sleeper>, deadline: Instant) -> Result;

    /// Call after marking `sleeper` as woken.
    fn wake(&self, sleeper: &Sleeper);

    /// Whether it will run nothing more.
    fn has_ended(&self) -> bool;
}

/// How an executor relates to the calling thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Affinity {
    /// Its jobs may run on any of several threads.
    AnyThread,
    /// Only the calling thread runs its jobs.
    ThisThread,
    /// Only one thread runs its jobs, and this is not it.
    OtherThread,
}

/// An executor as a host holds it.
pub type ExecutorHandle = Object<Arc<dyn Executor>>;

impl_body!(Arc<dyn Executor>, Executor);

/// The right and the obligation to run something once. One word, so that an atomic can hold it.
#[must_use]
pub struct Job(NonNull<JobEntry>);

// SAFETY: promised by the caller of `Job::from_raw`.
unsafe impl Send for Job {}

/// The same for every job of one actor.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct JobId(pub usize);

impl JobId {
    pub fn of(entry: NonNull<JobEntry>) -> Self {
        Self(entry.addr().get())
    }
}

/// A field of whatever is to be run. `run` finds the rest from the field's address.
pub(crate) struct JobEntry {
    pub run: unsafe fn(NonNull<JobEntry>, &Slice<'_>) -> JobStatus,
}

/// How a job's run ended.
pub enum JobStatus {
    /// Nothing is left.
    Done,
    /// There is more to do.
    More(Job),
    /// There is so much more to do that it is worth a longer share of the thread.
    Backlogged(Job),
    /// There is more to do, once another thread gets a core and finishes its send.
    Stalled(Job),
}

/// What an executor tells the job that it runs.
pub struct Slice<'a> {
    /// Set when the job has had its share of the thread.
    is_over: &'a AtomicBool,
    /// Whether the thread has nothing else to do.
    pub(crate) is_alone: &'a dyn Fn() -> bool,
    /// The thread's, which spares each job a look-up.
    pub(crate) context: &'static Context,
}

impl<'a> Slice<'a> {
    pub(crate) fn new(is_over: &'a AtomicBool, is_alone: &'a dyn Fn() -> bool) -> Self {
        Self { is_over, is_alone, context: context() }
    }

    #[inline]
    pub(crate) fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }
}

impl Job {
    /// # Safety
    /// `entry.run(entry, ..)` must be safe to call once, on any thread.
    #[inline]
    pub(crate) unsafe fn from_raw(entry: NonNull<JobEntry>) -> Self {
        Self(entry)
    }

    #[inline]
    pub(crate) fn into_raw(self) -> NonNull<JobEntry> {
        self.0
    }

    pub(crate) fn id(&self) -> JobId {
        JobId::of(self.0)
    }

    pub(crate) fn from_fn<F: FnOnce() + Send + 'static>(action: F) -> Self {
        #[repr(C)]
        struct Boxed<F>(JobEntry, F);

        unsafe fn run<F: FnOnce()>(entry: NonNull<JobEntry>, _: &Slice<'_>) -> JobStatus {
            tsan::acquire(entry.as_ptr());
            // SAFETY: the entry starts the box made below, and a job runs once.
            unsafe { Box::from_raw(entry.cast::<Boxed<F>>().as_ptr()).1() };
            JobStatus::Done
        }
        let boxed = Box::new(Boxed(JobEntry { run: run::<F> }, action));
        tsan::release(&*boxed);
        Self(NonNull::from(Box::leak(boxed)).cast())
    }

    #[inline]
    pub(crate) fn run(self, slice: &Slice<'_>) -> JobStatus {
        // SAFETY: promised by the caller of `from_raw`.
        unsafe { (self.0.as_ref().run)(self.0, slice) }
    }
}
