//! Getting a task into a pool.

use std::time::Duration;

use super::crew::{Crew, Guard};
use super::line::{Key, Urgency};
use super::plugged;
use super::settings::Growth;
use super::work::{Item, Work};
use super::worker::Worker;
use crate::clock::Instant;
use crate::error::{Error, Result, Status};
use crate::future::{Future, Promise, Subject};
use crate::handle::{Handle, Ref};
use crate::task::Task;
use crate::{actor, error, shutdown, stage, wait};

/// The least time between two of one submitter's calls for another thread.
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

/// How long a submitter has left to wait for room, before the pool grows for it.
pub struct Patience(Instant);

impl Patience {
    pub fn grow_if_over(&mut self, crew: &Crew) {
        if self.0.has_passed() {
            let mut state = crew.lock();
            if state.is_started && state.seats.len() < state.settings.max_threads {
                crew.try_to_add_thread(&mut state);
            }
            crew.review(state);
            *self = crew.patience(false);
        }
    }
}

impl Crew {
    #[inline]
    pub(super) fn submit(&self, task: Task, how: Submission) -> Result<Option<Ref<Future>>> {
        let urgency = Urgency::after(how.delay, how.priority);
        let (promise, future) = how.has_future.then(Promise::new).unzip();
        future.as_ref().inspect(|future| future.set_subject(Subject::Task));
        let work = Work { task, promise };
        let refuse = |error: Error, work: Option<Work>| {
            work.and_then(|work| work.promise).inspect(|it| _ = it.fail_quietly(error.clone()));
            error
        };
        let (is_own, mut deadline) = (Worker::is_in(self), None);
        let mut deadline = || *deadline.get_or_insert_with(|| wait::deadline(how.timeout));

        let mut state = match self.enter(urgency.due.is_some(), is_own, &mut deadline) {
            Ok(state) => state,
            Err(error) => return Err(refuse(error, Some(work))),
        };
        let key = state.line.new_key(urgency);
        if is_own && how.has_future {
            Worker::note_subtask(&mut state, key);
        }
        future.as_ref().filter(|_| key.is_delayed).inspect(|it| self.withdraw_on_cancel(it, key));
        // Once the lock is released the task may run, and release the caller's reference.
        if self.options.queue.is_some() {
            let (crew, ticket) =
                (self.to_ref(), plugged::issue(self, &mut state, key, urgency, work));
            self.review(state);
            plugged::push(&crew, &ticket, deadline())
                .map_err(|(error, work)| refuse(error, work))?;
        } else {
            state.line.insert(key, Item::Work(work));
            self.review(state);
        }
        Ok(future)
    }

    /// Any other task is skipped when its turn comes, but a delayed one would hold up a stop.
    fn withdraw_on_cancel(&self, future: &Future, key: Key) {
        let crew = self.downgrade();
        future.on_answered(move |outcome| {
            if outcome.is_err() {
                crew.upgrade().and_then(|crew| crew.withdraw(key)).and_then(Item::into_dropped);
            }
        });
    }

    /// Fails if the pool takes no more tasks from the calling thread.
    #[inline]
    pub(super) fn admit(&self, state: &Guard<'_>) -> Result {
        stage::refuse("a thread pool")?;
        if state.is_stopping { Err(self.stopped()) } else { shutdown::admit_work() }
    }

    /// Locks the pool with a place taken in its line.
    #[inline]
    fn enter(
        &self,
        is_delayed: bool,
        is_own: bool,
        deadline: impl FnOnce() -> Instant,
    ) -> Result<Guard<'_>> {
        let mut state = self.lock();
        self.admit(&state)?;
        if state.seats.is_empty() && state.is_started && !is_delayed {
            // Now, while a failure can still be the submitter's to hear of.
            self.add_thread(&mut state)?;
        }
        if state.room(is_delayed).try_enter() {
            Ok(state)
        } else if is_own {
            // Waiting for its own pool could be for ever.
            state.room(is_delayed).overdraw();
            Ok(state)
        } else {
            self.wait_for_room(state, is_delayed, deadline())
        }
    }

    #[cold]
    fn wait_for_room<'a>(
        &'a self,
        mut state: Guard<'a>,
        is_delayed: bool,
        deadline: Instant,
    ) -> Result<Guard<'a>> {
        // The pool may be destroyed meanwhile. Then this is turned away, and returns no guard.
        let _hold = self.to_ref();
        let turn = state.room(is_delayed).queue_up();
        let mut patience = Patience::of(&state, is_delayed);
        drop(state);
        let waited = loop {
            match actor::wait(&turn.0, deadline.min(patience.0).remaining()) {
                Err(error) if error.status() != Status::Timeout => break Err(error),
                Err(_) if deadline.has_passed() => break Err(self.no_room()),
                Err(_) => patience.grow_if_over(self),
                Ok(()) => break Ok(()),
            }
            // A short wait is over before it would ask.
            if let Err(error) = wait::check_interrupt() {
                break Err(error);
            }
        };
        let mut state = self.lock();
        let is_admitted = state.room(is_delayed).end_turn(turn);
        // A shutdown turns away even those from whom it still takes work.
        let placed = || is_admitted.then_some(()).ok_or_else(|| self.stopped());
        let verdict = waited.and_then(|()| self.admit(&state)).and_then(|()| placed());
        if is_admitted && verdict.is_err() {
            state.room(is_delayed).leave();
        }
        verdict.map(|()| state)
    }

    pub(super) fn patience(&self, is_delayed: bool) -> Patience {
        Patience::of(&self.lock(), is_delayed)
    }

    pub(super) fn no_room(&self) -> Error {
        error!(Timeout, "the queue of {self} stayed full")
    }

    #[cold]
    pub(super) fn stopped(&self) -> Error {
        error!(Closed, "{self} has stopped")
    }
}

impl Patience {
    fn of(state: &Guard<'_>, is_delayed: bool) -> Self {
        // More threads make no room among the delayed tasks.
        Self(match state.settings.growth == Growth::WhenFull && !is_delayed {
            true => Instant::after(state.settings.scale_out.max(MIN_SCALE_OUT)),
            false => Instant::NEVER,
        })
    }
}
