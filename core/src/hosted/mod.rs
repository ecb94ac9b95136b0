//! An executor with no thread of its own: the host's event loop polls a descriptor and runs it.
//!
//! It belongs to the thread that ran it last. Only that thread runs its jobs, pauses them, and
//! calls its actors directly. Any thread may schedule, resume and close.
//!
//! | State | Jobs |
//! |---|---|
//! | idle | wait, and the descriptor is readable exactly while there are any |
//! | in `run` | take one turn each, unless paused. The descriptor is left as it is |
//! | deferring wakes | wait, and the descriptor is left as it is |
//! | in a direct call | cannot be started by a `run`, and a close is put off |
//! | closing | wait for the direct calls to return, which they would overlap on another thread |
//! | closed | go to the fallback, as do all later ones |
//!
//! It has its fallback's clock. If that is a simulation, it is a part of it: the host's loop runs on
//! one of the simulation's threads and waits there, and the seed orders the turns.
//!
//! It has one lock, which comes before the fallback's. No job or direct call runs under it.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::mem;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Weak};

use crate::base::context::{self, context};
use crate::base::sync::QuietGuard;
use crate::base::{
    Handle, Header, Instant, Phase, QuietMutex, RUNTIME, Ref, Result, Status, error, runtime,
};
use crate::exec::executor::live::{self, Live, Membership, Quiescence};
use crate::exec::executor::{JobId, JobStatus, Slice};
use crate::exec::{Affinity, Alarm, AlarmId, Executor, ExecutorHandle, Job, Sleeper};
use crate::scheduler::long_turns;
use crate::sys::{RawFd, Waker};

/// See the module.
pub struct Hosted {
    waker: Waker,
    /// Runs the jobs once this is closed.
    pub(crate) fallback: Ref<ExecutorHandle>,
    is_simulated: bool,
    /// Its thread's number. Zero before the first run.
    thread: AtomicU32,
    /// The event loop that runs it, if that is one of ours.
    pub(crate) event_loop: Option<Weak<dyn Any + Send + Sync>>,
    is_closed: AtomicBool,
    slice_is_over: AtomicBool,
    state: QuietMutex<State>,
    _membership: Membership,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    /// By the numbers of their jobs' ids.
    pauses: BTreeMap<usize, Pause>,
    /// How many of the pauses hold a job back.
    held_jobs: usize,
    is_running: bool,
    is_readable: bool,
    /// In a simulation, what the host waits on in place of the descriptor.
    sleeper: Option<Arc<Sleeper>>,
    /// Whether it has been told that its simulation is closing.
    knows_of_close: bool,
    /// How many calls of `defer_wakes` are under way.
    deferrals: usize,
    /// How many of its actors' calls are delayed or suspended.
    postponed: usize,
    /// How many calls the host is making as one of the actors.
    direct_calls: usize,
    is_closing: bool,
    /// The host has work of its own for the actors.
    is_busy: bool,
    /// The coroutines that an ending waits for.
    busy_calls: usize,
    /// Rises whenever it is given work.
    changes: u64,
}

impl State {
    fn has_work(&self) -> bool {
        self.is_running
            || self.is_busy
            || (self.busy_calls > 0 && !self.is_closing)
            || self.direct_calls > 0
            || !self.jobs.is_empty()
            || self.held_jobs > 0
    }
}

#[derive(Default)]
struct Pause {
    depth: usize,
    job: Option<Job>,
}

/// With no `fallback`, that is the shared scheduler.
pub fn create(fallback: Option<&ExecutorHandle>) -> Result<Ref<ExecutorHandle>> {
    Ok(ExecutorHandle::create(build(fallback, 0, None)?))
}

/// For the event loop of `thread`, which has called [`note_thread`].
pub(crate) fn create_for_loop(
    thread: u32,
    event_loop: Weak<dyn Any + Send + Sync>,
) -> Result<Ref<ExecutorHandle>> {
    Ok(ExecutorHandle::create_private(build(None, thread, Some(event_loop))?))
}

