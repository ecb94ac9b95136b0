//! Getting a task into a pool.

use std::time::Duration;

use super::Pool;
use super::backlog::CachedSemaphore;
use super::custom_queue;
use super::settings::Growth;
use super::shared::{Guard, PoolShared, State};
use super::task_handle::TaskHandle;
use super::task_queue::{TaskKey, Urgency};
use super::work::{Item, Usual, Work};
use super::worker::Worker;
use crate::base::{
    Error, Handle, Instant, Lent, Phase, Ref, Result, Runtime, Status, Task, Weak, error, warning,
};
use crate::exec::call::running_actor;
use crate::exec::{ActorHooks, Future, Promise, current, gate, progress, wait};

/// The least time between two threads that are added for one submitter.
const MIN_SCALE_OUT: Duration = Duration::from_millis(1);

/// How one task is submitted.
#[derive(Clone, Copy)]
pub struct Submission {
    /// Zero for a task that is not delayed.
    pub delay: Duration,
    /// How long to wait for room.
    pub timeout: Duration,
    /// Higher goes first, in the priority order.
    pub priority: i64,
    /// Whether to give a future.
    pub has_future: bool,
}

impl Submission {
    /// Logs a refusal, if nothing suggests that the caller looks.
    #[cold]
    pub fn report(self, error: &Error) {
        if !self.has_future && self.timeout == Duration::MAX {
            warning!("a task was refused: {error}");
        }
    }
}

/// What a full queue does to one submitter.
#[derive(Clone, Copy)]
pub enum FullPolicy {
    /// It goes in past the bound: the submitter is one of the pool's tasks, or can wait in a
    /// future.
    Overdraw,
    /// It is never refused: see `ActorHooks::hold_back`.
    HoldBack,
    /// The submitter blocks, and fails at this time.
    Until(Instant),
}

impl FullPolicy {
    #[inline]
    fn of(how: &Submission, overdraws: bool) -> Self {
        if overdraws {
            Self::Overdraw
        } else if how.timeout != Duration::MAX || wait::has_limit() {
            Self::Until(wait::deadline(how.timeout))
        } else if how.has_future && (running_actor() != 0 || wait::is_in_event_loop()) {
            Self::Overdraw
        } else {
            Self::HoldBack
        }
    }

    /// Until when to wait for room in a custom queue. `None` for not at all.
    pub fn deadline(self) -> Option<Instant> {
        match self {
            Self::Overdraw => None,
            Self::HoldBack => (running_actor() == 0).then_some(Instant::NEVER),
            Self::Until(deadline) => Some(deadline),
        }
    }
}

impl State {
    /// When the pool grows for a submitter that begins to wait for room now.
    pub(super) fn scale_out_at(&self, is_delayed: bool) -> Instant {
        // More threads make no room among the delayed tasks.
        match self.settings.growth == Growth::WhenFull && !is_delayed {
            true => Instant::after(self.settings.scale_out.max(MIN_SCALE_OUT)),
            false => Instant::NEVER,
        }
    }

    /// A task has gone in that found no room.
    pub(super) fn note_overdraft(&mut self) {
        if self.grows_at == Instant::NEVER {
            self.restart_overload();
        }
    }

    /// Begins to time the tasks that are past the bound now.
    pub(super) fn restart_overload(&mut self) {
        let &CachedSemaphore { used, dequeued, .. } = self.backlog.semaphore(false);
        let size = self.settings.queue_size;
        let past_own = if size == 0 { 0 } else { used.saturating_sub(size) };
        let excess = (past_own as u64).max(self.bypasses_end.saturating_sub(dequeued));
        let may_grow = excess > 0 && self.threads.len() < self.settings.max_threads;
        self.grows_at = if may_grow { self.scale_out_at(false) } else { Instant::NEVER };
        self.overload_end = dequeued + excess;
    }
}

