//! What a pool's handle and its threads share, under one lock.

use std::fmt;
use std::mem;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use slotmap::SlotMap;

use super::backlog::Backlog;
use super::lane::Lane;
use super::registration::Registration;
use super::rescue;
use super::settings::{Growth, Options, Settings};
use super::stall::{StallDetector, WaitStatus};

use super::task_queue::TaskKey;
use super::wait_nodes::WaitNodes;
use super::work::{Item, Usual};
use super::worker;
use crate::base::sync::{AtomicBool, AtomicU64, MutexGuard, Ordering, Parker};
use crate::base::{
    Handle, Header, Instant, Mutex, Object, Phase, RUNTIME, Ref, Result, Value, error, impl_body,
    threads,
};
use crate::exec::scope::Scope;
use crate::exec::semaphore::Woken;
use crate::exec::worker::DEFAULT_EXTRA_THREADS;
use crate::exec::{Alarm, AlarmId, Promise, WaitQueue, wait_queue};

/// How soon to ask the system again for a thread that it has refused.
pub const RETRY: Duration = Duration::from_millis(50);

/// See the module.
pub type PoolShared = Object<Box<SharedBody>>;

/// The pool's lock. The lane is closed for as long as it is held.
pub struct Guard<'a>(MutexGuard<'a, State>);

impl<'a> Guard<'a> {
    #[inline(always)]
    fn new(mut state: MutexGuard<'a, State>) -> Self {
        state.changes += state.backlog.close_lane() as u64;
        Self(state)
    }
}

impl Deref for Guard<'_> {
    type Target = State;

    #[inline(always)]
    fn deref(&self) -> &State {
        &self.0
    }
}

impl DerefMut for Guard<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut State {
        &mut self.0
    }
}

impl Drop for Guard<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.open_lane();
    }
}

slotmap::new_key_type! {
    pub struct ThreadKey;
}

pub struct SharedBody {
    pub(super) options: Options,
    /// Its tasks are the runtime's own.
    is_private: bool,
    /// The one that it was made in.
    pub(super) scope: Option<Ref<Scope>>,
    pub(super) lane: Arc<Lane<Usual>>,
    /// The sequence number of the last task that it had when the runtime began to drain it. It orders
    /// nothing.
    pub(super) backlog_end: AtomicU64,
    state: CachePadded<Mutex<State>>,
    /// Polled by the spinning thread instead of the lock. It orders nothing: that thread then
    /// locks.
    pub(super) is_notified: CachePadded<AtomicBool>,
}

impl_body!(Box<SharedBody>, PoolThreads);

pub struct State {
    pub backlog: Backlog,
    /// The threads that are in a task.
    pub running: usize,
    /// Those that are awake, and will look at the queue before they sleep.
    pub searching: usize,
    /// Whether one of those is polling `is_notified`, and has not been told.
    pub is_spinning: bool,
    /// Those that sleep. The newest is woken first, so that the rest can retire.
    pub idle: WaitQueue<ThreadKey>,
    /// Rises whenever a task starts, blocks or goes on.
    pub changes: u64,
    pub is_started: bool,
    pub is_stopping: bool,
    /// A forced stop has been made.
    pub is_discarding: bool,
    /// A shutdown has dropped the tasks that were not due.
    pub refuses_delayed: bool,
    /// Until it has ended.
    pub registration: Option<Arc<Registration>>,
    pub settings: Settings,
    pub threads: SlotMap<ThreadKey, ThreadEntry>,
    /// Threads that have given up their entries, and are in their last hook.
    pub exiting: usize,
    pub stall: StallDetector,
    pub wait_nodes: WaitNodes,
    /// When it grows for the tasks that went in past the bound, whose senders have gone on.
    pub grows_at: Instant,
    /// Once this many are dequeued, those tasks are all within the bound.
    pub overload_end: u64,
    /// Once this many are dequeued, every task that bypassed a custom queue has left.
    pub bypasses_end: u64,
    alarm: Option<(Instant, AlarmId)>,
    retry_at: Instant,
    /// Answered when no task is left. Only blocked threads listen to these.
    pub idle_waiters: WaitQueue<Promise>,
    /// Answered when the last thread has gone. `None` from then on.
    pub end_waiters: Option<WaitQueue<Promise>>,
}

#[derive(Default)]
pub struct ThreadEntry {
    pub parker: Arc<Parker>,
    pub status: WaitStatus,
    /// Its key in `idle`, which is stale if it has been woken.
    pub idle: Option<wait_queue::Key>,
}

pub(super) struct Wakeups {
    thread: Option<Arc<Parker>>,
    _senders: Option<Vec<Woken>>,
}

impl Wakeups {
    /// By reference: a move would read it back just after it was written, and stall under the lock.
    #[inline(always)]
    pub fn unlock_and_wake(&self, state: Guard<'_>) {
        drop(state);
        self.thread.as_ref().inspect(|parker| parker.unpark());
    }
}