fn build(
    fallback: Option<&ExecutorHandle>,
    thread: u32,
    event_loop: Option<Weak<dyn Any + Send + Sync>>,
) -> Result<Arc<Hosted>> {
    if Phase::Stopping.is_reached() {
        return Err(error!(Closed, "the runtime has shut down"));
    } else if fallback.is_some_and(|it| it.affinity() != Affinity::AnyThread) {
        // The actors of a closed executor count on a spare thread when they block.
        return Err(error!(InvalidArgument, "`fallback` is bound to one thread"));
    }
    let simulation = fallback.filter(|it| it.is_deterministic());
    simulation.map_or(Ok(()), |it| it.admit_actor())?;
    RUNTIME.monitor.start()?;
    let no_descriptor = |cause| error!(Exhausted, "cannot make a descriptor: {cause}");
    let waker = Waker::new().map_err(no_descriptor)?;
    let fallback = fallback.map_or_else(crate::scheduler::shared_handle, |it| Ok(it.to_ref()))?;
    Ok(Arc::<Hosted>::new_cyclic(|me| Hosted {
        waker,
        fallback,
        is_simulated: simulation.is_some(),
        thread: AtomicU32::new(thread),
        event_loop,
        is_closed: AtomicBool::new(false),
        slice_is_over: AtomicBool::new(false),
        state: QuietMutex::default(),
        _membership: live::join(me.clone()),
    }))
}

impl Hosted {
    /// Fails for any other kind of executor.
    pub fn of(executor: &ExecutorHandle) -> Result<&Self> {
        Self::find(executor).ok_or_else(|| error!(InvalidArgument, "the executor is not hosted"))
    }

    pub(crate) fn find(executor: &ExecutorHandle) -> Option<&Self> {
        let executor: &dyn Any = &***executor;
        executor.downcast_ref()
    }

    /// Readable while there is something to run.
    pub fn descriptor(&self) -> RawFd {
        self.waker.descriptor()
    }

    /// Gives a turn to each job that is waiting now, so that none can keep the host's loop.
    pub fn run(&self) -> Result {
        let mut state = self.state.lock();
        self.check_open(&state)?;
        if state.direct_calls > 0 || mem::replace(&mut state.is_running, true) {
            return Err(error!(InvalidArgument, "the executor is running already"));
        }
        self.thread.store(context::thread_number(), Relaxed);
        note_thread();
        let slice = Slice::new(&self.slice_is_over, &|| false);
        let turns = if self.is_simulated { self.draw_turns(&mut state) } else { state.jobs.len() };
        for _ in (0..turns).take_while(|_| !Phase::Exiting.is_reached()) {
            let Some(job) = state.jobs.pop_front() else { break };
            if let Some(pause) = state.pauses.get_mut(&job.id().0) {
                pause.job = Some(job);
                state.held_jobs += 1;
                continue;
            }
            drop(state);
            // A simulated turn is one message, so that any other may come next.
            self.slice_is_over.store(self.is_simulated, Relaxed);
            match long_turns::on_event_loop(job.id(), || job.run(&slice)) {
                JobStatus::Done => {}
                JobStatus::More(job) | JobStatus::Backlogged(job) | JobStatus::Stalled(job) => {
                    self.schedule(job);
                }
            }
            state = self.state.lock();
        }
        state.is_running = false;
        self.set_waker(&mut state);
        Ok(())
    }

    /// Puts a draw of the jobs first, and says how many. An iteration of a real loop may come
    /// between any two sends, so it may find any of them.
    fn draw_turns(&self, state: &mut State) -> usize {
        let below = |limit: usize| (self.seed().unwrap_or_default() % limit as u64) as usize;
        let count = state.jobs.len();
        let turns = if count == 0 { 0 } else { 1 + below(count) };
        (0..turns).for_each(|turn| state.jobs.swap(turn, turn + below(count - turn)));
        turns
    }

    /// Has the next job wake `sleeper`, or with none nobody.
    pub(crate) fn set_sleeper(&self, sleeper: Option<Arc<Sleeper>>) {
        let _replaced = mem::replace(&mut self.state.lock().sleeper, sleeper);
    }

