//! An answer that comes later. Every wait in the runtime is a wait for one of these.

use std::mem;
use std::sync::Arc;

use crate::error;
use crate::error::Result;
use crate::handle::{Body, Kind, Object, Ref};
use crate::sync::{AtomicBool, Mutex, Ordering, Parker};

/// The reading end.
pub type Future = Object<FutureBody>;

/// What a [`Future`] holds.
#[derive(Default)]
pub struct FutureBody {
    is_ready: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    outcome: Option<Result>,
    sleepers: Vec<Arc<Parker>>,
}

impl Body for FutureBody {
    const KIND: Kind = Kind::Future;
}

impl FutureBody {
    pub(crate) fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Acquire)
    }

    pub(crate) fn outcome(&self) -> Option<Result> {
        self.state.lock().outcome.clone()
    }

    pub(crate) fn unpark_when_ready(&self, parker: &Arc<Parker>) {
        self.state.lock().sleepers.push(parker.clone());
    }

    /// True if this prevented the answer.
    pub(crate) fn cancel(&self) -> bool {
        self.settle(Err(error!(Cancelled, "the wait was cancelled")))
    }

    fn settle(&self, outcome: Result) -> bool {
        let mut state = self.state.lock();
        if state.outcome.is_some() {
            return false;
        }
        state.outcome = Some(outcome);
        self.is_ready.store(true, Ordering::Release);
        let sleepers = mem::take(&mut state.sleepers);
        drop(state);
        sleepers.iter().for_each(|sleeper| sleeper.unpark());
        true
    }
}

/// The writing end. Dropping it unanswered fails the future.
pub(crate) struct Promise(Ref<Future>);

impl Promise {
    pub fn new() -> (Self, Ref<Future>) {
        let future = Future::create_private(FutureBody::default());
        (Self(future.clone()), future)
    }

    /// False if the future was cancelled first.
    pub fn settle(self, outcome: Result) -> bool {
        self.0.settle(outcome)
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        if !self.0.is_ready() {
            self.0.settle(Err(error!(Closed, "the promise was dropped")));
        }
    }
}