impl Lent<'_, Pool> {
    /// A task that is refused is dropped, and [reported](Submission::report). With `is_async` the
    /// caller never blocks: the task waits for room inside its future, as an actor's does.
    #[inline(always)]
    pub fn submit(
        self,
        task: Task,
        how: Submission,
        is_async: bool,
    ) -> Result<Option<Ref<Future>>> {
        // The handle's destructor takes the lock, so the shared part lasts for as long as that is held,
        // and otherwise until the task is in the lane.
        let pool: &PoolShared = &self.0;
        let task = progress::observe(task, pool);
        if !how.has_future {
            pool.queue(Usual { work: Work { task, promise: None }, submitter: 0 }, how, is_async)?;
            return Ok(None);
        }
        let (owner, weak) = (pool.header().downgrade(), pool.downgrade());
        let (promise, future) = Promise::for_task(owner);
        let work = Work { task, promise: Some(promise) };
        let key = pool.queue(Usual { work, submitter: running_actor() }, how, is_async)?;
        withdraw_on_cancel(&future, weak, key);
        Ok(Some(future))
    }
}

impl PoolShared {
    #[inline(always)]
    fn queue(&self, task: Usual, how: Submission, is_async: bool) -> Result<TaskKey> {
        // A subtask is noted under the lock, and a refusal is made there.
        let needs_lock = !how.delay.is_zero()
            || how.has_future && Worker::is_in(self)
            || current::may_be_entered()
            || Phase::Draining.is_reached();
        if !needs_lock && let Some(claim) = self.lane.claim() {
            return Ok(TaskKey::plain(claim.fill(task)));
        }
        Self::queue_locked(Lent::new(self), task, &how, is_async)
    }

    #[inline(never)]
    fn queue_locked(
        pool: Lent<'_, Self>,
        task: Usual,
        how: &Submission,
        is_async: bool,
    ) -> Result<TaskKey> {
        let (pool, Usual { work, submitter }) = (&*pool, task);
        let urgency = Urgency::after(how.delay, how.priority);
        let refuse = |error: Error, work: Option<Work>| {
            work.and_then(|work| work.promise).inspect(|it| _ = it.fail_quietly(error.clone()));
            how.report(&error);
            error
        };
        let (is_own, mut policy) = (Worker::is_in(pool), None);
        let mut policy = || *policy.get_or_insert_with(|| FullPolicy::of(how, is_own || is_async));

        let (is_delayed, mut hold) = (urgency.due.is_some(), None);
        let (mut state, is_overdraft) = match pool.enter(how, is_delayed, &mut policy, &mut hold) {
            Ok(entered) => entered,
            Err(error) => return Err(refuse(error, Some(work))),
        };
        let (submitter, mut custom) = (if is_own { 0 } else { submitter }, None);
        let key = if !is_delayed && state.backlog.has_lane() {
            state.backlog.push(Usual { work, submitter })
        } else {
            let (key, mut item) = (state.backlog.new_key(urgency), Item::from(work));
            state.backlog.note_actor_task(submitter, key);
            if pool.options.queue.is_some() {
                let handle;
                (item, handle) = item.into_placeholder(urgency, (pool.downgrade(), key));
                hold.get_or_insert_with(|| pool.to_ref());
                custom = Some(handle);
            }
            state.backlog.insert(key, item);
            key
        };
        if is_own && how.has_future {
            Worker::note_subtask(&mut state, key);
        }
        if is_overdraft && !is_own {
            state.note_overdraft();
        }
        // From here on only `hold` and weak references may be used.
        pool.collect_wakeups(&mut state).unlock_and_wake(state);
        if let (Some(pool), Some(handle)) = (&hold, &custom) {
            custom_queue::push(pool, handle, policy())
                .map_err(|(error, work)| refuse(error, work))?;
        }
        Ok(key)
    }

    /// Fails if the pool takes no more tasks from the calling thread.
    #[inline(always)]
    pub(super) fn admit(&self, state: &Guard<'_>) -> Result {
        current::admit("a thread pool")?;
        if state.is_stopping { Err(self.stopped()) } else { gate::admit_work() }
    }

