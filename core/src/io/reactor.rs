//! One loop's state: its queue of work, its alarms, and the sources that keep it running.
//!
//! Any thread may change [`State`], under its lock. Only the reactor's own thread polls, runs the
//! queue and closes it.
//!
//! | State | Means | Another thread that adds work |
//! |---|---|---|
//! | Awake (`is_awake`) | Its thread will look at the state again before it sleeps or returns | Does nothing more |
//! | Asleep | Its thread is in the poller, or is not running the loop | Wakes the waker, unless `is_woken`, or brings the timer forward |
//! | Closed | Final. Its queue, alarms and sources have been taken out | Is refused |
//!
//! The waker and the timer are edge-triggered and never read, so an iteration makes one system
//! call. A host that polls [`Reactor::descriptor`] from its own loop is woken in the same way.
//!
//! Locks nest in this order, and no host code runs under any of them:
//!
//! 1. A source's own state.
//! 2. The `watch_registry` slot, or the registry's state.
//! 3. A `Registration`'s state.
//! 4. The reactor's [`State`].

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{io, mem};

use slotmap::SlotMap;

use super::descriptors::{Attachment, Descriptors, WatchMode};
use super::paths::WatchRegistry;
use super::source::Source;
use super::stream::HandshakeQueue;
use crate::actor;
use crate::base::sync::{MutexGuard, TryOnce};
use crate::base::{Error, Instant, Mutex, Ref, Result, Task, context, error, warning};
use crate::exec::ExecutorHandle;
use crate::exec::timer::{Interval, TimerId, TimerQueue};
use crate::hosted::{self, Hosted};
use crate::sys::{DeadlineTimer, Poller, RawFd, Readiness, Trigger, Waker};

/// Timers that are closer together than this share a wake, which costs far more than they do.
const RESOLUTION: Duration = Duration::from_micros(500);

/// The tokens of its own descriptors. No descriptor has a negative number.
pub const WAKER: u64 = u64::MAX;
pub const TIMER: u64 = u64::MAX - 1;
pub const ACTORS: u64 = u64::MAX - 2;

slotmap::new_key_type! {
    pub struct SourceId;
}

pub struct Reactor {
    pub(super) poller: Poller,
    waker: Waker,
    timer: DeadlineTimer,
    /// The number of the thread whose loop it is. Zero for the runtime's own.
    pub(super) thread: u32,
    executor: TryOnce<Ref<ExecutorHandle>>,
    pub(super) watch_registry: Mutex<Option<Arc<WatchRegistry>>>,
    /// Changed under the lock.
    is_closed: AtomicBool,
    /// Only its own thread writes these two.
    pub(super) is_running: AtomicBool,
    pub(super) is_stopping: AtomicBool,
    state: Mutex<State>,
}

pub struct State {
    pub queue: VecDeque<Work>,
    pub handshakes: HandshakeQueue,
    pub alarms: TimerQueue<Timeout>,
    /// How many of the alarms are calls.
    pub delayed: usize,
    /// How many of them repeat.
    pub intervals: usize,
    sources: SlotMap<SourceId, Arc<dyn Source>>,
    pub descriptors: Descriptors,
    /// When the timer is set to fire.
    pub timer_due: Instant,
    /// See the module.
    pub is_awake: bool,
    /// The waker has been woken since the last poll that reported it.
    pub is_woken: bool,
}

/// Dropping it may run host code.
pub enum Work {
    Call(Task),
    /// It stays among the alarms until it starts, so that a cancel works up to then.
    Timer(TimerId),
    Dispatch(Arc<dyn Source>),
    Stop,
}

/// What an alarm is for. Two words, since there may be millions.
pub enum Timeout {
    Call(Task),
    Interval(Arc<Interval>),
    Source(Box<Weak<dyn Source>>),
}

impl State {
    /// Whether the next iteration has something to do at once.
    #[inline]
    pub fn is_due(&self) -> bool {
        !(self.queue.is_empty() && self.handshakes.is_empty())
    }

    /// Whether anything but its actors could still make an event.
    pub fn has_work(&self) -> bool {
        self.queue.len() + self.delayed + self.intervals + self.sources.len() > 0
    }
}

