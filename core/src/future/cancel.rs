//! Cancelling, and how far up a chain of futures it reaches.

use std::collections::HashSet;
use std::ptr;

use super::{Future, FutureBody, Interest};
use crate::error;
use crate::error::{Error, Status};
use crate::handle::{Handle, Ref, Weak, word};
use crate::sync::Ordering;
use crate::value::Value;

/// In the header, which outlives the future for as long as its promise lives.
const ABORTED: u64 = word::FIRST_FLAG;

pub(super) fn cancelled() -> Error {
    error!(Cancelled, "the future was cancelled")
}

impl FutureBody {
    /// Marks its answer as using something up, which `refund` gives back.
    pub(crate) fn set_refund(&self, refund: impl FnOnce(Value) + Send + 'static) {
        self.state.lock().refund = Some(Box::new(refund));
    }

    fn consumes(&self) -> bool {
        self.state.lock().refund.is_some()
    }

    fn is_shared(&self) -> bool {
        let state = self.state.lock();
        state.listeners.iter().filter(|it| it.interest != Interest::Answers).nth(1).is_some()
    }

    fn has_succeeded(&self) -> bool {
        matches!(self.state.lock().outcome, Some(Ok(_)))
    }

    pub(super) fn set_upstream(&self, upstream: Option<&Future>) {
        let mut upstream = upstream.map(Handle::to_ref);
        let mut state = self.state.lock();
        if state.outcome.is_none() {
            std::mem::swap(&mut state.upstream, &mut upstream);
        }
        drop(state);
    }

    /// This future's call has suspended on `awaited`. Others may be waiting for that too, so a
    /// cancel leaves it alone unless it would use something up for nothing.
    /// The result is that of `set_needs`.
    pub(crate) fn set_awaited(&self, awaited: &Future) -> bool {
        self.set_upstream(Some(awaited).filter(|awaited| awaited.consumes()));
        self.set_claimed(false);
        self.set_needs(&[awaited])
    }
}

impl Future {
    /// True exactly when this prevented the answer.
    pub fn cancel(&self) -> bool {
        let chain = self.upstream_chain();
        let consumer = chain.last().filter(|last| last.consumes());
        // That goes first: once it has its answer, only finishing the call keeps it from being lost.
        let prevented = match consumer {
            // The news may settle this future before we do.
            Some(consumer) if !self.is_ready() && consumer.abort(cancelled()) => {
                self.abort(cancelled()) || self.is_cancelled()
            }
            Some(consumer) if consumer.has_succeeded() => false,
            _ => self.abort(cancelled()),
        };
        for link in chain.iter().filter(|_| prevented) {
            // Even if its call is running: nobody else wants its answer.
            link.note_aborted(link.settle(Err(cancelled())));
        }
        prevented
    }

    /// For a reader that gives up: cancels it or, if that is too late, gives back what its answer
    /// used up.
    pub fn withdraw(&self) {
        if self.cancel() {
            return;
        }
        let mut state = self.state.lock();
        if let Some(Ok(value)) = &state.outcome
            && let (value, Some(refund)) = (value.clone(), state.refund.take())
        {
            drop(state);
            refund(value);
        }
    }

    /// Fails it, unless it is settled or claimed.
    pub(crate) fn abort(&self, error: Error) -> bool {
        self.note_aborted(self.settle_unless_claimed(error))
    }

    fn note_aborted(&self, was_aborted: bool) -> bool {
        if was_aborted {
            // Release pairs with `claim`, which reads it only once our reference is gone.
            self.header().word.fetch_or(ABORTED, Ordering::Release);
        }
        was_aborted
    }

    /// Begins the work for `future`, which from now on cannot be cancelled. False if it has been.
    /// One that was only dropped is still worked for.
    pub(crate) fn claim(future: &Weak<Self>) -> bool {
        match future.upgrade() {
            Some(future) => future.set_claimed(true),
            None => future.header().word.load(Ordering::Acquire) & ABORTED == 0,
        }
    }

    fn is_cancelled(&self) -> bool {
        let state = self.state.lock();
        matches!(&state.outcome, Some(Err(error)) if error.status() == Status::Cancelled)
    }

    /// Nearest first, up to one that others wait for too. A program can tie futures in a ring.
    fn upstream_chain(&self) -> Vec<Ref<Self>> {
        let upstream = |future: &Self| future.state.lock().upstream.clone();
        let mut seen = HashSet::new();
        let chain = std::iter::successors(upstream(self), |future| upstream(future));
        chain
            .take_while(|future| !future.is_shared() && seen.insert(ptr::from_ref::<Self>(future)))
            .collect()
    }
}
