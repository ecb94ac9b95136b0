//! The life of a pool's thread: take a task, run it, spin, sleep, retire.

use std::cell::Cell;
use std::ptr::{self};
use std::time::Duration;

use super::crew::{Crew, Guard, SeatId};
use super::line::Key;
use super::plugged;
use super::stall::Signs;
use super::ticket::Fate;
use super::waits::Waits;
use super::work::{Item, Work};
use crate::base::alloc;
use crate::base::clock::Instant;
use crate::base::context::{Slot, context, slot};
use crate::base::host::Hook;
use crate::base::probe::ThreadProbe;
use crate::base::runtime::Phase;
use crate::base::sync::{self, Ordering, Parker};
use crate::exec::call;
use crate::exec::executor::live;

/// Covers the gap between one submitter's tasks, and stays within the contract of 50 µs.
const SPIN: Duration = Duration::from_micros(30);
/// How long a thread idles before it gives back memory.
const TIDY_UP_AFTER: Duration = Duration::from_secs(1);

impl Slot for slot::PoolWorker {
    type Value<'a> = Worker<'a>;
}

pub struct Worker<'a> {
    pub crew: &'a Crew,
    pub waits: Waits,
    seat: SeatId,
    parker: &'a Parker,
    probe: ThreadProbe,
    /// How many tasks are on its stack.
    depth: Cell<usize>,
    /// The sequence number of the task that it took last.
    sequence: Cell<u64>,
    /// Where the token that it took last was in the line, unless a running task needed that.
    token_key: Cell<Option<Key>>,
    /// Whether its seat's signs have to be cleared after this task.
    has_signs: Cell<bool>,
}

pub fn main(crew: &Crew, seat: SeatId, parker: &Parker) {
    let (waits, depth, sequence, token_key, has_signs) = Default::default();
    let probe = ThreadProbe::current();
    let worker = Worker { crew, waits, seat, parker, probe, depth, sequence, token_key, has_signs };
    context().pool_worker.set(Some(&worker), || {
        context().owner.set(Some(&worker), || {
            worker.call(crew.options.hooks.thread_start);
            worker.work();
            worker.call(crew.options.hooks.thread_stop);
        })
    });

    let mut state = crew.lock();
    state.leaving -= 1;
    crew.review(state);
}

/// For a caller that must see the tasks done when no thread can be had: it runs those that are due.
pub fn run_without_a_thread(crew: &Crew) {
    let hooks = &crew.options.hooks;
    hooks.thread_start.call(&hooks.context);
    hooks.batch_begin.call(&hooks.context);
    let mut state = crew.lock();
    while state.is_starved() {
        let backlog = &mut state.backlog;
        let next = backlog.pop_needed().map(|it| it.1).or_else(|| backlog.pop().map(|it| it.1));
        state.running += 1;
        crew.review(state);
        next.and_then(|item| item.into_work(Fate::Run)).into_iter().for_each(Work::run);
        state = crew.lock();
        state.running -= 1;
    }
    crew.review(state);
    hooks.batch_end.call(&hooks.context);
    hooks.thread_stop.call(&hooks.context);
}