    /// Locks the pool with a permit taken, and says whether there was none free. It fills `hold`
    /// before it blocks, since the pool may be destroyed meanwhile.
    #[inline(always)]
    fn enter(
        &self,
        how: &Submission,
        is_delayed: bool,
        policy: impl FnOnce() -> FullPolicy,
        hold: &mut Option<Ref<Self>>,
    ) -> Result<(Guard<'_>, bool)> {
        let mut state = self.lock();
        self.admit(&state)?;
        if state.threads.is_empty()
            && state.is_started
            && !is_delayed
            && (how.has_future || how.timeout != Duration::MAX)
        {
            // Now, while the caller can still be told of a failure. A plain post waits instead.
            self.add_thread(&mut state)?;
        }
        if state.backlog.semaphore_mut(is_delayed).try_acquire() {
            Ok((state, false))
        } else {
            self.enter_full(state, is_delayed, policy(), hold).map(|state| (state, true))
        }
    }

    #[cold]
    fn enter_full<'a>(
        &'a self,
        mut state: Guard<'a>,
        is_delayed: bool,
        policy: FullPolicy,
        hold: &mut Option<Ref<Self>>,
    ) -> Result<Guard<'a>> {
        let permits = state.backlog.semaphore_mut(is_delayed).for_overdraft().clone();
        if let FullPolicy::Overdraw = policy {
            permits.overdraw();
            return Ok(state);
        }
        let Some(overdraft) = permits.acquire() else { return Ok(state) };
        *hold = Some(self.to_ref());
        let grows_at = state.scale_out_at(is_delayed);
        let threads = state.wait_nodes.threads.clone();
        drop(state);
        overdraft.paid().set_owner(Some(self.header().downgrade()));
        if let FullPolicy::Until(deadline) = policy {
            let wait = |paid: &Future| self.wait_for_permit(paid, grows_at, deadline);
            Runtime::await_payment(&overdraft, wait).inspect_err(|_| _ = overdraft.cancel())?;
        } else {
            overdraft.paid().set_needs(&[&threads]);
            Runtime::hold_back(overdraft, |it| self.wait_for_permit(it, grows_at, Instant::NEVER))?;
        }

        let state = self.lock();
        // A shutdown takes no delayed task, even from those whose other work it takes.
        let is_refused = is_delayed && state.refuses_delayed;
        let verdict = if is_refused { Err(self.stopped()) } else { self.admit(&state) };
        // The error drops the guard before the refund wakes anyone.
        verdict.map(|()| state).inspect_err(|_| _ = permits.refund())
    }

    fn wait_for_permit(&self, paid: &Future, mut grows_at: Instant, deadline: Instant) -> Result {
        loop {
            match Runtime::wait(paid, deadline.min(grows_at).remaining()) {
                Err(error) if error.status() != Status::Timeout => return Err(error),
                Err(_) if deadline.has_passed() => return Err(self.stayed_full()),
                Err(_) => self.grow_if_due(&mut grows_at),
                Ok(()) => return Ok(()),
            }
            // A short wait ends before it would poll for an interrupt.
            wait::check_interrupt()?;
        }
    }

    pub(super) fn grow_if_overloaded(&self, state: &mut State) {
        if state.grows_at.has_passed() {
            if state.backlog.semaphore(false).dequeued < state.overload_end {
                self.grow(state);
            }
            state.restart_overload();
        }
    }

    fn grow(&self, state: &mut State) {
        if state.is_started && state.threads.len() < state.settings.max_threads {
            self.try_to_add_thread(state);
        }
    }

    /// For a submitter that waits for room. It moves `grows_at` on to the next time.
    pub(super) fn grow_if_due(&self, grows_at: &mut Instant) {
        if grows_at.has_passed() {
            let mut state = self.lock();
            self.grow(&mut state);
            *grows_at = state.scale_out_at(false);
            self.dispatch(state);
        }
    }

    pub(super) fn stayed_full(&self) -> Error {
        error!(Timeout, "the queue of {self} stayed full")
    }

    #[cold]
    pub(super) fn stopped(&self) -> Error {
        error!(Closed, "{self} has stopped")
    }
}

fn withdraw_on_cancel(future: &Future, pool: Weak<PoolShared>, key: TaskKey) {
    future.on_answered(move |outcome| {
        let item = outcome.is_err().then(|| pool.upgrade()?.withdraw(key)).flatten();
        item.and_then(Item::into_dropped).into_iter().for_each(TaskHandle::dispose);
    });
}
