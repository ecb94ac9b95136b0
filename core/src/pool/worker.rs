//! The life of a pool's thread: take a task, run it, spin, sleep, retire.

use std::cell::Cell;
use std::time::Duration;
use std::{mem, ptr};

use super::blocking::WaitScratch;
use super::custom_queue;
use super::lane::Popped;
use super::shared::{Guard, PoolShared, SharedBody, ThreadKey};
use super::stall::WaitStatus;
use super::task_handle::Disposition;
use super::task_queue::TaskKey;
use super::work::{Item, Usual, Work};
use crate::base::context::{Slot, context, slot};
use crate::base::probe::ThreadProbe;
use crate::base::sync::{self, Ordering, Parker};
use crate::base::{Instant, Phase, alloc};
use crate::exec::call;
use crate::exec::executor::live;
use crate::exec::worker::{TRIM_AFTER, WorkerThread};

/// Covers the gap between one submitter's tasks, and stays within the contract of 50 µs.
const SPIN: Duration = Duration::from_micros(30);
/// A thread that has caught up with a stream of tasks lets that get ahead for this long. Right behind
/// it, it would take the lock and the submitter's cache lines for each task.
const LINGER: Duration = Duration::from_micros(5);

impl Slot for slot::PoolWorker {
    type Value<'a> = Worker<'a>;
}

pub struct Worker<'a> {
    pub pool: &'a PoolShared,
    pub waits: WaitScratch,
    thread: ThreadKey,
    parker: &'a Parker,
    probe: ThreadProbe,
    /// How many tasks are on its stack.
    pub depth: Cell<usize>,
    /// The sequence number of the task that it took last.
    sequence: Cell<u64>,
    /// The key of the placeholder that it took last, unless that was for a needed task.
    placeholder_key: Cell<Option<TaskKey>>,
    /// Whether its `WaitStatus` has to be cleared after this task.
    has_status: Cell<bool>,
}

pub fn main(pool: &PoolShared, thread: ThreadKey, parker: &Parker) {
    let (waits, depth, sequence, placeholder_key, has_status) = Default::default();
    let probe = ThreadProbe::current();
    let worker =
        Worker { pool, waits, thread, parker, probe, depth, sequence, placeholder_key, has_status };
    let run = || worker.run_thread(&context().pool_worker, &pool.options.hooks);
    context().pool_scope.set(pool.scope.as_deref(), run);

    let mut state = pool.lock();
    state.exiting -= 1;
    pool.dispatch(state);
}

/// For a caller that must see the tasks done when no thread can be had: it runs those that are due.
pub fn run_without_a_thread(pool: &PoolShared) {
    let hooks = &pool.options.hooks;
    hooks.call(|it| it.thread_start);
    hooks.call(|it| it.batch_begin);
    let mut state = pool.lock();
    while state.is_starved() {
        let backlog = &mut state.backlog;
        let next = backlog.pop_needed().map(|it| it.1).or_else(|| backlog.pop().map(|it| it.1));
        state.running += 1;
        pool.dispatch(state);
        next.and_then(|item| item.into_work(Disposition::Run)).into_iter().for_each(Work::run);
        state = pool.lock();
        state.running -= 1;
    }
    pool.dispatch(state);
    hooks.call(|it| it.batch_end);
    hooks.call(|it| it.thread_stop);
}

impl SharedBody {
    #[inline(always)]
    fn note_ended(&self, sequence: u64) {
        if sequence <= self.backlog_end.load(Ordering::Relaxed) {
            live::note_progress();
        }
    }
}

impl WorkerThread for Worker<'_> {
    /// The pool's end waits for the hook, so a stop made there must not wait for that end.
    const IS_CURRENT_IN_STOP_HOOK: bool = true;

    fn work(&self) {
        let mut state = self.pool.lock();
        let mut idle_since = Instant::now();
        loop {
            state.searching -= 1;
            if let Some(first) = self.take(&mut state) {
                state = self.run_batch(state, first);
                idle_since = Instant::now();
            } else if self.retirement(&state, idle_since).has_passed() {
                state.threads.remove(self.thread);
                state.exiting += 1;
                return self.pool.dispatch(state);
            } else {
                state = self.sleep(state, idle_since);
            }
        }
    }
}

impl<'a> Worker<'a> {
    /// Whether the calling thread is one of `pool`'s.
    #[inline]
    pub fn is_in(pool: &PoolShared) -> bool {
        context().pool_worker.with(|worker| worker.is_some_and(|it| ptr::eq(it.pool, pool)))
    }

    /// The calling thread, which is one of this pool's, has submitted a task with a future.
    pub fn note_subtask(state: &mut Guard<'_>, key: TaskKey) {
        context().pool_worker.with(|worker| {
            let Some(worker) = worker else { return };
            worker.update_status(state, |status| status.subtask = Some((key, worker.probe)));
        });
    }

    pub fn update_status(&self, state: &mut Guard<'_>, change: impl FnOnce(&mut WaitStatus)) {
        // A thread's own hooks are no task.
        if self.depth.get() > 0 {
            self.has_status.set(true);
            state.update_status(self.thread, change);
        }
    }