    /// True, once, after its simulation has begun to close.
    pub(crate) fn take_news_of_close(&self) -> bool {
        self.is_discarding() && !mem::replace(&mut self.state.lock().knows_of_close, true)
    }

    /// Leaves the descriptor as it is during `action`, so jobs that this also runs need no wake.
    pub fn defer_wakes(&self, action: impl FnOnce()) {
        self.state.lock().deferrals += 1;
        runtime::confining_children(action);
        let mut state = self.state.lock();
        state.deferrals -= 1;
        self.set_waker(&mut state);
    }

    fn set_waker(&self, state: &mut State) {
        let has_jobs = !state.jobs.is_empty();
        if self.is_simulated {
            state.sleeper.take_if(|_| has_jobs).inspect(|sleeper| sleeper.wake());
            return;
        }
        let is_asleep = !state.is_running && state.deferrals == 0;
        if is_asleep && mem::replace(&mut state.is_readable, has_jobs) != has_jobs {
            if has_jobs { self.waker.wake() } else { self.waker.clear() }
        }
    }

    /// Whether its actors have calls that are queued, delayed or suspended.
    pub(crate) fn expects_jobs(&self) -> bool {
        let state = self.state.lock();
        !state.is_closing && (state.postponed > 0 || !state.jobs.is_empty())
    }

    /// Whether a run would find anything.
    pub fn has_jobs(&self) -> bool {
        !self.state.lock().jobs.is_empty()
    }

    fn check_open(&self, state: &State) -> Result {
        if state.is_closing {
            Err(error!(Closed, "the executor is closed"))
        } else if Phase::Exiting.is_reached() {
            Err(error!(Closed, "the process is exiting"))
        } else {
            Ok(())
        }
    }

    /// Locks it for a call that only its own thread may make.
    fn lock_as_host(&self) -> Result<QuietGuard<'_, State>> {
        let state = self.state.lock();
        self.check_open(&state)?;
        match self.thread() {
            Some(thread) if thread == context::thread_number() => Ok(state),
            Some(_) => Err(error!(InvalidArgument, "the executor belongs to another thread")),
            None => Err(error!(InvalidArgument, "no thread has run the executor yet")),
        }
    }

    /// Fails on any thread but its own, unless it runs no more.
    pub(crate) fn check_thread(&self) -> Result {
        if self.affinity() != Affinity::OtherThread {
            return Ok(());
        }
        match self.lock_as_host() {
            Err(refusal) if refusal.status() != Status::Closed => Err(refusal),
            _ => Ok(()),
        }
    }

    /// The number of the only thread that runs it. `None` before the first run, and once closed.
    pub(crate) fn thread(&self) -> Option<u32> {
        Some(self.thread.load(Relaxed)).filter(|&it| it != 0 && !self.is_closed.load(Relaxed))
    }

    /// Runs `action` on its thread, and lets no job start meanwhile, here or on the fallback.
    pub(crate) fn call_directly(&self, action: impl FnOnce()) -> Result {
        self.lock_as_host()?.direct_calls += 1;
        action();
        let mut state = self.state.lock();
        state.direct_calls -= 1;
        state.changes += 1;
        if state.is_closing {
            drop(state);
            self.close();
        }
        Ok(())
    }

    /// Adds or takes away a call that keeps it busy.
    pub(crate) fn count_busy_call(&self, is_added: bool) {
        let mut state = self.state.lock();
        state.busy_calls = if is_added { state.busy_calls + 1 } else { state.busy_calls - 1 };
        state.changes += 1;
    }

    /// While it is busy, a shutdown waits for it.
    pub fn set_busy(&self, is_busy: bool) {
        let mut state = self.state.lock();
        state.is_busy = is_busy && !state.is_closing;
        state.changes += 1;
    }

    /// Ends the current turn after its message, and holds `job` back until as many resumes.
    pub(crate) fn pause(&self, job: JobId) -> Result {
        self.lock_as_host()?.pauses.entry(job.0).or_default().depth += 1;
        self.slice_is_over.store(true, Relaxed);
        Ok(())
    }

    /// Takes back up to `count` pauses.
    pub(crate) fn resume(&self, job: JobId, count: usize) {
        let mut state = self.state.lock();
        let Some(pause) = state.pauses.get_mut(&job.0) else { return };
        pause.depth = pause.depth.saturating_sub(count);
        if pause.depth == 0
            && let Some(Pause { job: Some(job), .. }) = state.pauses.remove(&job.0)
        {
            state.held_jobs -= 1;
            self.queue(&mut state, job);
        }
    }

    /// Passes its jobs to the fallback, now or when the direct calls have returned.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closing = true;
        if state.direct_calls > 0 {
            return;
        }
        self.is_closed.store(true, Relaxed);
        (state.is_busy, state.held_jobs) = (false, 0);
        let paused = mem::take(&mut state.pauses).into_values().filter_map(|pause| pause.job);
        paused.chain(state.jobs.drain(..)).for_each(|job| self.fallback.schedule(job));
        self.set_waker(&mut state);
    }

    fn queue(&self, state: &mut State, job: Job) {
        if self.is_closed.load(Relaxed) {
            return self.fallback.schedule(job);
        }
        state.jobs.push_back(job);
        state.changes += 1;
        self.set_waker(state);
    }
}