impl<'a> Worker<'a> {
    #[inline]
    pub fn with_current<T>(action: impl FnOnce(Option<&Worker<'_>>) -> T) -> T {
        context().pool_worker.with(action)
    }

    /// Whether the calling thread is one of `crew`'s.
    #[inline]
    pub fn is_in(crew: &Crew) -> bool {
        Self::with_current(|worker| worker.is_some_and(|it| ptr::eq(it.crew, crew)))
    }

    /// The calling thread, which is one of this pool's, has submitted a task with a future.
    pub fn note_subtask(state: &mut Guard<'_>, key: Key) {
        Worker::with_current(|worker| {
            worker.inspect(|it| {
                it.change_signs(state, |signs| signs.subtask = Some((key, it.probe)));
            });
        });
    }

    /// How many tasks are on its stack.
    pub fn depth(&self) -> usize {
        self.depth.get()
    }

    pub fn change_signs(&self, state: &mut Guard<'_>, change: impl FnOnce(&mut Signs)) {
        // A thread's own hooks are no task.
        if self.depth.get() > 0 {
            self.has_signs.set(true);
            state.change_signs(self.seat, change);
        }
    }

    fn call(&self, hook: Hook) {
        hook.call(&self.crew.options.hooks.context);
    }

    /// Starts as a searcher, and returns with its seat given up.
    fn work(&self) {
        let mut state = self.crew.lock();
        let mut idle_since = Instant::now();
        loop {
            state.searching -= 1;
            if let Some(first) = self.take(&mut state) {
                state = self.run_batch(state, first);
                idle_since = Instant::now();
            } else if self.should_retire(&state, idle_since) {
                state.seats.remove(self.seat);
                state.leaving += 1;
                return self.crew.review(state);
            } else {
                state = self.sleep(state, idle_since);
            }
        }
    }

    #[inline(always)]
    fn take(&self, state: &mut Guard<'_>) -> Option<Item> {
        if Phase::Exiting.is_reached() {
            return None;
        }
        let taken = if state.may_start_needed() {
            state.watch.is_rescuing = false;
            self.has_signs.set(true);
            state.change_signs(self.seat, |signs| signs.is_extra = true);
            let (sequence, item) = state.backlog.pop_needed()?;
            self.sequence.set(sequence);
            item
        } else if state.running < state.settings.max_threads {
            state.backlog.advance();
            let (key, item) = state.backlog.pop()?;
            self.sequence.set(key.sequence);
            if let Item::Token { .. } = item {
                self.token_key.set(Some(key));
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
        let (crew, hooks) = (self.crew, &self.crew.options.hooks);
        crew.review(state);
        self.call(hooks.batch_begin);
        loop {
            self.run(next);
            state = crew.state.lock_politely();
            state.running -= 1;
            if self.sequence.get() <= state.backlog_end {
                live::note_progress();
            }
            if self.has_signs.take() {
                state.change_signs(self.seat, |signs| *signs = Signs::default());
            }
            let Some(taken) = self.take(&mut state) else { break };
            next = taken;
            crew.review(state);
        }
        state.searching += 1;
        let spins = state.searching == 1;
        if spins {
            state.is_spinning = true;
            crew.has_news.store(false, Ordering::Relaxed);
        }
        crew.review(state);
        self.call(hooks.batch_end);
        if spins {
            sync::spin_for(SPIN, || crew.has_news.load(Ordering::Relaxed).then_some(()));
        }
        crew.state.lock_politely()
    }

    #[inline(always)]
    fn run(&self, item: Item) {
        self.depth.update(|depth| depth + 1);
        match item {
            Item::Posted(task) => call::run_task(task, None),
            Item::Submitted(task, promise) => call::run_task(task, Some(promise)),
            token => self.run_token(token),
        }
        self.depth.update(|depth| depth - 1);
    }

    #[inline(never)]
    fn run_token(&self, token: Item) {
        let work = match self.token_key.take() {
            Some(key) => plugged::redeem(self.crew, key, token),
            None => token.into_work(Fate::Run),
        };
        work.into_iter().for_each(Work::run);
    }

    /// Runs a task that the running one waits for.
    pub fn run_nested(&self, key: Key, item: Item) {
        self.run(item);
        if key.sequence <= self.crew.lock().backlog_end {
            live::note_progress();
        }
    }

    /// When it is to retire, if no work comes.
    fn retirement(&self, state: &Guard<'_>, idle_since: Instant) -> Instant {
        if Phase::Exiting.is_reached() {
            // The host's statics may be gone, so not even a hook runs.
            Instant::NEVER
        } else if state.seats.len() > state.settings.max_threads
            || state.is_stopping && state.is_drained()
        {
            Instant::default()
        } else if state.seats.len() > state.settings.min_threads {
            idle_since + state.settings.keep_alive
        } else {
            Instant::NEVER
        }
    }

    fn should_retire(&self, state: &Guard<'_>, idle_since: Instant) -> bool {
        self.retirement(state, idle_since).has_passed()
    }

    /// Comes back as a searcher.
    fn sleep(&self, mut state: Guard<'a>, idle_since: Instant) -> Guard<'a> {
        let (retirement, tidy_up_at) =
            (self.retirement(&state, idle_since), idle_since + TIDY_UP_AFTER);
        let is_tidying = tidy_up_at.has_passed();
        if is_tidying {
            state.backlog.shrink();
        }
        state.seats[self.seat].idle = Some(state.idle.push_back(self.seat));
        drop(state);
        if is_tidying {
            alloc::flush_thread();
            alloc::trim();
        }
        self.parker.park_until(if is_tidying { retirement } else { retirement.min(tidy_up_at) });

        let mut state = self.crew.lock();
        // Whoever took it off the list has counted it.
        if state.seats[self.seat].idle.take().and_then(|key| state.idle.remove(key)).is_some() {
            state.searching += 1;
        }
        state
    }
}
