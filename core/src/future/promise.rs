//! The writing end of a future.

use super::{Future, FutureBody, Outcome, report_unread};
use crate::error;
use crate::error::Error;
use crate::handle::{Body, Handle, Kind, Object, Ref, Weak};
use crate::sync::{AtomicBool, Ordering};

/// The duty to answer a future. Dropping it unanswered fails the future.
pub struct Promise {
    future: Weak<Future>,
    is_kept: AtomicBool,
    /// Whether a failure is worth a log line if nobody reads it.
    is_loud: bool,
}

/// A promise as a host holds it.
pub type PromiseHandle = Object<Promise>;

impl Body for Promise {
    const KIND: Kind = Kind::Promise;
}

impl Promise {
    /// A promise and its future.
    pub fn new() -> (Self, Ref<Future>) {
        Self::of(Future::create(FutureBody::default()), true)
    }

    /// For a future whose failure has been reported elsewhere, or is no news.
    pub(crate) fn quiet() -> (Self, Ref<Future>) {
        Self::of(Future::create(FutureBody::default()), false)
    }

    /// Quiet, and for a future that the host never sees.
    pub(crate) fn private() -> (Self, Ref<Future>) {
        Self::of(Future::create_private(FutureBody::default()), false)
    }

    fn of(future: Ref<Future>, is_loud: bool) -> (Self, Ref<Future>) {
        future.is_read.store(!is_loud, Ordering::Relaxed);
        (Self { future: future.downgrade(), is_kept: AtomicBool::new(false), is_loud }, future)
    }

    /// `None` if nobody wants the answer any more.
    pub(crate) fn future(&self) -> Option<Ref<Future>> {
        self.future.upgrade()
    }

    pub(crate) fn weak_future(&self) -> &Weak<Future> {
        &self.future
    }

    /// False once its future is gone. It destroys nothing, so it may be asked under a lock.
    pub(crate) fn may_be_awaited(&self) -> bool {
        self.future.is_alive()
    }

    /// Whether it has been given an answer, wanted or not.
    pub fn is_kept(&self) -> bool {
        self.is_kept.load(Ordering::Relaxed)
    }

    /// Begins the work: from now on the future cannot be cancelled. False if it has been.
    pub(crate) fn claim(&self) -> bool {
        Future::claim(&self.future)
    }

    /// Lets the future be cancelled again.
    pub(crate) fn unclaim(&self) {
        self.future().inspect(|future| _ = future.set_claimed(false));
    }

    /// Passes the duty to a new promise. This one counts as kept.
    pub(super) fn delegate(&self) -> Self {
        let is_kept = AtomicBool::new(self.is_kept.swap(true, Ordering::Relaxed));
        Self { future: self.future.clone(), is_kept, is_loud: self.is_loud }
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
        let is_first = !self.is_kept.swap(true, Ordering::Relaxed);
        match (self.future(), &outcome) {
            (Some(future), _) => return future.settle(outcome),
            (None, Err(error)) if is_first && self.is_loud => report_unread(error.clone()),
            (None, _) => {}
        }
        false
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        if !self.is_kept()
            && let Some(future) = self.future().filter(|future| !future.is_ready())
        {
            future.settle(Err(error!(Closed, "the promise was dropped without an answer")));
        }
    }
}