impl Executor for Hosted {
    fn schedule(&self, job: Job) {
        self.queue(&mut self.state.lock(), job);
    }

    fn affinity(&self) -> Affinity {
        if self.is_closed.load(Relaxed) {
            Affinity::AnyThread
        } else if self.thread.load(Relaxed) == context::thread_number() {
            Affinity::ThisThread
        } else {
            Affinity::OtherThread
        }
    }

    fn count_postponed(&self, change: isize) {
        if self.event_loop.is_none() {
            return;
        }
        let mut state = self.state.lock();
        state.postponed = state.postponed.wrapping_add_signed(change);
        if state.postponed == 0 && !state.is_running && !state.is_closing {
            // The loop may be asleep, with nothing else to wait for.
            self.queue(&mut state, Job::from_fn(|| ()));
        }
    }

    fn now(&self) -> Instant {
        self.fallback.now()
    }

    fn set_alarm(&self, deadline: Instant, alarm: Alarm) -> AlarmId {
        self.fallback.set_alarm(deadline, alarm)
    }

    fn set_interval_alarm(&self, deadline: Instant, alarm: Alarm) -> AlarmId {
        self.fallback.set_interval_alarm(deadline, alarm)
    }

    fn cancel_alarm(&self, id: AlarmId) -> Option<Alarm> {
        self.fallback.cancel_alarm(id)
    }

    fn is_deterministic(&self) -> bool {
        self.is_simulated
    }

    fn is_discarding(&self) -> bool {
        self.fallback.is_discarding()
    }

    fn seed(&self) -> Option<u64> {
        self.fallback.seed()
    }

    fn admit(&self, what: &dyn Display) -> Result {
        self.fallback.admit(what)
    }

    fn admit_actor(&self) -> Result {
        self.fallback.admit_actor()
    }

    fn adopt(&self, actor: &Header) {
        self.fallback.adopt(actor);
    }

    fn admit_send(&self, actor: &dyn Display) -> Result {
        self.fallback.admit_send(actor)
    }

    fn part_of(&self) -> Option<&ExecutorHandle> {
        Some(&self.fallback)
    }
}

impl Live for Hosted {
    fn quiescence(&self) -> Option<Quiescence> {
        if self.is_simulated {
            // Only its simulation's driver can run it.
            return Some(Quiescence::default());
        }
        let state = self.state.lock();
        (!state.has_work()).then_some(Quiescence { stamp: state.changes, blocked: 0 })
    }

    fn needs_this_thread(&self) -> bool {
        self.event_loop.is_none()
            && self.affinity() == Affinity::ThisThread
            && self.state.lock().has_work()
    }
}

/// From now on, hosted executors may belong to this thread.
pub(crate) fn note_thread() {
    context().has_hosted.set(true);
}

/// False if no hosted executor can belong to this thread.
pub(crate) fn has_run_on_this_thread() -> bool {
    context().has_hosted.get()
}