impl Reactor {
    pub fn new(thread: u32) -> Result<Arc<Self>> {
        let open = || -> io::Result<_> {
            let (poller, waker, timer) = (Poller::new()?, Waker::new()?, DeadlineTimer::new()?);
            poller.add(waker.descriptor(), WAKER, Readiness::READ, Trigger::Edge)?;
            poller.add(timer.descriptor(), TIMER, Readiness::READ, Trigger::Edge)?;
            Ok((poller, waker, timer))
        };
        let (poller, waker, timer) =
            open().map_err(|cause| Error::from_system("make an event loop", &cause))?;
        let state = Mutex::new(State {
            queue: VecDeque::new(),
            handshakes: HandshakeQueue::default(),
            alarms: TimerQueue::default(),
            delayed: 0,
            intervals: 0,
            sources: SlotMap::default(),
            descriptors: Descriptors::default(),
            timer_due: Instant::NEVER,
            is_awake: false,
            is_woken: false,
        });
        let (executor, watch_registry, is_closed, is_running, is_stopping) = Default::default();
        Ok(Arc::new(Self {
            poller,
            waker,
            timer,
            thread,
            executor,
            watch_registry,
            is_closed,
            is_running,
            is_stopping,
            state,
        }))
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    #[inline]
    fn is_own_thread(&self) -> bool {
        self.thread == context::thread_number()
    }

    #[inline]
    pub fn check_thread(&self) -> Result {
        match self.is_own_thread() {
            true => Ok(()),
            false => Err(error!(InvalidArgument, "the event loop belongs to another thread")),
        }
    }

    #[inline]
    pub fn check_open(&self) -> Result {
        if self.is_closed() { Err(error!(Closed, "the event loop is closed")) } else { Ok(()) }
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    pub fn descriptor(&self) -> RawFd {
        self.poller.descriptor()
    }

    pub fn next_timeout(&self) -> Duration {
        let has_jobs = self.hosted().is_some_and(Hosted::has_jobs);
        let state = self.lock();
        if has_jobs || state.is_due() {
            Duration::ZERO
        } else {
            state.alarms.next_due().round_up(RESOLUTION).remaining()
        }
    }

    /// Call after queueing work, or setting an alarm for `deadline`.
    #[inline]
    pub(super) fn wake_if_needed(&self, state: &mut State, deadline: Instant) {
        if state.is_awake {
            return;
        } else if deadline < state.timer_due {
            self.set_timer(state);
        }
        if state.is_due() {
            self.wake(state);
        }
    }

    /// Call after removing something, which may have been all that a run was waiting for.
    pub(super) fn wake_if_idle(&self, state: &mut State) {
        if !state.is_awake && !state.has_work() && !self.is_own_thread() {
            self.wake(state);
        }
    }

    fn wake(&self, state: &mut State) {
        if !mem::replace(&mut state.is_woken, true) {
            self.waker.wake();
        }
    }

    /// It is only ever brought forward: a needless wake costs less than setting it often.
    pub(super) fn set_timer(&self, state: &mut State) {
        let due = state.alarms.next_due().round_up(RESOLUTION);
        if due < state.timer_due {
            state.timer_due = due;
            self.timer.set(Duration::from_nanos(due.nanoseconds()));
        }
    }

    /// If it is closed, `work` is dropped.
    pub fn push(&self, work: Work) -> Result {
        let mut state = self.lock();
        self.check_open()?;
        self.push_locked(&mut state, work);
        Ok(())
    }

    #[inline]
    pub(super) fn push_locked(&self, state: &mut State, work: Work) {
        state.queue.push_back(work);
        self.wake_if_needed(state, Instant::NEVER);
    }

    pub fn stop(&self) {
        if self.is_own_thread() && self.is_running.load(Relaxed) {
            self.is_stopping.store(true, Relaxed);
        } else {
            // In the queue, so that what was posted before it still runs.
            _ = self.push(Work::Stop);
        }
    }

    pub fn add_source(&self, source: Arc<dyn Source>) -> Result<SourceId> {
        let mut state = self.lock();
        self.check_open().map(|()| state.sources.insert(source))
    }

    /// The caller holds the source.
    pub fn remove_source(&self, id: SourceId) {
        let mut state = self.lock();
        state.sources.remove(id);
        self.wake_if_idle(&mut state);
    }

    pub fn set_alarm(&self, deadline: Instant, source: Weak<dyn Source>) -> TimerId {
        let mut state = self.lock();
        let id = state.alarms.insert(deadline, Timeout::Source(Box::new(source)));
        self.wake_if_needed(&mut state, deadline);
        id
    }

    pub fn cancel_alarm(&self, id: TimerId) {
        self.lock().alarms.remove(id);
    }

    pub fn attach(
        &self,
        descriptor: RawFd,
        source: &Weak<dyn Source>,
        mode: WatchMode,
    ) -> io::Result<Option<Attachment>> {
        let actors = self.hosted().map(Hosted::descriptor);
        let own = [Some(self.waker.descriptor()), Some(self.timer.descriptor()), actors];
        if own.contains(&Some(descriptor)) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is the event loop's own"));
        }
        self.lock().descriptors.attach(&self.poller, descriptor, source, mode)
    }

    pub fn executor(self: &Arc<Self>) -> Result<Ref<ExecutorHandle>> {
        self.check_open()?;
        let create = || {
            let executor = hosted::create_for_loop(self.thread, Arc::<Self>::downgrade(self))?;
            let descriptor = Hosted::of(&executor)?.descriptor();
            let added = self.poller.add(descriptor, ACTORS, Readiness::READ, Trigger::Level);
            added.map_err(|cause| Error::from_system("make an executor", &cause))?;
            Ok::<_, Error>(executor)
        };
        let executor = self.executor.get_or_try_init(create)?.clone();
        // Under the lock, so that either this sees a close, or that sees the executor.
        let _state = self.lock();
        self.check_open().map(|()| executor)
    }

    pub(super) fn hosted(&self) -> Option<&Hosted> {
        self.executor.get().and_then(|executor| Hosted::find(executor))
    }

    /// Call on its own thread.
    pub fn close(&self) {
        let mut state = self.lock();
        self.is_closed.store(true, Relaxed);
        let (queue, delayed) = (mem::take(&mut state.queue), mem::take(&mut state.delayed));
        let timers = state.alarms.take_all();
        state.intervals = 0;
        let sources = mem::take(&mut state.sources);
        drop(state);

        sources.values().for_each(|source| source.on_loop_closed());
        self.discard(queue, delayed);
        drop(timers);
        let registry = self.watch_registry.lock().take();
        registry.inspect(|registry| registry.end());
        self.executor.get().inspect(|executor| _ = actor::close_executor(executor));
    }

    /// Drops the work of a closed loop, and logs the calls that are lost, `delayed` ones included.
    pub(super) fn discard(&self, queue: impl IntoIterator<Item = Work>, delayed: usize) {
        let mut lost = delayed;
        for work in queue {
            match work {
                Work::Call(_) => lost += 1,
                Work::Dispatch(source) => source.registration().requeue(),
                Work::Timer(_) | Work::Stop => {}
            }
        }
        if lost > 0 {
            warning!("dead letters: an event loop closed with {lost} call(s) that never ran");
        }
    }
}