impl State {
    /// Whether a free thread could start a task.
    #[inline]
    fn has_work(&self) -> bool {
        self.may_start_needed()
            || self.backlog.may_pop() && self.running < self.settings.max_threads
    }

    fn open_lane(&mut self) {
        let Settings { max_threads, growth, .. } = self.settings;
        // These are the cases in which `notify_one` would do nothing that the spinner cannot see.
        let is_attended = !self.threads.is_empty()
            && !self.may_all_be_blocked()
            && (self.searching > 0
                || self.running >= max_threads
                || growth == Growth::WhenFull && self.idle.is_empty());
        let may_push =
            (is_attended || !self.is_started) && !self.is_stopping && !Phase::Draining.is_reached();
        // A thread that goes from one task to the next stays among the running.
        self.backlog.open_lane(may_push, (1..=max_threads).contains(&self.running));
    }

    #[inline]
    pub fn may_start_needed(&self) -> bool {
        self.backlog.needed_count() > 0
            && (self.running < self.settings.max_threads + self.stall.spares_allowed
                || self.stall.is_rescuing)
            && self.may_add_extra_thread()
    }

    #[inline]
    pub fn is_drained(&self) -> bool {
        self.running == 0 && self.backlog.is_empty()
    }

    /// Whether it has tasks to run and no thread, since the system has just refused one.
    pub fn is_starved(&self) -> bool {
        self.threads.is_empty() && self.retry_at != Instant::NEVER && self.backlog.has_due()
    }

    pub fn may_add_extra_thread(&self) -> bool {
        self.running < self.settings.max_threads + DEFAULT_EXTRA_THREADS
    }

    fn cancel_alarm(&mut self) {
        self.alarm.take().and_then(|(_, id)| RUNTIME.monitor.cancel_alarm(id));
    }

    /// Counts a sleeping thread as searching, unless that has been done.
    #[inline]
    pub fn mark_searching(&mut self, thread: ThreadKey) {
        let was_idle = self.threads[thread].idle.take().and_then(|key| self.idle.remove(key));
        self.searching += usize::from(was_idle.is_some());
    }

    /// Has every sleeping thread look at the state again.
    pub fn wake_all(&mut self) {
        self.searching += self.idle.len();
        self.idle.take_all().into_iter().for_each(|thread| self.threads[thread].parker.unpark());
    }
}

impl PoolShared {
    pub(super) fn new(
        settings: Settings,
        options: Options,
        is_private: bool,
        scope: Option<Ref<Scope>>,
    ) -> Ref<Self> {
        let state = State {
            backlog: Backlog::new(&options, &settings),
            running: 0,
            searching: 0,
            is_spinning: false,
            idle: WaitQueue::default(),
            changes: 0,
            is_started: false,
            is_stopping: false,
            is_discarding: false,
            refuses_delayed: false,
            registration: None,
            settings,
            threads: SlotMap::default(),
            exiting: 0,
            stall: StallDetector::default(),
            wait_nodes: WaitNodes::new(),
            grows_at: Instant::NEVER,
            overload_end: 0,
            bypasses_end: 0,
            alarm: None,
            retry_at: Instant::NEVER,
            idle_waiters: WaitQueue::default(),
            end_waiters: Some(WaitQueue::default()),
        };
        let (lane, backlog_end) = (state.backlog.lane(), AtomicU64::new(0));
        let (state, is_notified) = (Mutex::new(state).into(), AtomicBool::new(false).into());
        Self::create_private(Box::new(SharedBody {
            options,
            is_private,
            scope,
            lane,
            backlog_end,
            state,
            is_notified,
        }))
    }

