//! A condition variable whose waits are futures.

use std::collections::VecDeque;
use std::mem;

use super::{Future, Promise, Subject};
use crate::handle::{Body, Handle, Kind, Object, Ref};
use crate::sync::Mutex;
use crate::value::Value;

/// A line of waiters. Those left when it is destroyed fail with `Closed`.
pub type Condition = Object<Waiters>;

/// What a [`Condition`] holds.
#[derive(Default)]
pub struct Waiters(Mutex<VecDeque<Promise>>);

impl Body for Waiters {
    const KIND: Kind = Kind::Condition;
}

impl Condition {
    /// With no waiters.
    pub fn new() -> Ref<Self> {
        Self::create(Waiters::default())
    }

    /// A future for the next signal that no older waiter takes.
    pub fn wait(&self) -> Ref<Future> {
        let (promise, future) = Promise::quiet();
        future.set_subject(Subject::Signal);
        let condition = self.downgrade();
        future.set_refund(move |_| _ = condition.upgrade().inspect(|it| _ = it.signal()));
        let mut line = self.0.lock();
        // Those who gave up leave whenever the line would grow.
        if line.len() == line.capacity() {
            line.retain(Promise::may_be_awaited);
            let room = line.len();
            line.reserve(room);
        }
        line.push_back(promise);
        future
    }

    /// Wakes the oldest waiter. False if there is none.
    pub fn signal(&self) -> bool {
        let mut line = std::iter::from_fn(|| self.0.lock().pop_front());
        line.any(|waiter| waiter.settle(Ok(Value::default())))
    }

    /// Wakes every waiter, and says how many there were.
    pub fn broadcast(&self) -> usize {
        let line = mem::take(&mut *self.0.lock());
        let wake = |waiter: &Promise| {
            // It is kept from nobody, so there is nothing to pass on.
            waiter.future().inspect(|future| future.set_refund(drop));
            waiter.settle(Ok(Value::default()))
        };
        line.into_iter().filter(wake).count()
    }
}
