//! The writing end of a future.

use super::cancel::cancelled;
use super::first_step::TakeCount;
use super::{Future, FutureBody, Outcome, RunState, State, Subject, report_unread};
use crate::base::sync::{AtomicBool, Ordering};
use crate::base::{Error, Handle, Header, Object, Ref, Task, Weak, error, impl_body};

/// The obligation to answer a future. Dropping it unanswered fails the future.
pub struct Promise {
    future: Weak<Future>,
    is_kept: AtomicBool,
    /// Whether a failure is worth a log line if nobody reads it.
    is_loud: bool,
    /// The thread's count when its host made it.
    pub(super) takes_at_start: TakeCount,
}

/// A promise as a host holds it.
pub type PromiseHandle = Object<Promise>;

impl_body!(Promise, Promise);

impl Promise {
    /// A promise and its future.
    pub fn new() -> (Self, Ref<Future>) {
        Self::of(Future::for_running_step(|_| ()), true)
    }

    /// The same, for a promise that host code is to answer.
    pub fn for_host() -> (Self, Ref<Future>) {
        let (mut promise, future) = Self::new();
        promise.takes_at_start = future.begin_first_step();
        (promise, future)
    }

    /// The same, for a call that may wait elsewhere before it reaches a mailbox. The cancel of
    /// whatever waits for it then reaches it there too.
    pub fn for_call() -> (Self, Ref<Future>) {
        Self::of(Future::for_running_step(|state| state.is_call = true), true)
    }

    /// The same, for a task of `pool`.
    #[inline]
    pub(crate) fn for_task(pool: Weak<Header>) -> (Self, Ref<Future>) {
        let future = Future::for_running_step(|state| state.owner = Some(pool));
        future.set_subject(Subject::Task);
        Self::of(future, true)
    }

    /// For a future whose failure has been reported elsewhere, or need not be.
    pub(crate) fn quiet() -> (Self, Ref<Future>) {
        Self::of(Future::create(FutureBody::default()), false)
    }

    /// Quiet, and for a future that the host never sees.
    pub(crate) fn private() -> (Self, Ref<Future>) {
        Self::of(Future::create_private(FutureBody::default()), false)
    }

    fn of(future: Ref<Future>, is_loud: bool) -> (Self, Ref<Future>) {
        future.is_read.store(!is_loud, Ordering::Relaxed);
        let (is_kept, takes_at_start) = (AtomicBool::new(false), TakeCount::default());
        (Self { future: future.downgrade(), is_kept, is_loud, takes_at_start }, future)
    }

    /// A second promise for `future`, for whoever has taken its call from the holder of the first.
    pub(crate) fn again(future: &Future) -> Self {
        let (is_kept, takes_at_start) = (AtomicBool::new(false), TakeCount::default());
        Self { future: future.downgrade(), is_kept, is_loud: true, takes_at_start }
    }

    /// `None` if nobody wants the answer any more.
    pub(crate) fn future(&self) -> Option<Ref<Future>> {
        self.future.upgrade()
    }

    /// For one whose future is gone: a future that nobody sees, and that is cancelled if that was.
    pub(crate) fn placeholder(&self) -> Ref<Future> {
        let future = Future::create_private(FutureBody::default());
        if Future::was_cancelled(&self.future) {
            future.settle(Err(cancelled()));
        }
        future
    }

    pub(crate) fn weak_future(&self) -> &Weak<Future> {
        &self.future
    }

    /// Whether it has been given an answer, wanted or not.
    #[inline]
    pub fn is_kept(&self) -> bool {
        self.is_kept.load(Ordering::Relaxed)
    }

    /// Begins the work: from now on the future cannot be cancelled. False if it has been.
    pub(crate) fn claim(&self) -> bool {
        Future::claim(&self.future)
    }

    /// Like `claim`, for a call that runs next. It gives the future, unless that was only dropped.
    /// Hold that until the [step] ends: a cancel that withdraws the call leaves its mark there, and
    /// may release every other reference.
    #[inline]
    pub(crate) fn claim_for_step(reply: Option<&Self>) -> Option<Option<Ref<Future>>> {
        reply.map_or(Some(None), |reply| Future::claim_and_hold(&reply.future))
    }

    /// Leaves the future as it is.
    pub(crate) fn renounce(self) {
        self.is_kept.store(true, Ordering::Relaxed);
    }

    /// Passes the obligation to a new promise. This one counts as kept.
    pub(super) fn delegate(&self) -> Self {
        let is_kept = AtomicBool::new(self.is_kept.swap(true, Ordering::Relaxed));
        Self {
            future: self.future.clone(),
            is_kept,
            is_loud: self.is_loud,
            takes_at_start: self.takes_at_start,
        }
    }

    /// For a failure that is reported elsewhere. False if the future was settled first.
    pub(crate) fn fail_quietly(&self, error: Error) -> bool {
        self.is_kept.store(true, Ordering::Relaxed);
        self.future().is_none_or(|future| {
            future.is_read.store(true, Ordering::Relaxed);
            future.settle(Err(error))
        })
    }

    /// False if the future was cancelled, answered or destroyed first.
    pub fn settle(&self, outcome: Outcome) -> bool {
        self.settle_with_state(outcome, |state| {
            // One that has suspended has had steps of its own.
            let is_first_step = state.run_state == RunState::Waiting && state.listeners.is_empty();
            state.has_taken |= is_first_step && self.takes_at_start.is_before_a_take();
        })
    }

    /// `prepare` runs under the future's lock, if this is its answer.
    #[inline]
    pub(super) fn settle_with_state(
        &self,
        outcome: Outcome,
        prepare: impl FnOnce(&mut State),
    ) -> bool {
        let is_allowed = |state: &mut State| {
            prepare(state);
            true
        };
        // Only a failure may be logged, and so has to know for sure whether it is the first answer.
        let is_first = outcome.is_err() && !self.is_kept.swap(true, Ordering::Relaxed);
        self.is_kept.store(true, Ordering::Relaxed);
        match (self.future(), &outcome) {
            (Some(future), _) => return future.list_and_settle(is_allowed, outcome),
            (None, Err(error)) if is_first && self.is_loud => report_unread(error.clone()),
            (None, _) => {}
        }
        false
    }
}

impl FutureBody {
    /// Whether it keeps a call that has not begun.
    pub(crate) fn is_queued(&self) -> bool {
        self.state().call.is_some()
    }

    /// Like `claim_call`, but it changes nothing if the call has begun.
    pub(crate) fn claim_queued_call(&self) -> Option<Task> {
        let mut state = self.state();
        let call = state.call.take()?;
        state.run_state = RunState::Claimed;
        Some(call)
    }
}

impl Drop for Promise {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn break_off(promise: &Promise) {
            if let Some(future) = promise.future().filter(|future| !future.is_ready()) {
                future.settle(Err(error!(Closed, "the promise was dropped without an answer")));
            }
        }
        if !self.is_kept() {
            break_off(self);
        }
    }
}