    #[inline(always)]
    fn take(&self, state: &mut Guard<'_>) -> Option<Item> {
        if Phase::Exiting.is_reached() {
            return None;
        }
        let taken = if state.may_start_needed() {
            state.stall.is_rescuing = false;
            self.has_status.set(true);
            state.update_status(self.thread, |status| status.is_extra = true);
            let (sequence, item) = state.backlog.pop_needed()?;
            self.sequence.set(sequence);
            item
        } else if state.running < state.settings.max_threads {
            state.backlog.advance();
            let (key, item) = state.backlog.pop()?;
            self.sequence.set(key.sequence);
            if let Item::Placeholder { .. } = item {
                self.placeholder_key.set(Some(key));
            }
            item
        } else {
            return None;
        };
        state.running += 1;
        state.changes += 1;
        Some(taken)
    }

    /// Runs tasks until there is none, and comes back as a searcher.
    fn run_batch(&self, mut state: Guard<'a>, mut next: Item) -> Guard<'a> {
        let (pool, hooks) = (self.pool, &self.pool.options.hooks);
        pool.dispatch(state);
        hooks.call(|it| it.batch_begin);
        loop {
            self.run(next);
            pool.note_ended(self.sequence.get());
            self.run_lane();
            state = pool.lock_politely();
            state.running -= 1;
            if self.has_status.take() {
                state.update_status(self.thread, |status| *status = WaitStatus::default());
            }
            let Some(taken) = self.take(&mut state) else { break };
            next = taken;
            pool.dispatch(state);
        }
        state.searching += 1;
        let spins = state.searching == 1;
        if spins {
            state.is_spinning = true;
            pool.is_notified.store(false, Ordering::Relaxed);
        }
        let next = state.backlog.next_sequence();
        pool.dispatch(state);
        hooks.call(|it| it.batch_end);
        if spins {
            let has_news =
                || pool.is_notified.load(Ordering::Relaxed) || pool.lane.has_pushed(next);
            sync::spin_for(SPIN, || has_news().then_some(()));
        }
        pool.lock_politely()
    }

    /// Runs the tasks that it can take without the lock.
    fn run_lane(&self) {
        // Not through the pool's header, whose counts the submitters write.
        let (pool, mut has_run): (&SharedBody, _) = (self.pool, false);
        while !self.has_status.get() && !Phase::Exiting.is_reached() {
            match pool.lane.pop() {
                Popped::Item(sequence, Usual { work, .. }) => {
                    self.depth.set(1);
                    work.run();
                    self.depth.set(0);
                    pool.note_ended(sequence);
                    has_run = true;
                }
                // A batch may hold a lock that the submitter needs.
                Popped::Empty
                    if mem::take(&mut has_run) && !pool.options.hooks.batch_begin.is_set() =>
                {
                    sync::pause(LINGER);
                }
                Popped::Empty | Popped::Closed => return,
            }
        }
    }

    #[inline(always)]
    fn run(&self, item: Item) {
        self.depth.update(|depth| depth + 1);
        match item {
            Item::Posted(task) => call::run_task(task, None),
            Item::Submitted(task, promise) => call::run_task(task, Some(promise)),
            placeholder => self.run_placeholder(placeholder),
        }
        self.depth.update(|depth| depth - 1);
    }

    #[inline(never)]
    fn run_placeholder(&self, placeholder: Item) {
        let work = match self.placeholder_key.take() {
            Some(key) => custom_queue::resolve_placeholder(self.pool, key, placeholder),
            None => placeholder.into_work(Disposition::Run),
        };
        work.into_iter().for_each(Work::run);
    }

    /// Runs a task that the running one waits for.
    pub fn run_nested(&self, key: TaskKey, item: Item) {
        self.run(item);
        self.pool.note_ended(key.sequence);
    }

    /// When it is to retire, if no work comes.
    fn retirement(&self, state: &Guard<'_>, idle_since: Instant) -> Instant {
        if Phase::Exiting.is_reached() {
            // The host's statics may be gone, so not even a hook runs.
            Instant::NEVER
        } else if state.threads.len() > state.settings.max_threads
            || state.is_stopping && state.is_drained()
        {
            Instant::default()
        } else if state.threads.len() > state.settings.min_threads {
            idle_since + state.settings.keep_alive
        } else {
            Instant::NEVER
        }
    }

    /// Comes back as a searcher.
    fn sleep(&self, mut state: Guard<'a>, idle_since: Instant) -> Guard<'a> {
        let (retirement, trim_at) = (self.retirement(&state, idle_since), idle_since + TRIM_AFTER);
        let is_trimming = trim_at.has_passed();
        if is_trimming {
            state.backlog.shrink();
        }
        state.threads[self.thread].idle = Some(state.idle.push_back(self.thread));
        drop(state);
        if is_trimming {
            alloc::flush_thread();
            alloc::trim();
        }
        self.parker.park_until(if is_trimming { retirement } else { retirement.min(trim_at) });

        let mut state = self.pool.lock();
        state.mark_searching(self.thread);
        state
    }
}
