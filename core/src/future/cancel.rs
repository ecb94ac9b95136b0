//! Cancelling, and how far up a chain of futures it reaches.

use std::collections::HashSet;
use std::ptr;

use super::{Future, FutureBody, Interest, Outcome, Promise, State};
use crate::error;
use crate::error::{Error, Status};
use crate::handle::{Handle, Ref, Weak, word};
use crate::sync::Ordering;

/// In the header, which outlives the future for as long as its promise lives.
const ABORTED: u64 = word::FIRST_FLAG;

pub(super) fn cancelled() -> Error {
    error!(Cancelled, "the future was cancelled")
}

impl State {
    fn is_fed_by(&self, upstream: Option<&Future>) -> bool {
        let own = self.links.as_ref().and_then(|links| links.upstream.as_deref());
        own.map(ptr::from_ref) == upstream.map(ptr::from_ref)
    }
}

impl FutureBody {
    fn consumes(&self) -> bool {
        self.state.lock().refund.is_some()
    }

    fn is_shared(&self) -> bool {
        self.state.lock().has_readers(2)
    }

    /// Whether it has its value, or is about to.
    fn is_served(&self) -> bool {
        let state = self.state.lock();
        state.outcome.as_ref().map_or(state.is_claimed, Result::is_ok)
    }

    pub(super) fn set_upstream(&self, upstream: Option<&Future>) {
        let mut upstream = upstream.map(Handle::to_ref);
        let mut state = self.state.lock();
        if let Some(links) = state.links() {
            std::mem::swap(&mut links.upstream, &mut upstream);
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
    ///
    /// The rest of the chain may change meanwhile. What is used up for this future in spite of the cancel is
    /// given back where it would have arrived: in `pass_on` or `withdraw_for`.
    pub fn cancel(&self) -> bool {
        loop {
            let nearest = self.upstream();
            let chain = self.upstream_chain();
            let consumer = chain.last().filter(|last| last.consumes());
            // That goes first: once it has its answer, only finishing the call keeps it from being
            // lost.
            let prevented = match consumer {
                // The news may settle this future before we do.
                Some(consumer) if !self.is_ready() && consumer.abort(cancelled()) => {
                    self.abort(cancelled()) || self.is_cancelled()
                }
                Some(consumer) if consumer.is_served() => false,
                // The answer is on its way here.
                _ if chain.iter().any(|link| link.is_ready()) => false,
                _ if self.abort_while_fed_by(nearest.as_deref()) => true,
                _ if !self.state.lock().is_fed_by(nearest.as_deref()) && !self.is_ready() => {
                    continue;
                }
                _ => false,
            };
            for link in chain.iter().filter(|_| prevented) {
                // Even if its call is running: nobody else wants its answer.
                link.note_aborted(link.settle(Err(cancelled())));
            }
            return prevented;
        }
    }

    /// Like `abort`, unless its call has just suspended on something else, which a cancel must reach.
    fn abort_while_fed_by(&self, upstream: Option<&Self>) -> bool {
        let is_allowed = |state: &State| !state.is_claimed && state.is_fed_by(upstream);
        self.note_aborted(self.settle_if(is_allowed, Err(cancelled())))
    }

    fn upstream(&self) -> Option<Ref<Self>> {
        self.state.lock().links.as_ref()?.upstream.clone()
    }

    /// For a reader that gives up: cancels it or, if that is too late, gives back what its answer
    /// used up.
    pub fn withdraw(&self) {
        if self.cancel() {
            return;
        }
        // The answer may still be on its way here from the future that took it.
        let this = self.to_ref();
        self.on_settled(Interest::Answers, move |outcome| this.refund(outcome));
    }

    /// For a continuation that is not given this future's outcome, since `result` is settled.
    pub(crate) fn withdraw_for(&self, result: &Weak<Self>) {
        if self.sole_refund().is_some() && Self::was_cancelled(result) {
            self.withdraw();
        }
    }

    /// Answers `promise` with this future's `outcome`, and its refund.
    pub(super) fn pass_on(&self, outcome: &Outcome, promise: &Promise) {
        let refund = self.delegate_refund();
        if let Some(refund) = &refund {
            promise.future().inspect(|target| target.share_refund(refund.clone()));
        }
        if !promise.settle(outcome.clone())
            && let Some(refund) = refund.filter(|_| Self::was_cancelled(promise.weak_future()))
        {
            refund.pay(outcome);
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

    fn was_cancelled(future: &Weak<Self>) -> bool {
        future.upgrade().map_or_else(|| !Self::claim(future), |future| future.is_cancelled())
    }

    fn is_cancelled(&self) -> bool {
        let state = self.state.lock();
        matches!(&state.outcome, Some(Err(error)) if error.status() == Status::Cancelled)
    }

    /// Nearest first, up to one that others wait for too. A program can tie futures in a ring.
    fn upstream_chain(&self) -> Vec<Ref<Self>> {
        let mut seen = HashSet::new();
        let chain = std::iter::successors(self.upstream(), |future| future.upstream());
        chain
            .take_while(|future| !future.is_shared() && seen.insert(ptr::from_ref::<Self>(future)))
            .collect()
    }
}