    #[inline(always)]
    pub(super) fn lock(&self) -> Guard<'_> {
        Guard::new(self.state.lock())
    }

    /// See [`Mutex::lock_politely`].
    pub(super) fn lock_politely(&self) -> Guard<'_> {
        Guard::new(self.state.lock_politely())
    }

    /// See [`Mutex::lock_briefly`].
    pub(super) fn lock_briefly(&self) -> Option<Guard<'_>> {
        self.state.lock_briefly().map(Guard::new)
    }

    /// Unlocks, and acts on whatever has changed. That may run host code.
    #[inline]
    pub(super) fn dispatch(&self, mut state: Guard<'_>) {
        let wakeups = self.collect_wakeups(&mut state);
        if (state.is_stopping || !state.idle_waiters.is_empty()) && state.is_drained() {
            return self.finish_drain(state);
        }
        wakeups.unlock_and_wake(state);
    }

    /// The part of `dispatch` that needs `self`, unless the pool is drained.
    #[inline(always)]
    pub(super) fn collect_wakeups(&self, state: &mut State) -> Wakeups {
        let thread = (state.is_started && state.has_work()).then(|| self.notify_one(state));
        let next_alarm = state.backlog.next_due().min(state.next_check());
        let next_alarm = next_alarm.min(state.retry_at).min(state.grows_at);
        if next_alarm < state.alarm.map_or(Instant::NEVER, |(deadline, _)| deadline) {
            self.set_alarm(state, next_alarm);
        }
        let woken = &mut state.backlog.woken;
        Wakeups {
            thread: thread.flatten(),
            _senders: (!woken.is_empty()).then(|| mem::take(woken)),
        }
    }

    /// One thread is enough: it dispatches again when it takes a task.
    #[inline(always)]
    fn notify_one(&self, state: &mut State) -> Option<Arc<Parker>> {
        if state.searching > 0 {
            self.notify_spinner(state);
        } else if let Some(thread) = state.idle.back_mut().copied() {
            state.mark_searching(thread);
            return Some(state.threads[thread].parker.clone());
        } else if state.settings.growth == Growth::Eager
            || state.threads.is_empty()
            || state.may_start_needed()
        {
            self.try_to_add_thread(state);
        }
        None
    }

    #[inline]
    fn notify_spinner(&self, state: &mut State) {
        if mem::take(&mut state.is_spinning) {
            self.is_notified.store(true, Ordering::Relaxed);
        }
    }

    #[cold]
    pub(super) fn try_to_add_thread(&self, state: &mut State) {
        if state.retry_at == Instant::NEVER && self.add_thread(state).is_err() {
            state.retry_at = Instant::after(RETRY);
            state.fail_a_stuck_wait(self);
        }
    }

    #[cold]
    pub(super) fn add_thread(&self, state: &mut State) -> Result {
        if Phase::Exiting.is_reached() {
            return Err(error!(Closed, "the process is exiting"));
        }
        let thread = state.threads.insert(ThreadEntry::default());
        let (pool, parker) = (self.to_ref(), state.threads[thread].parker.clone());
        let name = format!("{}-{}", self.options.name, state.threads.len() - 1);
        let spawn = if self.is_private { threads::spawn } else { threads::spawn_for_host };
        let started = spawn(name, move || worker::main(&pool, thread, &parker));
        match started {
            Ok(()) => state.searching += 1,
            Err(_) => _ = state.threads.remove(thread),
        }
        started
    }

    /// Starts threads up to the minimum.
    pub(super) fn start_min_threads(&self, state: &mut State) -> Result {
        while state.is_started
            && !state.is_stopping
            && state.threads.len() < state.settings.min_threads
        {
            self.add_thread(state)?;
        }
        Ok(())
    }

    #[cold]
    fn set_alarm(&self, state: &mut State, deadline: Instant) {
        state.cancel_alarm();
        let alarm = Alarm { target: self.header().downgrade(), token: 0, ring };
        state.alarm = Some((deadline, RUNTIME.monitor.set_alarm(deadline, alarm)));
    }

    #[cold]
    fn finish_drain(&self, mut state: Guard<'_>) {
        let answer = |promise: Promise| _ = promise.settle(Ok(Value::default()));
        state.idle_waiters.take_all().into_iter().for_each(answer);
        if !state.is_stopping {
            return;
        }
        state.wake_all();
        self.notify_spinner(&mut state);
        if state.threads.len() + state.exiting == 0
            && let Some(mut waiters) = state.end_waiters.take()
        {
            state.cancel_alarm();
            let registration = state.registration.take();
            drop((state, registration));
            waiters.take_all().into_iter().for_each(answer);
        }
    }

    /// Takes an item out, unless it has started.
    pub(super) fn withdraw(&self, key: TaskKey) -> Option<Item> {
        let mut state = self.lock();
        let item = state.backlog.withdraw(key)?;
        self.dispatch(state);
        Some(item)
    }
}

fn ring(pool: &Header, _: u64, is_due: bool) {
    let pool: &PoolShared = pool.downcast().expect("`set_alarm` gave a pool");
    let mut state = pool.lock();
    if is_due && !state.is_drained() {
        // This may be an older alarm, which was taken to ring just before it was replaced.
        state.cancel_alarm();
        state.retry_at = Instant::NEVER;
        state.backlog.advance();
        pool.grow_if_overloaded(&mut state);
        let (stalled_on, changes) = (state.check_for_stall(), state.changes);
        pool.dispatch(state);
        if let Some(rescue) = stalled_on.and_then(|futures| rescue::find_rescue(pool, futures)) {
            let mut state = pool.lock();
            if state.changes == changes {
                state.rescue(rescue);
            }
            pool.dispatch(state);
        }
    } else {
        (state.alarm, state.retry_at, state.grows_at) = (None, Instant::NEVER, Instant::NEVER);
    }
}

impl fmt::Display for PoolShared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool {:?}", self.options.name)
    }
}
